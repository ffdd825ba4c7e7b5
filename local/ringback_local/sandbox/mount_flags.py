"""Makes folders inert in a running sandbox: no link in them is followed, and no file is run.

A program that shares a folder with commands then cannot be misled by what they leave there,
whatever the timing. bubblewrap has no option for this, so it is set from outside. It needs Linux
5.10, and without it no such program is started.
"""

import ctypes
import fcntl
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ringback_local.copies.view import NS_GET_USERNS
from ringback_runtime.errors import Killed

CANNOT_MAKE_INERT = (
    "this system cannot stop its program following a command's links to its sign-in, which takes"
    " Linux 5.10 or later; choose the agent codex or builtin instead"
)

_REMOUNT_BIND = 0x20 | 0x1000
_NOEXEC, _NOSYMFOLLOW = 0x8, 0x100
_KEPT = 0xF  # Read-only, nosuid, nodev and noexec, which `mount` and `statvfs` number alike.
_SHOWN_AS_NOSYMFOLLOW = 0x2000


def make_inert(namespace: int, folders: Sequence[Path], *, may_run: bool = False) -> bool:
    """Sets nosymfollow on these mounts of a namespace, and noexec unless `may_run`.

    Returns whether it could. A kill says nothing of that, so it raises `Killed`.
    """
    if (child := os.fork()) == 0:  # Only a process with one thread can enter.
        is_done = False
        try:
            is_done = _mark(namespace, folders, _NOSYMFOLLOW if may_run else _NOEXEC | _NOSYMFOLLOW)
        finally:
            os._exit(0 if is_done else 1)
    if os.WIFSIGNALED(status := os.waitpid(child, 0)[1]):
        raise Killed("its sandbox was killed as it started")
    return status == 0


def _mark(namespace: int, folders: Sequence[Path], added: int) -> bool:
    """Enters the namespace and remounts each folder, and all within. Call it in a forked child."""
    libc, own = ctypes.CDLL(None), os.open("/proc/self", os.O_RDONLY)
    libc.setns(fcntl.ioctl(namespace, NS_GET_USERNS), 0)
    if libc.setns(namespace, 0):
        return False
    inner = (each for each in _mount_points(own) if any(map(each.is_relative_to, folders)))
    for point in sorted({*folders, *inner}):
        flags = ctypes.c_ulong(_REMOUNT_BIND | os.statvfs(point).f_flag & _KEPT | added)
        # A mount that another covers is refused, and an older Linux ignores the flag.
        libc.mount(None, bytes(point), None, flags, None)
        if not os.statvfs(point).f_flag & _SHOWN_AS_NOSYMFOLLOW:
            return False
    return True


def _mount_points(process: int) -> list[Path]:
    """Lists a process's mount points, given its open folder in /proc."""
    with os.fdopen(os.open("mountinfo", os.O_RDONLY, dir_fd=process), "rb") as lines:
        escaped = [line.split(b" ")[4] for line in lines]
    plain = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), e) for e in escaped)
    return [Path(os.fsdecode(each)) for each in plain]

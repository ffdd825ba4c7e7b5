"""Makes folders inert in a running sandbox: no link in them is followed, and no file is run.

A program that shares a folder with commands then cannot be misled by what they leave there,
whatever the timing. bubblewrap has no option for this, so it is set from outside. It needs Linux
5.12.
"""

import ctypes
import fcntl
import os
import struct
from collections.abc import Sequence
from pathlib import Path

from ringback_local.copies.view import NS_GET_USERNS

_MOUNT_SETATTR = 442
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000
_NOEXEC, _NOSYMFOLLOW = 0x8, 0x200000


def make_inert(namespace: int, folders: Sequence[Path], *, may_run: bool = False) -> bool:
    """Sets nosymfollow on these mounts of a namespace, and noexec unless `may_run`.

    Returns whether it could.
    """
    if (child := os.fork()) == 0:  # Only a process with one thread can enter.
        is_done = False
        try:
            is_done = _mark(namespace, folders, _NOSYMFOLLOW if may_run else _NOEXEC | _NOSYMFOLLOW)
        finally:
            os._exit(0 if is_done else 1)
    return os.waitpid(child, 0)[1] == 0


def _mark(namespace: int, folders: Sequence[Path], added: int) -> bool:
    """Enters the mount namespace and sets the flags on each folder. Call it in a forked child."""
    libc, change = ctypes.CDLL(None), struct.pack("4Q", added, 0, 0, 0)
    libc.setns(fcntl.ioctl(namespace, NS_GET_USERNS), 0)
    call, here, flags, size = map(
        ctypes.c_long, (_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, len(change))
    )
    return libc.setns(namespace, 0) == 0 and all(
        libc.syscall(call, here, bytes(folder), flags, change, size) == 0 for folder in folders
    )

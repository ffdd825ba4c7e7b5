"""Reads, merges and sets what git does not record of a file: its permissions and attributes."""

import ctypes
import os
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

Attributes = dict[str, str]
"""A file's extended attributes, each in hexadecimal. On Linux its ACL is one of them."""

_COPYFILE_ACL_AND_XATTR = 1 | 4


def permissions_of(top: Path, path: str) -> int | None:
    """Returns the permission bits of a regular file, or of a folder if `path` ends with a slash.

    It returns None for anything else, and for whatever is behind a link.
    """
    file = top / path
    is_its_kind = file.is_dir() if path.endswith("/") else file.is_file()
    if is_its_kind and Path(os.path.realpath(file)) == file:
        return stat.S_IMODE(file.stat().st_mode)
    return None


def is_usual(mode: int) -> bool:
    """Returns whether these are the permissions that a new file, script or folder gets anyway."""
    return mode in (_new_folders_mode(), _new_folders_mode() & 0o666)


def rebased(mode: int, old: int, new: int) -> int:
    """Returns `mode` with just those bits changed that differ between `old` and `new`."""
    return mode & ~(old ^ new) | new & (old ^ new)


def runnable_like(mode: int, other: int) -> int:
    """Returns `mode`, made executable or not as `other` is, which is all that git knows of it.

    Whoever could run the file still can. If nobody could, whoever can read it.
    """
    executable = (mode & 0o111 or (mode & 0o444) >> 2) if other & stat.S_IXUSR else 0
    return mode & 0o666 | executable


def attributes_of(file: Path) -> Attributes:
    """Returns a file's extended attributes, or none if the system will not list them."""
    with suppress(OSError, AttributeError):  # Only Linux has these calls.
        return {name: os.getxattr(file, name).hex() for name in os.listxattr(file)}
    return {}


def set_attributes(file: Path, attributes: Mapping[str, str]) -> None:
    """Gives a file these extended attributes, less any that only the system may set."""
    for name, value in attributes.items():
        with suppress(OSError, AttributeError):
            os.setxattr(file, name, bytes.fromhex(value))


def inherit(draft: Path, file: Path) -> None:
    """Gives a draft the group, extended attributes and ACL of the file that it will replace."""
    with suppress(PermissionError):
        os.chown(draft, -1, file.stat().st_gid)
    if sys.platform == "darwin":
        copy = ctypes.CDLL(None).copyfile
        copy(os.fsencode(file), os.fsencode(draft), None, _COPYFILE_ACL_AND_XATTR)
    else:
        set_attributes(draft, attributes_of(file))


@cache
def _new_folders_mode() -> int:
    """Finds the umask's effect by making a folder, since reading the umask means changing it."""
    with TemporaryDirectory() as parent:
        (folder := Path(parent, "new")).mkdir()
        return folder.stat().st_mode & 0o777

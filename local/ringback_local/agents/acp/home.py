"""The program's own home, where it keeps conversations and settings.

A task can write anything there, so it is never the owner's, and each repository has its own.
"""

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import DIRECTORY_MODE, make_directory


def home_for(state: Path, owners_folder: Path) -> Path:
    """All the copies of one folder share it, so that a fork finds its conversation."""
    return make_directory(state / name_for(owners_folder / ".git")).resolve()


def lend(files: Iterable[str], owners_home: Path, home: Path) -> None:
    """Links them, so that Ringback never reads a sign-in and the sandbox keeps it unchanged."""
    for name in files:
        if (owners_home / name).is_file():
            try:
                _link(home, Path(name), owners_home / name)
            except OSError as error:
                problem = f"{name} cannot be linked into {home} ({error.strerror})"
                raise RingbackError(f"{problem}; delete that folder") from None


def _link(home: Path, name: Path, target: Path) -> None:
    """Follows no link on the way, since an earlier task may have left one to anywhere."""
    with ExitStack() as opened:
        folder = os.open(home, os.O_RDONLY)
        opened.callback(os.close, folder)
        for part in name.parent.parts:
            with suppress(FileExistsError):
                os.mkdir(part, DIRECTORY_MODE, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        # Another task may be using it, so it is replaced in one step.
        draft = f".{os.urandom(8).hex()}"
        os.symlink(target, draft, dir_fd=folder)
        os.replace(draft, name.name, src_dir_fd=folder, dst_dir_fd=folder)

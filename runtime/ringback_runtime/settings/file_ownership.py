"""Checks that nobody but the owner, or root, can change what is read from a path.

Whoever can write a folder on the way to a file can swap the file, so every folder and link on the
way counts as much as the file does.
"""

import os
import shlex
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from ringback_runtime.errors import RingbackError

_ROOT = 0


def require_only_owner_can_change(file: Path, projects: Collection[Path]) -> None:
    """Raises unless a file is absent, or is an ordinary file that only the owner can change.

    Tasks count as others, so the file must be outside every project.
    """
    if not os.path.lexists(file):
        return
    if not file.exists():
        raise RingbackError(f"{file} is a link that leads nowhere; repair or remove it")
    if not file.is_file():
        raise RingbackError(f"{file} is not an ordinary file")
    require_safe_way_to(file, projects)


def require_safe_way_to(file: Path, projects: Collection[Path]) -> None:
    """Raises if another user or a task could change a path, or any step on the way to it."""
    tasks_folders = {Path(os.path.realpath(project)) for project in projects}
    for step in _way_to(file):
        if problem := _problem(step, tasks_folders):
            where = "" if step == file else f" is reached through {step}, which"
            raise RingbackError(f"{file}{where} {problem}")


def _way_to(path: Path) -> Iterator[Path]:
    """Yields a path and its parents, and the same for the target of each link among them."""
    for step in (path, *path.parents):
        yield step
        if step.is_symlink():
            yield from _way_to(step.parent.resolve() / step.readlink())


def _problem(step: Path, tasks_folders: Collection[Path]) -> str | None:
    """Says how someone other than the owner could change this one path, or returns None."""
    status, quoted = step.lstat(), shlex.quote(str(step))
    if status.st_uid not in (os.geteuid(), _ROOT):
        return f"belongs to another user; run: sudo chown -h $USER {quoted}"
    if step.resolve() in tasks_folders:
        return "tasks can write; keep the file outside every project"
    # A link's own mode means nothing, and in a sticky folder nobody can replace another's file.
    is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not (is_sticky or step.is_symlink()):
        return f"can be written by others; run: chmod go-w {quoted}"
    return None

"""The ignored files that a task has changed. They stay apart until the owner asks for them.

They are kept as an overlay's upper layer, whether or not one was mounted: a device stands for a
removed file, and a folder that is marked opaque hides all that was in the owner's.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ringback_local.changes.apply import guarded
from ringback_local.changes.diff import some_of
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Delta, between
from ringback_local.changes.store import is_file
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.survey import is_cache
from ringback_local.copies.trees import copy_file, make_way, remove, walk, walk_own
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult

KEPT_APART = "ignored"


def layer_of(account: TaskChanges) -> Path:
    return account.installation.copies / name_for(account.path) / KEPT_APART / account.files.name


def restore(layer: Path, removed: Iterable[str], tree: Path, mounted: Iterable[str]) -> list[str]:
    """Puts into a fresh copy what is not going to be mounted over it, and gives those files."""
    skipped, restored = set(mounted), []
    for path in removed:
        if (file := tree / path).parent.resolve() == file.parent:
            remove(file)
    for path, status in sorted(walk_own(layer, lambda folder: folder not in skipped).items()):
        folder = make_way(tree, str(Path(path).parent))
        if not path.endswith("/") or _is_opaque(layer / path):
            remove(folder / Path(path).name)
        if not path.endswith("/") and not stat.S_ISCHR(status.st_mode):
            copy_file(f"{layer}/{path}", f"{tree}/{path}")
            restored.append(path)
    return restored


def set_apart(layer: Path, tree: Path, written: Iterable[str], mounted: Iterable[str]) -> None:
    """Replaces all but the mounted folders' part with what a run has left in its copy."""
    kept = tuple(mounted)
    for path in walk_own(layer, lambda folder: folder not in kept):
        if not any(each.startswith(path) for each in kept):
            remove(layer / path)
    for path in written:
        if is_file(tree / path) and not is_cache(path) and not path.startswith(kept):
            (layer / path).parent.mkdir(parents=True, exist_ok=True)
            copy_file(f"{tree}/{path}", f"{layer}/{path}")


def tidy(layer: Path, top: Path) -> list[str]:
    """Drops caches and empty folders, and gives the paths that are left."""

    def is_worthless(folder: str) -> bool:
        if found := is_cache(folder) or _is_tagged(layer / folder, top / folder):
            remove(layer / folder)
        return found

    left = []
    for path in sorted(walk_own(layer, lambda folder: not is_worthless(folder)), reverse=True):
        if not path.endswith("/") or _is_opaque(layer / path):
            left.append(path)
        else:
            with suppress(OSError):
                (layer / path).rmdir()
    with suppress(OSError):
        layer.rmdir()
    return left


def without_caches(paths: Iterable[str], top: Path) -> list[str]:
    is_tagged = cache(lambda folder: _is_tagged(top / folder))
    return [p for p in paths if not (is_cache(p) or any(map(is_tagged, Path(p).parents[:-1])))]


def bring_ignored(account: TaskChanges) -> JobResult:
    """They arrive as any other change does, so undo takes them back."""
    top, layer = account.folder.top, layer_of(account)
    with account.opened() as ledger:
        if not ledger.ignored:
            raise RingbackError("no changes to ignored files are left in its copy")
        if any(".git" in Path(each).parts for each in ledger.ignored):
            ledger.ignored = [each for each in ledger.ignored if ".git" in Path(each).parts]
            names, note = "its other ignored files", " A repository that it made stays in its copy."
        else:
            names, note, ledger.ignored = some_of(account.named(ledger.ignored)), "", []
        paths = _affected(layer, top, ledger)
        since = ledger.ignored_since
        if edited := [p for p in paths if is_file(top / p) and (top / p).lstat().st_ctime > since]:
            raise RingbackError(f"your own {some_of(account.named(edited))} changed after it began")
        files = between(account.store.take(top, paths), account.store.take(layer, paths))
        if risky := account.named(list(guarded(account, files))):
            raise RingbackError(f"{some_of(risky)} can run as you; copy them yourself from {layer}")
        plan = account.folder.plan_files(Delta(files))
        if plan.conflicts:
            raise RingbackError(
                f"something is in the way of {some_of(account.named(plan.conflicts))}"
            )
        ledger.applied = account.joined(ledger.applied, plan.step)
        ledger.removed = []
        account.take(plan.step, ledger)
    for path in paths if note else [""]:
        remove(layer / path)
    return JobResult(f"Task {account.task.id}'s changes to {names} are in your folder.{note}")


def _affected(layer: Path, top: Path, ledger: Ledger) -> list[str]:
    paths = set(ledger.removed)
    for path in walk_own(layer):
        if not path.endswith("/") or _is_opaque(layer / path):
            paths.add(path)
            if (top / path).resolve() == top / path:
                paths |= walk(top, start=f"{path.rstrip('/')}/").keys()
    return sorted(each for each in paths if each[-1] != "/" and ".git" not in each.split("/"))


def _is_tagged(*versions: Path) -> bool:
    """Whether a folder calls itself a cache. So does an environment of uv's, which is not one."""
    is_environment = any((each / "pyvenv.cfg").exists() for each in versions)
    return any(os.path.lexists(each / "CACHEDIR.TAG") for each in versions) and not is_environment


def _is_opaque(folder: Path) -> bool:
    with suppress(OSError, AttributeError):  # Only Linux has overlays, or this call.
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False

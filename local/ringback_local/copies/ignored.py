"""Keeps a task's changes to ignored files apart, until the owner asks for them.

They are kept as an overlay's upper layer, whether or not one was mounted: a device stands for a
removed file, and a folder that is marked opaque hides all that was in the owner's.
"""

import os
import stat
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ringback_local.changes.diff import some_of
from ringback_local.changes.guarded_paths import guarded, is_beside_groups_project
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.permissions import is_usual, permissions_of
from ringback_local.changes.records import Delta, between, implied_folders
from ringback_local.changes.store import is_file
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.survey import is_cache
from ringback_local.copies.trees import copy_file, make_way, remove, walk, walk_own
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult

KEPT_APART = "ignored"


def layer_of(changes: TaskChanges) -> Path:
    """Returns the folder that holds a task's changes to ignored files."""
    return changes.installation.copies / name_for(changes.path) / KEPT_APART / changes.files.name


def duplicate(layer: Path, new: Path) -> None:
    """Copies a layer to a folder that does not exist yet. Only cp keeps an overlay's marks."""
    subprocess.run(["/bin/cp", "-a", layer, new], check=True)


def restore(layer: Path, removed: Iterable[str], tree: Path, mounted: Iterable[str]) -> list[str]:
    """Repeats a task's changes to ignored files in a fresh copy, and returns the files written.

    The `mounted` folders are skipped, since an overlay will show those.
    """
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
    """Saves in the layer the ignored files that a run wrote, in place of what it held.

    The `mounted` folders' part is left alone, since their overlays write straight to it.
    """
    kept = tuple(mounted)
    for path in walk_own(layer, lambda folder: folder not in kept):
        if not any(each.startswith(path) for each in kept):
            remove(layer / path)
    for path in written:
        if is_file(tree / path) and not is_cache(path) and not path.startswith(kept):
            (layer / path).parent.mkdir(parents=True, exist_ok=True)
            copy_file(f"{tree}/{path}", f"{layer}/{path}")


def tidy(layer: Path, top: Path) -> tuple[list[str], list[str]]:
    """Deletes caches and empty folders from a layer.

    Returns the paths that are left, and the tagged folders that went. Those may have held a build.
    """
    built = []

    def is_worthless(folder: str) -> bool:
        if found := is_cache(folder) or _is_tagged(layer / folder, top / folder):
            if not is_cache(folder) and any((layer / folder).iterdir()):
                built.append(folder)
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
    return left, sorted(built)


def without_caches(paths: Iterable[str], top: Path) -> list[str]:
    """Returns the paths that are not in a cache, going by their names and by CACHEDIR.TAG."""
    is_tagged = cache(lambda folder: _is_tagged(top / folder))
    return [p for p in paths if not (is_cache(p) or any(map(is_tagged, Path(p).parents[:-1])))]


def bring_ignored(changes: TaskChanges) -> JobResult:
    """Applies a task's changes to ignored files to the owner's folder.

    They arrive as any other change does, so undo takes them back.
    """
    top, layer = changes.folder.top, layer_of(changes)
    with changes.opened() as ledger:
        if not ledger.ignored:
            raise RingbackError("no changes to ignored files are left in its copy")
        if any(".git" in Path(each).parts for each in ledger.ignored):
            ledger.ignored = [each for each in ledger.ignored if ".git" in Path(each).parts]
            names, note = "its other ignored files", " A repository that it made stays in its copy."
        else:
            names, note, ledger.ignored = some_of(changes.named(ledger.ignored)), "", []
        paths = _affected(layer, top, ledger)
        since = ledger.ignored_since
        if edited := [p for p in paths if is_file(top / p) and (top / p).lstat().st_ctime > since]:
            raise RingbackError(f"your own {some_of(changes.named(edited))} changed after it began")
        files = between(changes.store.take(top, paths), changes.store.take(layer, paths))
        delta = _with_permissions(Delta(files, folders=implied_folders(files)), paths, top, layer)
        if risky := list(guarded(changes, delta.beyond_git() | files)):
            is_beside = any(is_beside_groups_project(changes, each) for each in risky)
            why = "are not for a group to change" if is_beside else "can run as you"
            names = some_of(changes.named(risky))
            raise RingbackError(f"{names} {why}; copy them yourself from {layer}")
        plan = changes.folder.plan_files(delta)
        if plan.conflicts:
            raise RingbackError(
                f"something is in the way of {some_of(changes.named(plan.conflicts))}"
            )
        ledger.applied = changes.joined(ledger.applied, plan.step)
        ledger.removed = []
        changes.take(plan.step, ledger)
    if note:  # A repository stays, so only the files that were applied are removed.
        for path in paths:
            remove(layer / path)
    else:
        remove(layer)
    return JobResult(f"Task {changes.task.id}'s changes to {names} are in your folder.{note}")


def _with_permissions(delta: Delta, paths: list[str], top: Path, layer: Path) -> Delta:
    """Adds to a delta any unusual permissions that these files have in the layer."""
    for path in paths:
        old, new = permissions_of(top, path), permissions_of(layer.resolve(), path)
        if new and new != old and not is_usual(new):
            if old:
                delta.modes[path] = (old & 0o777, new & 0o777)
            else:
                delta.permissions[path] = new & 0o777
    return delta


def _affected(layer: Path, top: Path, ledger: Ledger) -> list[str]:
    """Lists the files that applying the layer would write or remove, outside any `.git`."""
    paths = set(ledger.removed)
    for path in walk_own(layer):
        if not path.endswith("/") or _is_opaque(layer / path):
            paths.add(path)
            if (top / path).resolve() == top / path:
                paths |= walk(top, start=f"{path.rstrip('/')}/").keys()
    return sorted(each for each in paths if each[-1] != "/" and ".git" not in each.split("/"))


def _is_tagged(*versions: Path) -> bool:
    """Returns whether any of these versions of a folder has a CACHEDIR.TAG.

    A virtual environment does not count: uv tags those too, though they are not caches.
    """
    is_environment = any((each / "pyvenv.cfg").exists() for each in versions)
    return any(os.path.lexists(each / "CACHEDIR.TAG") for each in versions) and not is_environment


def _is_opaque(folder: Path) -> bool:
    """Returns whether an overlay has marked a folder as replacing the owner's whole folder."""
    with suppress(OSError, AttributeError):  # Only Linux has overlays, or this call.
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False

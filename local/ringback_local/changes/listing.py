"""Lists every file that a task changed, with its counts and where git's hunks for it are."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from mmap import ACCESS_READ, mmap
from operator import itemgetter
from tempfile import TemporaryFile

from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Delta, Differences, Moves
from ringback_local.changes.store import Store
from ringback_local.changes.task_changes import TaskChanges

_HEADING = re.compile(rb"\n(diff --git [^\n]*)")
_MOST_COPIED = 100


@dataclass
class Listed:
    """What a task changed, as a review lists it."""

    files: Differences
    """The files whose contents are in the store."""
    bare: Differences = field(default_factory=dict)
    """The submodules, and the files that are listed without their contents."""
    notes: dict[str, list[str]] = field(default_factory=dict)

    def note(self, path: str, words: str) -> None:
        self.notes.setdefault(path, []).append(words)


@dataclass
class Compared:
    """One file as git compares it. A renamed file has two paths."""

    old_path: str
    path: str
    old: str | None
    new: str | None
    counts: tuple[int, int] | None = None
    """The lines added and removed, or None if the file is not text."""
    patch: tuple[int, int] = (0, 0)
    """Where its patch starts and ends, in git's output."""


def listed(changes: TaskChanges, ledger: Ledger, whole: Delta) -> Listed:
    """Returns all that keeping a task would leave in git or in the folder.

    That is more than the files of `whole`: a submodule moves with its files, and the task's own
    commits may hold what its copy no longer does.
    """
    found = Listed(dict(whole.files))
    for path, pair in whole.elsewhere.items():
        if whole.files[path] == pair:
            found.note(path, "It is changed on another branch.")
    for path, (old, new) in whole.modes.items():
        found.note(path, f"Its permissions go from {old:o} to {new:o}, which git does not commit.")
        if path not in whole.files:
            found.bare[path] = (f"100{old:o} same", f"100{new:o} same")
    for inside, moves in whole.repositories.items():
        if history := changes.folder.history(inside):
            if inside + moves.branch not in whole.tangled:
                _add_committed(found, changes.store, history, inside, moves)
            if inside and (moves.refs or any(path.startswith(inside) for path in whole.files)):
                _add_submodule(found, changes, inside[:-1])
    if ledger.kept_run and (ledger.unkept or ledger.waiting):
        for path in sorted(
            ledger.applied.files.keys() - ledger.unkept.files - set(ledger.waiting.files)
        ):
            found.note(path, "It was kept earlier, and has not changed since.")
    return found


def _add_committed(
    found: Listed, store: Store, history: History, inside: str, moves: Moves
) -> None:
    """Adds the files that only the task's commits change."""
    old, new = moves.refs.get(moves.branch, (None, None))
    committed = history.changed(old, new) if new else {}
    extra = (each for each in committed.items() if inside + each[0] not in found.files)
    for number, (name, pair) in enumerate(extra):
        path = inside + name
        if is_submodule(pair):
            found.bare[path] = pair
            continue
        found.note(path, "Its commits hold this change, which it did not make in your folder.")
        if number < _MOST_COPIED:
            before, after = (entry and store.take_from(history.wide, entry) for entry in pair)
            found.files[path] = (before, after)
            found.bare.pop(path, None)
        else:
            found.bare[path] = pair
            found.note(path, "Its lines are not shown, as there are too many such files.")


def _add_submodule(found: Listed, changes: TaskChanges, path: str) -> None:
    """Adds a repository in which the task worked, if the one around it has it as a submodule."""
    outer = changes.folder.repository_of(path)
    if path not in found.bare and (history := changes.folder.history(outer)):
        name = path.removeprefix(outer)
        entry = history.files_at(history.refs().get("HEAD"), [name]).get(name)
        if is_submodule((entry, None)):
            found.bare[path] = (entry, f"{SUBMODULE}next")


def is_submodule(pair: tuple[str | None, str | None]) -> bool:
    """Returns whether either of a path's entries is a submodule."""
    return any(each and each.startswith(SUBMODULE) for each in pair)


@contextmanager
def compared(store: Store, files: Differences) -> Iterator[tuple[list[Compared], mmap | bytes]]:
    """Yields git's comparison of each file, and the output that their patches are in.

    The output stays on disk, since a task may have written any amount.
    """
    if not files:
        yield [], b""
        return
    with TemporaryFile() as file:
        options = ("-r", "-M", "-z", "--raw", "--numstat", "--patch")
        store.git.output("diff-tree", *options, *store.trees(files), into=file)
        with mmap(file.fileno(), 0, access=ACCESS_READ) as output:
            yield _parsed(output), output


def _parsed(output: mmap) -> list[Compared]:
    """Reads git's three accounts of the same files, which it gives in the same order."""
    end = output.find(b"\0\0")
    fields, found = iter(os.fsdecode(output[:end]).split("\0")), []
    while (line := next(fields)).startswith(":"):
        old_mode, new_mode, old_id, new_id, status = line[1:].split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        old = None if status == "A" else f"{old_mode} {old_id}"
        found.append(
            Compared(old_path, path, old, None if status == "D" else f"{new_mode} {new_id}")
        )
    for each in found:
        added, removed, name = line.split("\t", 2)
        each.counts = None if added == "-" else (int(added), int(removed))
        for _ in range(1 if name else 3):  # A rename's two paths are fields of their own.
            line = next(fields, "")
    # A file that became a link has two patches, under the same heading.
    first = (end + 2, output[end + 2 : output.find(b"\n", end)])
    headings = [first, *((each.start(1), each[1]) for each in _HEADING.finditer(output, end))]
    starts = [next(same)[0] for _, same in groupby(headings, key=itemgetter(1))]
    for each, *extent in zip(found, starts, [*starts[1:], len(output)], strict=True):
        each.patch = (extent[0], extent[1])
    return found

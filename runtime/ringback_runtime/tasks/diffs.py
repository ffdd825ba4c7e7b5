"""Stores what a task changed, and what its check printed, so that no machine need be online.

A `Diff` is small, and names the parts that hold its list of files, their lines and pictures. A part
is named after its content and never changes. Parts are written before the `Diff` that names them,
and deleted after it, so a reader finds a whole list or none.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from ringback_runtime.context import Context
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Patch, Task
from ringback_runtime.utterances import FORGOTTEN

_WRITES_AT_ONCE = 8  # The store has one writer at a time, and a part may be 380 KB.
_KEYS_AT_ONCE = 100

Status = Literal["added", "edited", "removed", "renamed", "mode"]
Form = Literal["text", "binary", "picture", "link", "submodule"]


class ChangedFile(BaseModel):
    """One file in the list of a task's changes."""

    id: str
    """A digest of its path, which two paths do not share even if they are redacted alike."""
    path: Prose
    old_path: Prose = ""
    status: Status
    form: Form = "text"
    added: int | None = None
    removed: int | None = None
    """The counts of lines, which only text has."""
    is_generated: bool = False
    notes: list[Prose] = []
    """Sentences on what its lines do not show, and on any of them that are cut or withheld."""
    version: str = ""
    """A digest that changes with its lines or pictures. It is empty if there are none to show."""
    part: str = ""
    """The key of the part that has its lines."""
    before: list[str] = []
    after: list[str] = []
    """The keys of the parts that hold each version of a picture, in order."""


class DiffPart(Record):
    """A page of a list of files, the lines of some files, or a slice of a picture."""

    kind = "diff_part"

    files: list[ChangedFile] = []
    hunks: dict[str, Prose] = {}
    """Git's hunks for each file, by its `id`."""
    base64: str = ""


class Diff(Record):
    """The totals of what a task has changed, and where its files are listed."""

    kind = "diff"
    wakes = (Topic.NEWS,)

    run: int
    """The task's latest run when the list was made."""
    source: str = ""
    """A digest of the changes, which is empty while some of their lines are yet to be stored."""
    is_so_far: bool = False
    """Whether the list was made while the run was still going on."""
    files: int = 0
    added: int = 0
    removed: int = 0
    notes: list[Prose] = []
    pages: list[str] = []
    """The keys of the parts that list the files."""


class Failure(BaseModel):
    """A test that failed, and the part of the check's output that is about it, if any is."""

    name: Prose
    output: Prose = ""


class CheckOutput(Record):
    """What the check printed when a task last ran it."""

    kind = "check_output"

    command: Prose
    output: Prose
    failures: list[Failure] = []
    is_cut: bool = False


def keyed(task: str, part: DiffPart) -> DiffPart:
    """Gives a part the key that its task and content decide, and returns it."""
    part.key = f"{task}.{digest_of(part.model_dump_json(exclude={'key'}))}"
    return part


def digest_of(text: str) -> str:
    """Returns a short digest of a text."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


def stamp_of(tx: Transaction, task: str) -> str:
    """Returns a text that changes whenever a task's stored diff does."""
    diff = tx.get(Diff, task)
    return digest_of(diff.model_dump_json()) if diff else ""


def save_diff(context: Context, diff: Diff, parts: Sequence[DiffPart]) -> None:
    """Replaces a task's diff, writing only the parts that are new. A small one takes one commit.

    The caller must keep other writers of this task's diff out. A forgotten task is given none.
    """
    stored, wanted = set(_part_keys(context.read(), diff.key)), {p.key: p for p in parts}

    def put(tx: Transaction, part: DiffPart) -> None:
        if not _is_forgotten(tx, diff.key):
            tx.add(part)

    def switch(tx: Transaction) -> None:
        if not _is_forgotten(tx, diff.key):
            tx.put(diff)
            tx.delete(Patch, diff.key)

    steps = [partial(put, part=wanted[key]) for key in wanted if key not in stored]
    unused = stored - wanted.keys() if diff.source else ()  # The whole diff may need them again.
    _commit(context, [*steps, switch, *map(_deletion, unused)])


def forget_diff(context: Context, task: str) -> None:
    """Deletes a task's diff in either format, and its check's output."""

    def delete(tx: Transaction) -> None:
        for kind in (Diff, Patch, CheckOutput):
            tx.delete(kind, task)

    _commit(context, [delete, *map(_deletion, _part_keys(context.read(), task))])


def texts_of_diff(tx: Transaction, task: str) -> Iterator[str]:
    """Yields every text that `forget_diff` would delete."""
    if patch := tx.get(Patch, task):
        yield patch.text
    if check := tx.get(CheckOutput, task):
        yield check.output
        yield from (f"{each.name}\n{each.output}" for each in check.failures)
    for key in _part_keys(tx, task):
        if part := tx.rehearsal().get(DiffPart, key):  # Not cached, since there may be many.
            yield from part.hunks.values()
            yield from (f"{each.old_path}\n{each.path}" for each in part.files)


def _is_forgotten(tx: Transaction, key: str) -> bool:
    """Returns whether a task's words were erased, and it has not been continued since."""
    task = tx.require(Task, key)
    return task.description == task.summary == FORGOTTEN


def _deletion(key: str) -> Callable[[Transaction], None]:
    return lambda tx: tx.delete(DiffPart, key)


def _commit(context: Context, steps: Sequence[Callable[[Transaction], None]]) -> None:
    """Commits these steps in order, a few at a time."""

    def take(tx: Transaction, first: int) -> None:
        for step in steps[first : first + _WRITES_AT_ONCE]:
            step(tx)

    for first in range(0, len(steps), _WRITES_AT_ONCE):
        context.transact(partial(take, first=first))


def _part_keys(tx: Transaction, task: str) -> Iterator[str]:
    """Yields the key of each of a task's parts, even of one that a killed writer left unnamed."""
    after = prefix = f"{task}."
    while True:
        found = tx.keys(DiffPart, limit=_KEYS_AT_ONCE, after=after)
        yield from (own := list(takewhile(lambda key: key.startswith(prefix), found)))
        if len(own) < _KEYS_AT_ONCE:
            return
        after = own[-1]

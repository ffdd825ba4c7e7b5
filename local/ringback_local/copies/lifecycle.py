"""Takes a slot for a task's copy, and sees that the copy is read back or cleared afterwards."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from ringback_local.changes.apply import Conflict
from ringback_local.changes.ledger import Ledger, load
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies import ignored
from ringback_local.copies.copy import BEGINNING, OWN_LAYER, Approve, Beginning, Copy, is_shared
from ringback_local.copies.slots import RUN, slots_in, take_slot
from ringback_local.copies.trees import remove
from ringback_local.copies.view import View
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import locking, replace_file


@contextmanager
def copy_for_run(changes: TaskChanges, approve: Approve) -> Iterator[tuple[Copy, View]]:
    """Yields a copy for a run of the task, with its earlier work, and the view of that copy.

    However the block ends, what the task did is then waiting in its ledger.
    """
    recover(changes)
    with ExitStack() as stack:
        copy, layer = blank_copy(changes, stack), ignored.layer_of(changes)
        with changes.opened() as ledger:
            waiting = ledger.waiting
        copy.make(ledger, layer, waiting)
        if copy.conflicts:
            with changes.opened() as ledger:
                ledger.marked = sorted({*ledger.marked, *copy.conflicts})
        begin_run(copy)
        stack.callback(copy.read_back)
        yield copy, stack.enter_context(copy.shown(layer, approve))


@contextmanager
def copy_for_trial(changes: TaskChanges, *, is_before: bool = False) -> Iterator[tuple[Copy, View]]:
    """Yields a throwaway copy and its view, with the task's changes or, if `is_before`, without."""
    with ExitStack() as stack:
        copy, ledger = blank_copy(changes, stack), changes.ledger()
        stack.callback(copy.clear)
        layer = copy.slot / OWN_LAYER if is_before else own_layer(copy)
        if is_before:
            back = replace(ledger.applied.reversed(), repositories={})
            copy.make(Ledger(ledger.top, lent=ledger.lent), layer, back)
        else:
            copy.make(ledger, layer, ledger.waiting)
        if names := changes.named(copy.conflicts):
            raise Conflict(names)
        yield copy, stack.enter_context(copy.shown(layer, refuse_push))


def refuse_push(*_: object) -> NoReturn:
    """Answers a throwaway copy's request to push."""
    raise RingbackError("nothing can be pushed from a throwaway copy")


def copy_in_use(changes: TaskChanges) -> Copy | None:
    """Returns the task's copy that has not been read back, because it is running or was killed."""
    for slot in slots_in(changes.installation.copies / name_for(changes.path)):
        if (began := load(slot / RUN, BEGINNING)) and began.task == changes.files.name:
            return Copy(changes, slot, began)
    return None


def recover(changes: TaskChanges) -> None:
    """Reads back the copy that a killed run left. A run that is still stopping is waited for."""
    if copy := copy_in_use(changes):
        with locking(copy.slot):
            if copy := copy_in_use(changes):
                copy.read_back()


def blank_copy(changes: TaskChanges, stack: ExitStack) -> Copy:
    """Takes a free slot until `stack` closes, and returns a `Copy` that is yet to be made in it."""
    slot = take_slot(changes.installation.copies / name_for(changes.path), stack)
    remove(slot / OWN_LAYER)
    return Copy(changes, slot, Beginning(changes.files.name, is_shared=is_shared(changes)))


def own_layer(copy: Copy) -> Path:
    """Returns a folder in the slot that starts as the task's changes to ignored files."""
    kept, own = ignored.layer_of(copy.changes), copy.slot / OWN_LAYER
    if kept.exists():
        ignored.duplicate(kept, own)
    return own


def begin_run(copy: Copy) -> None:
    """Marks a copy as holding its task's work, which is then read back even after a kill."""
    replace_file(copy.slot / RUN, json.dumps(asdict(copy.began)))

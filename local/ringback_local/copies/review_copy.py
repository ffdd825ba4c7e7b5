"""Makes the throwaway copy in which one task reviews another's change.

It is the reviewer's own copy, made for the reviewer's audience, and it is never read back.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Delta, Differences, between, side
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.copy import OWN_LAYER, Copy
from ringback_local.copies.lifecycle import blank_copy, refuse_push
from ringback_local.copies.view import View


@contextmanager
def copy_for_review(reviewer: TaskChanges, files: Differences) -> Iterator[tuple[Copy, View]]:
    """Yields a copy of the owner's folder that holds a change, wherever that change now is."""
    with ExitStack() as stack:
        copy = blank_copy(reviewer, stack)
        stack.callback(copy.clear)
        layer = copy.slot / OWN_LAYER
        copy.make(Ledger(str(reviewer.folder.top)), layer, Delta())
        _put_in(copy, {path: files[path] for path in files if path not in copy.found.withheld})
        yield copy, stack.enter_context(copy.shown(layer, refuse_push))


def _put_in(copy: Copy, files: Differences) -> None:
    """Merges a change into a copy, which does nothing to a file that has it already.

    A file that has since been edited in the same lines is put back as the task left it.
    """
    folder = replace(copy.changes.folder, top=copy.tree)
    if clashes := folder.plan_files(Delta(files)).conflicts:
        clashing = {path: files[path] for path in clashes if path in files}
        as_left = between(folder.store.take(copy.tree, clashing), side(clashing, 1))
        files = {path: files[path] for path in files if path not in clashing} | as_left
    plan = folder.plan_files(Delta(files))
    if names := copy.changes.named(plan.conflicts):
        copy.news.append(f"The folder lacks the change to these, so go by the diff: {names}")
    folder.carry_out(plan.step)

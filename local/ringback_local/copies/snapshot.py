"""Makes throwaway copies of a task's copy as it stood at one moment of its run.

They start from the owner's folder, like any copy, and are then brought to hold the same files. So
what the owner has edited since the run began is not in them.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import merge
from ringback_local.changes.records import Delta, between, implied_folders, swapped
from ringback_local.copies import ignored
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.copy import OWN_LAYER, SNAPSHOT, Copy
from ringback_local.copies.lifecycle import blank_copy, refuse_push
from ringback_local.copies.trees import remove
from ringback_local.copies.view import View
from ringback_local.machine import guarded_files
from ringback_runtime.errors import RingbackError

_CHECKOUT = re.compile(r"^(\w+) (\w+) .*\tcheckout: moving from", re.M)


class Snapshot:
    """The files of a running task's copy, and how they differ from those before the task."""

    def __init__(self, copy: Copy, found: Comparison) -> None:
        """`found` is how the copy compares with its start, as of now."""
        self._copy, self._found, self._ledger = copy, found, copy.changes.ledger()
        self._files = _overlaid(
            _entries(copy), {p: new for p, (_, new) in self._found.delta.files.items()}
        )
        changes = copy.changes
        whole = changes.joined(self._ledger.applied, self._found.delta).files
        back, tangled = merge(changes.store.git, swapped(whole), self._files, "close")
        self.changed = swapped(back) | {p: (whole[p][0], self._files.get(p)) for p in tangled}
        """What all of the task's runs have changed, less what the owner did between them."""
        self.is_elsewhere = self._has_left_its_start()
        """Whether the task is on a branch that began somewhere else, and so holds others' work."""

    @contextmanager
    def with_ignored_files(self) -> Iterator[None]:
        """Saves the task's changes to ignored files, such as packages, until the block ends."""
        copy, saved = self._copy, self._copy.slot / SNAPSHOT
        remove(saved)
        try:
            for layer in (copy.slot / OWN_LAYER, ignored.layer_of(copy.changes)):
                if layer.exists() and not saved.exists():
                    ignored.duplicate(layer, saved)
            ignored.set_apart(saved, copy.tree, self._found.ignored_written, copy.began.layers)
            yield
        finally:
            remove(saved)

    @contextmanager
    def copied(
        self, swaps: Mapping[str, str | None], *, has_ignored: bool
    ) -> Iterator[tuple[Copy, View]]:
        """Yields a throwaway copy and its view, with the files in `swaps` replaced or removed."""
        changes, wanted = self._copy.changes, _overlaid(self._files, swaps)
        with ExitStack() as stack:
            copy = blank_copy(changes, stack)
            stack.callback(copy.clear)
            layer, saved = copy.slot / OWN_LAYER, self._copy.slot / SNAPSHOT
            if has_ignored and saved.exists():
                ignored.duplicate(saved, layer)
            removed = self._found.ignored_gone if has_ignored else []
            copy.make(
                Ledger(self._ledger.top, lent=self._ledger.lent, removed=removed), layer, Delta()
            )
            paths = {*between(_entries(copy), wanted), *swaps}
            files = between(
                changes.store.take(copy.tree, paths), {p: wanted[p] for p in paths & wanted.keys()}
            )
            folder = replace(changes.folder, top=copy.tree)
            plan = folder.plan_files(Delta(files, folders=implied_folders(files)))
            if plan.conflicts or folder.carry_out(plan.step):
                raise RingbackError("I could not make a copy with those files")
            yield copy, stack.enter_context(copy.shown(layer, refuse_push))

    def _has_left_its_start(self) -> bool:
        """Returns whether the task has checked out a commit that is not its own, and stayed."""
        own, began = self._copy.tree / ".git", self._copy.began.repositories.get("")
        with suppress(OSError, guarded_files.ToolError):
            head, log = (os.fsdecode(guarded_files.read(own / n)) for n in ("HEAD", "logs/HEAD"))
            if began and head.strip() != f"ref: {began.branch}":
                known = {began.refs.get("HEAD"), *self._ledger.commits}
                return any(
                    old != new and new not in known for old, new in _CHECKOUT.findall(log)[-1:]
                )
        return False


def _entries(copy: Copy) -> dict[str, str]:
    """Returns the store's entry for each file that a copy took from the owner's folder."""
    return {path: entry for path in copy.mirror.files if (entry := copy.mirror.entry(path))}


def _overlaid(files: Mapping[str, str], others: Mapping[str, str | None]) -> dict[str, str]:
    return {path: entry for path, entry in {**files, **others}.items() if entry}

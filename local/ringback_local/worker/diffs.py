"""Publishes a task's diff to the store: so far while it runs, and whole once it has stopped."""

import copy as shallow
import logging
import threading
import time
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace

from ringback_local.changes.diff import folders_and_modes_in_words
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.listing import Listed, listed
from ringback_local.changes.records import Delta
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.copy import Copy
from ringback_local.copies.mirror import Mirror
from ringback_local.copies.stamps import stamp
from ringback_local.worker.diff_parts import DiffParts, Room
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.page.feed import is_watched
from ringback_runtime.settings.private_files import locking, make_directory
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.diffs import Diff, DiffPart, digest_of, save_diff
from ringback_runtime.tasks.task import Patch, State, Task

log = logging.getLogger(__name__)

WHOLE = Room(8_000_000, "It is not shown, as the task's changes are so large.")
AT_ONCE = Room(100_000, "Its lines are on their way.")
"""What is stored before a result is announced, which must not wait for a large diff."""
SO_FAR = Room(1_000_000, "It will be shown when the task stops.")

WATCHED_SECONDS = 2.0
UNWATCHED_SECONDS = 30.0
_REST = 20
"""How many times as long as a look at the copy took is left before the next."""
_LOCK = "diff"


def publish_diff(changes: TaskChanges, room: Room = WHOLE) -> bool:
    """Stores the diff of all that a task's ledger holds, unless that is already stored.

    Returns whether some of its lines did not fit in `room`.
    """
    with locking(make_directory(changes.files / _LOCK)):
        ledger = changes.ledger()
        made = _made(changes, ledger, changes.whole(ledger), room)
        if made:
            save_diff(changes.installation.context(), *made)
        return bool(made and not made[0].source)


def _made(
    changes: TaskChanges, ledger: Ledger, whole: Delta, room: Room
) -> tuple[Diff, list[DiffPart]] | None:
    """Returns the diff of `whole` and its parts, or None if the store needs no change."""
    view, task = changes.installation.context().read(), changes.task
    stored = view.get(Diff, task.key)
    has_patch = not stored and view.get(Patch, task.key) is not None
    is_final = has_patch or bool(
        stored and stored.source and stored.run == task.run and not stored.is_so_far
    )
    # Between runs, a ledger that was pruned or lost must not cost the diff that is stored.
    stands = is_final and room is WHOLE
    if not whole and (stands or not (stored or has_patch)):
        return None
    builder, notes = DiffParts(changes, room), []
    try:
        found = listed(changes, ledger, whole)
        source = digest_of(repr((found, whole.folders, task.run, room is SO_FAR)))
        if stored and stored.source == source:
            return None
        diff = builder.build(found)
    except Killed:
        raise
    except (RingbackError, ValueError) as error:
        if room is SO_FAR:
            raise
        log.warning("task %s's changes could not be compared: %s", task.id, error)
        if stands:
            return None
        builder, source = DiffParts(changes, room), "unread"
        diff = builder.build(Listed({}, whole.files))
        notes.append(f"The files' lines could not be read: {error}.")
    diff.source = "" if builder.ran_out_of_room and room is AT_ONCE else source
    diff.notes += notes + folders_and_modes_in_words(replace(whole, modes={}), changes.named)
    diff.is_so_far = room is SO_FAR
    return diff, builder.parts


class DiffWatcher:
    """Keeps the diff so far of one run up to date, from a thread that the run never waits for.

    It looks often while the page is in view, and otherwise seldom, so that a machine which dies
    has still left a recent list. It changes nothing in the copy, and keeps no file's contents.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._looked_at = clock, clock()
        self._is_over = threading.Event()
        self._thread: threading.Thread | None = None
        self._seen: object = None
        self._has_seen_it_wait = False

    def start(self, copy: Copy) -> None:
        """Begins to watch a run's copy."""
        watching = (self._watch, copy)
        self._thread = threading.Thread(target=copy_context().run, args=watching, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Sees that nothing stored from now on is later replaced by a diff so far."""
        self._is_over.set()

    def join(self, seconds: float) -> None:
        """Waits for a look that was under way at `stop`."""
        if self._thread:
            self._thread.join(seconds)

    def _watch(self, copy: Copy) -> None:
        rest = WATCHED_SECONDS
        while not self._is_over.wait(rest):
            began = time.monotonic()
            try:
                self.look_if_due(copy)
            except (RingbackError, Unavailable, OSError, ValueError) as error:  # Files are in use.
                log.debug("the diff so far is left for later: %s", error)
            rest = max(WATCHED_SECONDS, min(_REST * (time.monotonic() - began), 120))

    def look_if_due(self, copy: Copy) -> None:
        """Stores the diff so far, if a look is due and any file has changed since the last."""
        view = copy.changes.installation.context().read()
        if self._clock() - self._looked_at < UNWATCHED_SECONDS and not is_watched(view):
            return
        is_waiting = view.require(Task, copy.changes.task.key).state is State.WAITING
        self._looked_at = self._clock()
        if is_waiting and self._has_seen_it_wait and not is_watched(view):
            return
        self._has_seen_it_wait = is_waiting
        mirror = Mirror(copy.slot, copy.changes.store)  # The run's own is not for two threads.
        changed = mirror.look(copy.began.repositories, may_unlock=False)
        seen = {path: stamp(each) for path, each in changed.written.items()}, changed.gone
        if seen == self._seen:
            return
        with copy.changes.store.scratch() as store:
            changes = shallow.copy(copy.changes)
            changes.store, changes.folder = store, replace(changes.folder, store=store)
            private = changes.installation.places(changes.folder.top).private
            repositories, since = copy.began.repositories, copy.began.at
            found = Comparison(changes.folder, mirror, repositories, since, private, changed)
            ledger = replace(changes.ledger(), waiting=found.delta)
            made = _made(changes, ledger, changes.whole(ledger, found.delta), SO_FAR)
        if made:
            with locking(make_directory(changes.files / _LOCK)):
                if not self._is_over.is_set():
                    save_diff(changes.installation.context(), *made)
        self._seen = seen

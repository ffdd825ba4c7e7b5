"""Updates the memory in a process of its own, so that an idle server holds no model client."""

import logging
import os
import sys
import threading

from ringback_handlers.background import forget_what_is_old
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import OneAtATime
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory.update_queue import PendingUpdate
from ringback_runtime.memory.updater import learn_due
from ringback_runtime.store.interface import Unavailable

log = logging.getLogger(__package__)

_AFTER_A_CRASH_SECONDS = 60


class MemoryProcess:
    """Starts a child process whenever a memory update is due.

    It is for use by one thread, but any other may `stop` it.
    """

    def __init__(self, installation: Installation) -> None:
        self._children = OneAtATime(__name__, installation.environment)
        self._not_before = 0.0

    def look(self, context: Context) -> float | None:
        """Deletes old data, runs any due memory updates, and returns when the next is due.

        This is the background loop for `Topic.MEMORY`.
        """
        forget_what_is_old(context)
        if (due_at := self._due_at(context)) is None or due_at > context.clock.time():
            return due_at
        if not self._run_child():
            self._not_before = context.clock.time() + _AFTER_A_CRASH_SECONDS
        return self._due_at(context)

    def stop(self) -> None:
        """Kills the child, and starts no more. An update that was under way is retried later."""
        self._children.stop()

    def _due_at(self, context: Context) -> float | None:
        """Returns when the next update is due, allowing for the wait after a crash, or None."""
        update = next(context.read().scan(PendingUpdate, "pending"), None)
        return max(update.due_at, self._not_before) if update else None

    def _run_child(self) -> bool:
        """Runs the child process to its end, and returns whether it succeeded."""
        if (child := self._children.start()) is None:
            return False
        with child:
            return child.wait() == 0


def _end_with_supervisor() -> None:
    """Exits this process when its input closes, which means that the supervisor has gone."""
    os.read(0, 1)
    os._exit(1)


def _main() -> int:
    """Runs the due memory updates, as the child process, and returns its exit status."""
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    try:
        installation = Installation(os.environ)
    except RingbackError:  # A bad edit to the settings, which the server has already reported.
        return 1
    installation.start_logging()
    try:
        learn_due(installation.context())
    except Unavailable as error:
        log.warning("the memory will be updated later: %s", error)
    except Exception:  # A bare traceback would not pass the redactor.
        log.exception("the memory could not be updated")
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(_main())

"""Runs the loops that ask a model, or send a push, in processes of their own.

An idle server then holds none of their large libraries.
"""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from ringback_handlers.background import BackgroundLoop, forget_what_is_old
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import OneAtATime
from ringback_runtime.chat.readings.model_turn import read_due
from ringback_runtime.chat.readings.queue import Reading
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory.update_queue import PendingUpdate
from ringback_runtime.memory.updater import learn_due
from ringback_runtime.page.pusher import next_push, send_pushes
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic

log = logging.getLogger(__package__)

_AFTER_A_CRASH_SECONDS = 60
_TOPIC = "MODEL_PROCESS_TOPIC"


def _next_update(context: Context) -> float | None:
    update = next(context.read().scan(PendingUpdate, "pending"), None)
    return update.due_at if update else None


def _next_reading(context: Context) -> float | None:
    view = context.read()
    return view.now if next(view.scan(Reading, "unread"), None) else None


@dataclass(frozen=True)
class _Work:
    """A loop for a child to run, and how to tell when it is next due without running it."""

    loop: BackgroundLoop
    due_at: Callable[[Context], float | None]
    stays_seconds: float = 0
    """How long its process waits for more, since loading the model's client takes a second."""


_WORK = {
    Topic.MEMORY: _Work(learn_due, _next_update),
    Topic.READINGS: _Work(read_due, _next_reading, stays_seconds=120),
    Topic.PUSHES: _Work(send_pushes, next_push),
}


class ModelProcess:
    """Starts a child process whenever the loop for one topic has work that is due.

    It is for use by one thread, but any other may `stop` it.
    """

    def __init__(self, installation: Installation, topic: Topic) -> None:
        self._children = OneAtATime(__name__, {**installation.environment, _TOPIC: topic})
        self._work = _WORK[topic]
        self._not_before = 0.0

    def look(self, context: Context) -> float | None:
        """Has a child do any work that is due, and returns when more is. It is the topic's loop."""
        if (due_at := self._due_at(context)) is None or due_at > context.clock.time():
            return due_at
        if not self._run_child():
            self._not_before = context.clock.time() + _AFTER_A_CRASH_SECONDS
        return self._due_at(context)

    def stop(self) -> None:
        """Kills the child, and starts no more. Work that was under way is taken up later."""
        self._children.stop()

    def _due_at(self, context: Context) -> float | None:
        """Returns when work is next due, allowing for the wait after a crash, or None."""
        due_at = self._work.due_at(context)
        return None if due_at is None else max(due_at, self._not_before)

    def _run_child(self) -> bool:
        """Runs the child process to its end, and returns whether it succeeded."""
        if (child := self._children.start()) is None:
            return False
        with child:
            return child.wait() == 0


def forget_and_learn(memory: ModelProcess, context: Context) -> float | None:
    """Deletes old data, runs any due memory updates, and returns when the next is due."""
    forget_what_is_old(context)
    return memory.look(context)


def _end_with_supervisor() -> None:
    """Exits this process when its input closes, which means that the supervisor has gone."""
    os.read(0, 1)
    os._exit(1)


def _main() -> int:
    """Runs a topic's loop until it goes quiet, as the child process, and returns an exit status."""
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    topic = Topic(os.environ[_TOPIC])
    try:
        installation = Installation(os.environ)
    except RingbackError:  # A bad edit to the settings, which the server has already reported.
        return 1
    installation.start_logging()
    try:
        with closing(installation.wakeups.listen(topic)) as waiter:
            _WORK[topic].loop(installation.context())
            while waiter.wait(_WORK[topic].stays_seconds):
                _WORK[topic].loop(installation.context())
    except Unavailable as error:
        log.warning("the %s loop will try again: %s", topic, error)
    except Exception:  # A bare traceback would not pass the redactor.
        log.exception("the %s loop failed", topic)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(_main())

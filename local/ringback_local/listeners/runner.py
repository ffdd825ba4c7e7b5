"""Keeps one bot's listener running, and records its health for `doctor`."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ringback_local.listeners.deadline import LOOK_SECONDS, Deadline
from ringback_local.machine.installation import Installation
from ringback_runtime.channels.bot_state import Condition, Health
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.chat.inbound import receive
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

Listen = Callable[["ListenerRunner"], None]
"""A provider's listener, which holds its connection until the runner closes.

It returns sooner if there is no connection to hold. It is called again, after a pause, when it
raises anything but `GiveUp`.
"""

_RETRY_SECONDS = (1, 2, 5, 15, 30)
_SETTLED_SECONDS = 60


class GiveUp(RingbackError):
    """Stops a listener for good, because retrying is no use until the owner changes something."""


class _Closed(Exception):
    """Unwinds a listener that tries to deliver an event after its runner has closed."""


class ListenerRunner:
    """Runs one bot's listener on a thread, restarts it when it fails, and delivers its events."""

    def __init__(self, installation: Installation, bot: Bot, listen: Listen) -> None:
        self.bot = bot
        self.closed = threading.Event()
        self._installation = installation
        self._health: Health | None = None
        # A daemon thread, because a blocked read cannot be interrupted. Abandoning one loses
        # nothing, since it has acknowledged nothing.
        threading.Thread(
            target=self._run_with_retries, args=(listen,), name=bot.name, daemon=True
        ).start()

    @property
    def context(self) -> Context:
        return self._installation.context()

    def deliver(self, incoming: Incoming) -> bool:
        """Passes an event to the chat logic, and returns whether its sender was admitted.

        Once this returns, it is safe to acknowledge the event to the provider.
        """
        if self.closed.is_set():
            raise _Closed
        return receive(self.context, self.bot, incoming)

    def report_listening(self, how: str) -> None:
        """Records that the listener is healthy. `how` says how events arrive."""
        self._report("listening", how)

    def report_trouble(self, detail: str) -> None:
        """Records that the listener is connected, but that the owner must fix something."""
        self._report("retrying", detail)

    def pause(self, seconds: float) -> bool:
        """Waits that long, counting any time asleep. Returns False at once if the runner closes."""
        deadline = Deadline(self._installation.latest.clock, seconds)
        while (left := deadline.seconds_left) and not self.closed.wait(min(left, LOOK_SECONDS)):
            pass
        return not self.closed.is_set()

    def close(self) -> None:
        """Tells the listener to stop, without waiting for it."""
        self.closed.set()

    def _run_with_retries(self, listen: Listen) -> None:
        """Runs the listener until it ends or the runner closes, backing off after failures."""
        failures = 0
        self._report("retrying", "connecting")
        while not self.closed.is_set():
            began = time.monotonic()
            if (at_least := self._attempt(listen)) is None:
                return
            if time.monotonic() - began > _SETTLED_SECONDS:
                failures = 0
            pause = _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)]
            self.pause(max(pause * random.uniform(0.8, 1), at_least))
            failures += 1

    def _attempt(self, listen: Listen) -> float | None:
        """Runs the listener once, and returns the least wait before a retry, or None for none."""
        try:
            with suppress(_Closed):
                listen(self)
        except GiveUp as problem:
            self._report("stopped", str(problem))
        except ServiceFailure as failure:
            is_final = failure.outcome == "unauthorised"
            self._report("stopped" if is_final else "retrying", str(failure))
            return None if is_final else failure.retry_after
        except Exception:
            log.exception("%s: the listener failed", self.bot.name)
            self._report("retrying", "Ringback hit an error of its own; see its log")
            return 0
        return None

    def _report(self, state: Condition, detail: str) -> None:
        """Logs and stores the listener's health, if it has changed and the runner is still open."""
        health = Health(key=self.bot.name, state=state, detail=detail)
        if health == self._health or self.closed.is_set():
            return
        is_trouble = state != "listening" and self._health is not None
        log.log(logging.WARNING if is_trouble else logging.INFO, "%s: %s", self.bot.name, detail)
        try:
            self.context.transact(lambda tx: tx.put(health))
            self._health = health
        except Exception:
            log.exception("%s: its health could not be recorded", self.bot.name)

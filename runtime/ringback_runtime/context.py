"""Defines `Context`, which is everything that a handler is given besides its event."""

import random
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol, TypeVar

from ringback_runtime.settings.pin import Pin, PinVault
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.files import Files
from ringback_runtime.store.interface import Conflict, Store, Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.redactor import Redactor

T = TypeVar("T")

_MOST_RETRIES = 100
_MOST_INSISTENT_TRIES = 180


class Clock(Protocol):
    """A source of time that can also sleep. The `time` module is one."""

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


@dataclass(frozen=True)
class Context:
    """The settings, store, clock and other services that a handler works with."""

    settings: Settings
    pin: Pin
    vault: PinVault
    store: Store
    files: Files
    clock: Clock
    redact: Redactor
    wake: Callable[[Collection[Topic]], None]

    def read(self) -> Transaction:
        """Returns a transaction for reading, which the caller must not commit."""
        return Transaction(self.store, self.settings, self.redact, self.clock.time())

    def transact(self, decide: Callable[[Transaction], T]) -> T:
        """Runs `decide` in a transaction, commits what it wrote, and returns its result.

        `decide` runs again on a conflict, so it must have no other effects.
        """
        retries = 0
        while True:
            tx = self.read()
            result = decide(tx)
            try:
                topics = tx.commit()
            except Conflict:
                if (retries := retries + 1) > _MOST_RETRIES:
                    raise
                time.sleep(random.uniform(0, retries / 1000))
                continue
            if topics:
                self.wake(topics)
            return result

    def insist(self, decide: Callable[[Transaction], None], give_up: Callable[[], bool]) -> None:
        """Commits like `transact`, but outlasts a store that is briefly unavailable.

        It is for what only this process knows. `give_up` can end the wait early.
        """
        for _ in range(_MOST_INSISTENT_TRIES):
            with suppress(Unavailable):
                self.transact(decide)
                return
            if give_up():
                break
            time.sleep(0.5)
        self.transact(decide)

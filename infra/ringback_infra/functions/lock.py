"""A lock in the store that keeps some work to one Lambda invocation, however many are woken."""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ringback_runtime.context import Context
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

HELD_SECONDS = 30


class Lock(Record):
    """The record of a held lock: who holds it, and when it expires."""

    kind = "duty"

    holder: str
    until: float
    is_wanted_again: bool = False
    """Whether another invocation was woken meanwhile, for work that the holder may have missed."""


def run_alone(context: Context, name: str, job: Callable[[], float | None]) -> float | None:
    """Runs `job` under the lock called `name`, and returns the time that it gives for more work.

    If another invocation holds the lock, that one is asked to run the job again, and this returns
    None. The lock is renewed while the job runs, so it lapses soon after its holder dies.
    """
    holder, due = secrets.token_hex(8), None
    while context.transact(partial(_take, name=name, holder=holder)):
        is_done = threading.Event()
        renewal = threading.Thread(target=_keep, args=(context, name, holder, is_done))
        renewal.start()
        try:
            due = job()
        finally:
            is_done.set()
            renewal.join()
            is_wanted_again = context.transact(partial(_release, name=name, holder=holder))
        if not is_wanted_again:
            break
    return due


def _take(tx: Transaction, name: str, holder: str) -> bool:
    """Takes the lock and returns True, or else asks its holder to run again and returns False."""
    held = tx.get(Lock, name)
    if held is None or held.until <= tx.now:
        tx.put(Lock(key=name, holder=holder, until=tx.now + HELD_SECONDS))
        return True
    held.is_wanted_again = True
    tx.put(held)
    return False


def _keep(context: Context, name: str, holder: str, is_done: threading.Event) -> None:
    """Renews the lock, for as long as it is ours, until `is_done` is set."""

    def renew(tx: Transaction) -> None:
        if (held := tx.get(Lock, name)) and held.holder == holder:
            held.until = tx.now + HELD_SECONDS
            tx.put(held)

    while not is_done.wait(HELD_SECONDS / 3):
        with suppress(Unavailable):
            context.transact(renew)


def _release(tx: Transaction, name: str, holder: str) -> bool:
    """Releases the lock if it is still ours, and returns whether another run was asked for."""
    held = tx.get(Lock, name)
    if held is None or held.holder != holder:
        return False
    tx.delete(Lock, name)
    return held.is_wanted_again

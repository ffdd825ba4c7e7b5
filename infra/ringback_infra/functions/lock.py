"""A lock in the store that keeps some work to one Lambda invocation, however many are woken."""

import secrets
from collections.abc import Callable
from functools import partial

from ringback_runtime.context import Context
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction


class Lock(Record):
    """The record of a held lock: who holds it, and when it expires."""

    kind = "duty"

    holder: str
    until: float
    is_wanted_again: bool = False
    """Whether another invocation was woken meanwhile, for work that the holder may have missed."""


def run_alone(
    context: Context, name: str, job: Callable[[], float | None], *, until: float
) -> float | None:
    """Runs `job` under the lock called `name`, and returns the time that it gives for more work.

    If another invocation holds the lock, that one is asked to run the job again, and this returns
    None. The lock expires at `until`, which is when Lambda would end this invocation.
    """
    lock = Lock(key=name, holder=secrets.token_hex(8), until=until)
    due = None
    while context.transact(partial(_take, lock=lock)):
        try:
            due = job()
        finally:
            is_wanted_again = context.transact(partial(_release, lock=lock))
        if not is_wanted_again:
            break
    return due


def _take(tx: Transaction, lock: Lock) -> bool:
    """Takes the lock and returns True, or else asks its holder to run again and returns False."""
    held = tx.get(Lock, lock.key)
    if held is None or held.until <= tx.now:
        tx.put(lock)
        return True
    held.is_wanted_again = True
    tx.put(held)
    return False


def _release(tx: Transaction, lock: Lock) -> bool:
    """Releases the lock if it is still ours, and returns whether another run was asked for."""
    held = tx.get(Lock, lock.key)
    if held is None or held.holder != lock.holder:
        return False
    tx.delete(Lock, lock.key)
    return held.is_wanted_again

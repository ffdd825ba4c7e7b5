"""Keeps a job to one function at a time, however many are woken for it."""

import secrets
from collections.abc import Callable
from functools import partial

from ringback_runtime.context import Context
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction


class Duty(Record):
    kind = "duty"

    holder: str
    until: float
    is_wanted_again: bool = False
    """Another was woken for work that the holder may have looked for too early."""


def run_alone(
    context: Context, name: str, job: Callable[[], float | None], *, until: float
) -> float | None:
    """`until` is when Lambda would end this function."""
    duty = Duty(key=name, holder=secrets.token_hex(8), until=until)
    due = None
    while context.transact(partial(_take, duty=duty)):
        try:
            due = job()
        finally:
            is_wanted_again = context.transact(partial(_give_back, duty=duty))
        if not is_wanted_again:
            break
    return due


def _take(tx: Transaction, duty: Duty) -> bool:
    held = tx.get(Duty, duty.key)
    if held is None or held.until <= tx.now:
        tx.put(duty)
        return True
    held.is_wanted_again = True
    tx.put(held)
    return False


def _give_back(tx: Transaction, duty: Duty) -> bool:
    held = tx.get(Duty, duty.key)
    if held is None or held.holder != duty.holder:
        return False
    tx.delete(Duty, duty.key)
    return held.is_wanted_again

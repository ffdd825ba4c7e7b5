"""Limits guesses at the PIN, and at authenticator codes, across calls, processes and restarts.

A guess is committed as a failure before it is compared, and taken back if it was right. So
parallel calls gain nothing, and a guess that cannot be counted is never compared. The lock is
worked out from the failures, so nothing but time and `unlock` can end it.
"""

import secrets
from typing import Literal, get_args

from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import DamagedRecord, Transaction

Direction = Literal["incoming", "placed"]
"""Who began a call. Each has its own count of guesses, so a guesser cannot lock the owner out."""
Count = Literal[Direction, "authenticator"]
"""Names one of the separate counts of wrong guesses."""


class Guesses(Record):
    """The recent wrong guesses in one `Count`: the time of each, by its receipt."""

    kind = "pin_guesses"

    failures: dict[str, float]
    alerted_at: float | None = None


def reserve_guess(tx: Transaction, count: Count) -> str | None:
    """Counts a guess as a failure and returns its receipt, or None while entry is locked."""
    if locked_until(tx, count):
        return None
    guesses = _load(tx, count)
    receipt = secrets.token_hex(8)
    guesses.failures = _within_window(tx, guesses, ending=tx.now) | {receipt: tx.now}
    tx.put(guesses)
    return receipt


def refund_guess(tx: Transaction, count: Count, receipt: str) -> None:
    """Takes back the failure that `reserve_guess` counted, as the guess proved right."""
    guesses = _load(tx, count)
    guesses.failures.pop(receipt, None)
    tx.put(guesses)


def locked_until(tx: Transaction, count: Count) -> float | None:
    """Returns when the lockout for too many wrong guesses ends, or None if there is none."""
    guesses = _load(tx, count)
    latest = max(guesses.failures.values(), default=0)
    if len(_within_window(tx, guesses, ending=latest)) < tx.settings.pin_failure_limit:
        return None
    until = latest + tx.settings.pin_lockout_minutes * 60
    return until if until > tx.now else None


def claim_lock_alert(tx: Transaction, count: Count) -> bool:
    """Returns whether to alert the owner to a lockout, and if so records the alert.

    The owner is alerted at most once in each `pin_failure_window_hours`.
    """
    guesses = _load(tx, count)
    recently = guesses.alerted_at is not None and guesses.alerted_at > tx.now - _window(tx)
    if recently or not locked_until(tx, count):
        return False
    guesses.alerted_at = tx.now
    tx.put(guesses)
    return True


def unlock(tx: Transaction) -> None:
    """Forgets every wrong guess, which ends any lockout."""
    for count in get_args(Count):
        tx.delete(Guesses, count)


def _load(tx: Transaction, count: Count) -> Guesses:
    """Loads one count's failures. A damaged record is replaced by one that locks entry."""
    try:
        return tx.get(Guesses, count) or Guesses(key=count, failures={})
    except DamagedRecord:
        lost = {f"lost-{index}": tx.now for index in range(tx.settings.pin_failure_limit)}
        guesses = Guesses(key=count, failures=lost)
        tx.put(guesses)
        return guesses


def _within_window(tx: Transaction, guesses: Guesses, *, ending: float) -> dict[str, float]:
    """Returns the failures that fall in the counting window that ends at `ending`."""
    return {receipt: at for receipt, at in guesses.failures.items() if at > ending - _window(tx)}


def _window(tx: Transaction) -> float:
    """Returns how many seconds a wrong guess counts for."""
    return tx.settings.pin_failure_window_hours * 3600

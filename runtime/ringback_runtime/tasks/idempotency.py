"""Makes a script's request take effect once, however often the script repeats it."""

import hmac
from itertools import islice, takewhile

from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

KEPT_HOURS = 24

_CLEARED_AT_ONCE = 5


class KeyReused(RingbackError):
    """Raised when an Idempotency-Key is sent again with a different request."""

    def __init__(self) -> None:
        super().__init__("that Idempotency-Key came with a different request; use a new one")


class Receipt(Record):
    """A record of the task that an API request acted on, stored under its Idempotency-Key.

    The key and the request are both stored only as digests.
    """

    kind = "receipt"

    request: str
    task: int
    expires_at: float

    def listings(self) -> dict[str, float]:
        return {"all": self.expires_at}


def task_already_done(tx: Transaction, key: str, request: str) -> int | None:
    """Returns the id of the task that an earlier request with this Idempotency-Key acted on.

    It returns None if the key is new or has expired, and raises if the request differs.
    """
    receipt = tx.get(Receipt, _digest(tx, key))
    if receipt is None or receipt.expires_at <= tx.now:
        return None
    if receipt.request != _digest(tx, request):
        raise KeyReused
    return receipt.task


def keep_receipt(tx: Transaction, key: str, request: str, task: int) -> None:
    """Remembers for `KEPT_HOURS` which task the request with this Idempotency-Key acted on.

    Each call also deletes several expired receipts, so no separate sweep is needed.
    """
    expired = takewhile(lambda each: each.expires_at <= tx.now, tx.scan(Receipt, "all"))
    for old in list(islice(expired, _CLEARED_AT_ONCE)):
        tx.delete(Receipt, old.key)
    expires_at = tx.now + KEPT_HOURS * 3600
    key, request = _digest(tx, key), _digest(tx, request)
    tx.put(Receipt(key=key, request=request, task=task, expires_at=expires_at))


def _digest(tx: Transaction, text: str) -> str:
    """Returns an HMAC of the text, keyed with the API token.

    The key means that the store gives away nothing of a request, even to someone who guesses it.
    """
    assert tx.settings.api_token
    key = tx.settings.api_token.get_secret_value()
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()

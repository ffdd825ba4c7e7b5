"""Makes an event take effect once, however often its provider delivers it."""

from itertools import islice, takewhile

from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

# Twice as long as any provider goes on redelivering.
_KEPT_SECONDS = 48 * 3600
_FORGOTTEN_AT_ONCE = 50


class Seen(Record):
    """A set of ids, since a provider's numbering may start again from anywhere."""

    kind = "seen"

    at: float

    def listings(self) -> dict[str, float]:
        return {"all": self.at}


def was_seen(tx: Transaction, bot: Bot, event: str) -> bool:
    return tx.get(Seen, f"{bot.account}/{event}") is not None


def mark_seen(tx: Transaction, bot: Bot, event: str) -> None:
    tx.put(Seen(key=f"{bot.account}/{event}", at=tx.now))


def forget_old_events(context: Context) -> None:
    while context.transact(_forget_some):
        pass


def _forget_some(tx: Transaction) -> bool:
    old = takewhile(lambda seen: seen.at < tx.now - _KEPT_SECONDS, tx.scan(Seen, "all"))
    keys = [seen.key for seen in islice(old, _FORGOTTEN_AT_ONCE)]
    for key in keys:
        tx.delete(Seen, key)
    return len(keys) == _FORGOTTEN_AT_ONCE

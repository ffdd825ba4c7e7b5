"""Makes an event take effect once, however often its provider delivers it."""

import hmac
from itertools import islice, takewhile

from pydantic import BaseModel

from ringback_runtime.channels.chat import Incoming
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

# Twice as long as any provider goes on redelivering.
REDELIVERY_SECONDS = 48 * 3600
_FORGOTTEN_AT_ONCE = 50


class Outcome(BaseModel):
    """What became of a message from one of the page's boxes: its task, or why it has none."""

    task: int | None = None
    problem: Prose = ""


class Seen(Record):
    """Records that one provider's event has been handled.

    Each id is kept, and not just the highest, since a provider's numbering may restart anywhere.
    """

    kind = "seen"

    at: float
    digest: str = ""
    """For a message that can be edited, a digest of its latest wording."""
    outcome: Outcome | None = None

    def listings(self) -> dict[str, float]:
        return {"all": self.at}


def was_seen(tx: Transaction, bot: Bot, event: str) -> bool:
    """Returns whether the bot has already handled the event with this id."""
    return tx.get(Seen, f"{bot.account}/{event}") is not None


def mark_seen(tx: Transaction, bot: Bot, event: str, outcome: Outcome | None = None) -> None:
    """Records that the bot has handled the event with this id."""
    tx.put(Seen(key=f"{bot.account}/{event}", at=tx.now, outcome=outcome))


def outcome_of(tx: Transaction, bot: Bot, event: str) -> Outcome | None:
    """Returns what became of the event with this id, if that has been recorded."""
    return seen.outcome if (seen := tx.get(Seen, f"{bot.account}/{event}")) else None


def note_wording(tx: Transaction, bot: Bot, incoming: Incoming) -> bool:
    """Records a message's wording, and returns whether it differs from the last one recorded.

    The digest is keyed by the bot's token, so that a short message cannot be guessed from it.
    """
    if incoming.wording is None:
        return True
    key = f"{bot.account}/wording/{incoming.place.chat}/{incoming.message}"
    words = incoming.wording.encode(errors="replace")
    digest = hmac.digest(bot.credential.encode(), words, "sha256").hex()
    last = tx.get(Seen, key)
    tx.put(Seen(key=key, at=tx.now, digest=digest))
    return last is None or last.digest != digest


def forget_old_events(context: Context) -> None:
    """Deletes the records of events that are too old to be delivered again."""
    while context.transact(_forget_some):
        pass


def _forget_some(tx: Transaction) -> bool:
    """Deletes one commit's worth of old `Seen` records, and returns whether more may remain."""
    old = takewhile(lambda seen: seen.at < tx.now - REDELIVERY_SECONDS, tx.scan(Seen, "all"))
    keys = [seen.key for seen in islice(old, _FORGOTTEN_AT_ONCE)]
    for key in keys:
        tx.delete(Seen, key)
    return len(keys) == _FORGOTTEN_AT_ONCE

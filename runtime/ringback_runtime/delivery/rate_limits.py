"""Keeps a bot within its provider's rate limits, across restarts too."""

from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Traits
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction


class Pace(Record):
    kind = "pace"

    blocked_until: float = 0
    """The provider has asked for silence until then."""
    rested_at: dict[str, float] = {}
    """When each chat will have its whole burst back."""

    def free_at(self, place: Place, traits: Traits, *, leaving: int = 0) -> float:
        credit = max(traits.burst - 1 - leaving, 0) * _interval(place, traits)
        return max(self.blocked_until, self.rested_at.get(place.chat, 0) - credit)


def pace_of(tx: Transaction, bot: Bot) -> Pace:
    return tx.get(Pace, bot.account) or Pace(key=bot.account)


def count_message(tx: Transaction, bot: Bot, place: Place, traits: Traits) -> None:
    pace = pace_of(tx, bot)
    pace.rested_at = {chat: at for chat, at in pace.rested_at.items() if at > tx.now}
    pace.rested_at[place.chat] = pace.rested_at.get(place.chat, tx.now) + _interval(place, traits)
    tx.put(pace)


def hold_back(tx: Transaction, bot: Bot, seconds: float) -> None:
    pace = pace_of(tx, bot)
    pace.blocked_until = tx.now + seconds
    tx.put(pace)


def _interval(place: Place, traits: Traits) -> float:
    return traits.seconds_between_in_groups if place.is_group else traits.seconds_between

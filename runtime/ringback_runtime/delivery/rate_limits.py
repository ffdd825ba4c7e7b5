"""Keeps a bot within its provider's rate limits, across restarts too."""

from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Traits
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction


class Pace(Record):
    """One bot's rate-limit state: any pause that the provider asked for, and each chat's usage."""

    kind = "pace"

    blocked_until: float = 0
    """The time until which the provider has asked the bot to send nothing."""
    edits_blocked_until: float = 0
    """The same for a pause that an edit or a reaction met, whose limits are often their own."""
    rested_at: dict[str, float] = {}
    """For each chat, when it may again be sent a whole burst of messages."""

    def free_at(self, place: Place, traits: Traits, *, leaving: int = 0) -> float:
        """Returns when a chat may next be sent a message, keeping `leaving` of its burst unused."""
        credit = max(traits.burst - 1 - leaving, 0) * _interval(place, traits)
        return max(self.blocked_until, self.rested_at.get(place.chat, 0) - credit)


def pace_of(tx: Transaction, bot: Bot) -> Pace:
    """Returns a bot's rate-limit state, which is empty if it has sent nothing."""
    return tx.get(Pace, bot.account) or Pace(key=bot.account)


def count_message(tx: Transaction, bot: Bot, place: Place, traits: Traits) -> None:
    """Counts one message or edit against a chat's rate limit."""
    pace = pace_of(tx, bot)
    pace.rested_at = {chat: at for chat, at in pace.rested_at.items() if at > tx.now}
    pace.rested_at[place.chat] = pace.rested_at.get(place.chat, tx.now) + _interval(place, traits)
    tx.put(pace)


def hold_back(tx: Transaction, bot: Bot, seconds: float, *, only_edits: bool = False) -> None:
    """Stops a bot from sending anything, or only edits and reactions, for this many seconds."""
    pace = pace_of(tx, bot)
    if only_edits:
        pace.edits_blocked_until = tx.now + seconds
    else:
        pace.blocked_until = tx.now + seconds
    tx.put(pace)


def _interval(place: Place, traits: Traits) -> float:
    """Returns the provider's steady gap between messages in this kind of chat, in seconds."""
    return traits.seconds_between_in_groups if place.is_group else traits.seconds_between

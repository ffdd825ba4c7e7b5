"""Stores what is known about each bot: its own ids, and the health of its listener."""

from typing import Literal

from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

Condition = Literal["listening", "retrying", "stopped"]


class Memory(Record):
    """The values saved for one bot, such as its own id.

    Its key is the bot's account, so a new credential starts afresh.
    """

    kind = "bot_memory"

    values: dict[str, str] = {}


class Health(Record):
    """The state that a bot's listener last reported. Its key is the bot's name."""

    kind = "bot_health"

    state: Condition
    detail: Prose


def saved_state(tx: Transaction, bot: Bot) -> dict[str, str]:
    """Returns the values that `remember` has saved for the bot."""
    memory = tx.get(Memory, bot.account)
    return memory.values if memory else {}


def remember(tx: Transaction, bot: Bot, **values: str) -> None:
    """Merges values into the bot's saved state, writing only if that changes it."""
    if (known := saved_state(tx, bot)) != known | values:
        tx.put(Memory(key=bot.account, values=known | values))

"""What is remembered about a bot: its own ids, and how its listener is faring."""

from typing import Literal

from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

Condition = Literal["listening", "retrying", "stopped"]


class Memory(Record):
    """Kept by account, so a new credential starts afresh."""

    kind = "bot_memory"

    values: dict[str, str] = {}


class Health(Record):
    kind = "bot_health"

    state: Condition
    detail: Prose


def saved_state(tx: Transaction, bot: Bot) -> dict[str, str]:
    memory = tx.get(Memory, bot.account)
    return memory.values if memory else {}


def remember(tx: Transaction, bot: Bot, **values: str) -> None:
    if (known := saved_state(tx, bot)) != known | values:
        tx.put(Memory(key=bot.account, values=known | values))

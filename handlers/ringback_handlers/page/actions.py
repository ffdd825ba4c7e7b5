"""Performs Ringback's actions for the page, with the trust of a paired chat and no more."""

from typing import Any

from ringback_handlers.page.request import Id, Operations, PageRequest
from ringback_runtime.access.origin import PAGE
from ringback_runtime.actions.action import Arguments
from ringback_runtime.chat.dedupe import mark_seen, was_seen
from ringback_runtime.chat.inbound import ONLY_DIGITS
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.digits import could_be_a_pin

# Others have a command in the chat, which decides what is asked first and what is said back.
_OFFERED = ("cancel_task", "send_followup", "set_plan_mode", "take_session")


# An action's name and arguments.
class _Order(Arguments):
    id: Id
    """The same on each attempt to send it."""
    action: str
    arguments: dict[str, Any]


def act(page: PageRequest) -> dict[str, Any]:
    """Performs an action once, however often it is asked for, and returns its result."""
    order = page.body(_Order)
    if order.action not in _OFFERED:
        raise RingbackError("the page has no such action")
    if could_be_a_pin(str(order.arguments.get("message"))):
        raise RingbackError(ONLY_DIGITS)

    def perform(tx: Transaction) -> dict[str, Any]:
        if was_seen(tx, bot := tx.settings.chats[PAGE.bot], order.id):
            return {"words": "", "data": {}}
        mark_seen(tx, bot, order.id)
        result = page.dialogue(tx).perform(order.action, **order.arguments)
        return {"words": tx.redact(result.words), "data": result.data}

    return page.transact(perform)


OPERATIONS: Operations = {"act": act}

"""Says who besides the owner may see a task: the group or API that started it, or nobody.

An agent can be asked for anything that it was told. So once the owner has given a task words of
their own anywhere else, it is private for good. A yes, a no or a tapped option adds no words.
"""

from ringback_runtime.access.origin import Origin, Place
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.utterances import FORGOTTEN, Utterance, conversation_of

CARRY_ON = "Carry on from where you stopped."
BRING_UP_TO_DATE = "Bring your work up to date."

_STOCK_WORDS = (CARRY_ON, BRING_UP_TO_DATE)  # Ringback's own, which a button or command sends.


class NowPrivate(RingbackError):
    """Raised when a group or the API asks about its own task, which has since become private."""


def audience_of(task: Task) -> Place | None:
    """Returns the group chat or the API, if one of them started the task."""
    origin = task.origin
    return origin.place if origin and (origin.place.is_group or origin.is_api) else None


def is_from_audience(task: Task, origin: Origin | None) -> bool:
    """Returns whether a message came from the group or API that started the task."""
    audience = audience_of(task)
    return bool(audience and origin and origin.place.chat_key == audience.chat_key)


def is_shared(tx: Transaction, task: Task) -> bool:
    """Returns whether a group or the API started the task, and may still see it.

    It reads the transcript too, which alone has the owner's answers to the agent's requests, and
    is all that there is to judge a task from format 1 by. One with no transcript left is private.
    """
    if task.is_private or task.origin is None or audience_of(task) is None:
        return False
    if task.is_private is None and task.description == FORGOTTEN:
        return False
    open_to_them = ("api" if task.origin.is_api else "group", "agent", "ringback")
    said = tx.skim(Utterance, conversation_of(task.id))
    return all(each.speaker in open_to_them or each.text in _STOCK_WORDS for each in said)


def adds_private_words(task: Task, origin: Origin | None, text: str) -> bool:
    """Returns whether a follow-up would tell the agent something that the task's audience lacks."""
    is_stock = text in _STOCK_WORDS and not (origin and (origin.files or origin.enclosures))
    return not (is_stock or is_from_audience(task, origin))

"""Puts a guess at what a message meant to its sender, and does nothing until they tap a button.

An offer is taken once, by the sender of the message, in the same chat. It keeps the message, so
that a wrong guess loses nothing: the last button sends it on to the agent.
"""

import json
import re
import secrets
from collections.abc import Sequence

from pydantic import BaseModel

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.channels.chat import Button, Incoming
from ringback_runtime.chat.batches.collect import add_to_batch
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.voice_notes.backlog import Waiting
from ringback_runtime.delivery import posts
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import capitalised, shortened

TO_THE_AGENT = "Send it to the agent"

_OPEN_SECONDS = 3600
_LONGEST_LABEL = 40


class Option(BaseModel):
    """An action that an offer's button performs."""

    action: str
    arguments: Prose
    """The action's arguments, as JSON."""
    words: Prose
    """All that it does, as an order, such as "undo task 3 in shop"."""


class Offer(Record):
    """A message whose meaning was guessed, and the actions that its sender may choose from."""

    kind = "offer"

    message: Waiting
    task: int | None
    """The task that the message replied to."""
    current_task: int | None
    """The chat's current task when the message was sent."""
    options: list[Option]
    post: str


def option_for(dialogue: Dialogue, name: str, arguments: object) -> Option:
    """Words an action for a button. It raises whatever refusal performing the action would."""
    from ringback_runtime.actions.table import action_for  # Late, as in `Dialogue.perform`.

    tx, caller = dialogue.tx, dialogue.caller
    action = action_for(tx, caller, name)
    words = action.words_to_confirm(tx, caller, arguments)
    if words is None:
        action.perform(tx.rehearsal(), caller, arguments)
        given = action.arguments.parse(arguments).model_dump(by_alias=True, exclude_defaults=True)
        details = ", ".join(f"{key.removesuffix('_id')}: {value}" for key, value in given.items())
        words = name.replace("_", " ") + (f" ({details})" if details else "")
    return Option(action=name, arguments=json.dumps(arguments), words=visible(words))


def ask(
    dialogue: Dialogue, incoming: Incoming, task: int | None, options: Sequence[Option]
) -> None:
    """Asks the sender whether their message meant one of these actions."""
    choices = ", or ".join(each.words for each in options)
    offer(dialogue, incoming, task, f"I have done nothing yet. Shall I {choices}?", options)


def offer(
    dialogue: Dialogue,
    incoming: Incoming,
    task: int | None,
    words: str,
    options: Sequence[Option] = (),
    about: int | None = None,
    labels: Sequence[str] = (),
) -> None:
    """Says `words`, with a button for each option and one that passes the message on.

    `task` is the task that the message replied to, and `about` the one that `words` are about.
    A button is labelled with its option's words, unless there are `labels`.
    """
    tx, code = dialogue.tx, secrets.token_hex(4)
    labels = [shortened(each, _LONGEST_LABEL) for each in labels or map(_label, options)]
    buttons = [
        Button(label=label, says=f"/choose {code} {number}")
        for number, label in enumerate([*labels, TO_THE_AGENT], start=1)
    ]
    shown = posts.post(tx, dialogue.place, words, buttons=buttons, is_open=True, task=about)
    tx.put(
        Offer(
            key=code,
            message=Waiting.of(dialogue.origin, incoming),
            task=task,
            current_task=dialogue.focus.task,
            options=list(options),
            post=shown.key,
        )
    )
    set_timer(tx, Due.OFFER, code, tx.now + _OPEN_SECONDS)


def choose(dialogue: Dialogue, code: str, number: int) -> None:
    """Does what the numbered button of an offer says, and withdraws the offer."""
    tx = dialogue.tx
    found = tx.get(Offer, code)
    if found is None or is_void(tx, found.message.origin.at):
        raise RingbackError("that is no longer on offer, so I did nothing; send your message again")
    origin = found.message.origin
    if origin.place.chat_key != dialogue.place.chat_key or origin.sender != dialogue.origin.sender:
        raise RingbackError("only whoever sent that message can choose, in the same chat")
    if number > len(found.options) + 1:
        raise RingbackError("that is not one of the choices")
    withdraw(tx, code)
    if number > len(found.options):
        has_moved_on = found.current_task != dialogue.focus.task
        task = found.task or (found.current_task if has_moved_on else None)
        add_to_batch(dialogue, found.message.incoming, task)
    else:
        _perform(dialogue, found.options[number - 1])


def withdraw(tx: Transaction, code: str) -> None:
    """Deletes an offer and takes its buttons away. A timer calls this after an hour."""
    if found := tx.get(Offer, code):
        posts.close(tx, found.post)
        tx.delete(Offer, code)
        clear_timer(tx, Due.OFFER, code)


def _label(option: Option) -> str:
    """Returns an option's words for a button, shortened so that they keep the task's number."""
    words = capitalised(option.words)
    found = re.match(r"(.*?) (task \d+)", words)
    if found is None or len(words) <= _LONGEST_LABEL:
        return words
    return f"{shortened(found[1], _LONGEST_LABEL - len(found[2]) - 1)} {found[2]}"


def _perform(dialogue: Dialogue, option: Option) -> None:
    """Performs an option's action if it still means what was shown, and says so."""
    arguments = json.loads(option.arguments)
    if option_for(dialogue, option.action, arguments).words != option.words:
        raise RingbackError("that is no longer what I offered, so I did nothing")
    result = dialogue.perform(option.action, **arguments)
    if result.words:  # Otherwise a job's result is the reply.
        dialogue.say(result.words, task=result.data.get("task_id"))

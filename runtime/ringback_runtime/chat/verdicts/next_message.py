"""Takes a chat's next message as a reply to a request, after Ringback has asked for one.

It asks for the reason for a denial, and for the answer to the next question of a set. A command
is still a command, and a message that names another task or project goes there.
"""

from collections.abc import Callable
from dataclasses import replace

from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.chat_posts import DONE, PICK
from ringback_runtime.approvals.questions import LONGEST_WORDS
from ringback_runtime.approvals.verdicts import release_denial
from ringback_runtime.channels.chat import Button, Incoming
from ringback_runtime.chat.batches.targets import route_of, target_of
from ringback_runtime.chat.dialogue import Dialogue, Expected
from ringback_runtime.chat.verdicts.parse import approval_with, is_pick, read_answer, take_digits
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.delivery.posts import Link
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import capitalised

_PATIENCE_SECONDS = 300
_DESK_SECONDS = 60


def expect(dialogue: Dialogue, code: str, message: str | None = None) -> None:
    """Has the chat's next message count as a reply to this request, for a few minutes."""
    until = dialogue.tx.now + _PATIENCE_SECONDS
    dialogue.focus.expected = Expected(code=code, message=message, until=until)
    dialogue.save()


def with_link(
    dialogue: Dialogue, incoming: Incoming, is_for_ringback: Callable[[Dialogue, Incoming], bool]
) -> tuple[Incoming, Link | None]:
    """Returns a message, made a reply if it is the one expected, and what it is a reply to."""
    tx, link, expected = dialogue.tx, dialogue.link(incoming.reply_to), dialogue.focus.expected
    text, answer = incoming.text, read_answer(incoming.text)
    if expected is None or is_pick(text) or (answer and approval_with(tx, answer.code)):
        return incoming, link
    _expect_nothing(dialogue)
    is_addressed = incoming.is_tap or incoming.reply_to not in (None, dialogue.place.thread)
    if is_addressed or incoming.at > expected.until or is_for_ringback(dialogue, incoming):
        return incoming, link
    approval = tx.require(Approval, expected.code)
    if approval.request.options:
        is_meant = _may_answer(dialogue, incoming, approval)
    else:  # A bare yes, a number or an authenticator's code is for some other request.
        is_meant = not (as_number(text) or take_digits(text)[1] or (answer and not answer.code))
    if not is_meant:
        return incoming, link
    about = Link(key="", task=approval.task, approval=approval.key)
    return replace(incoming, reply_to=expected.message or incoming.reply_to), about


def offer_reason(dialogue: Dialogue, approval: Approval, message: str | None) -> None:
    """Offers to pass on the reason for a denial. `message` is the request's own, if known.

    A task's agent has the denial at once. One at the desk can be told nothing later, so it waits.
    """
    where = f"your next message goes to {approval.asker}."
    if approval.desk:
        approval.held_until = dialogue.tx.now + _DESK_SECONDS
        dialogue.tx.put(approval)
        where = f"{where} It waits a minute for that."
    expect(dialogue, approval.key, message)
    dialogue.say(
        f"Denied. If you want to say why, {where}",
        buttons=[Button(label="No reason", says=f"{PICK} {approval.key} {DONE}")],
        task=approval.task,
        approval=approval.key,
    )


def decline_reason(dialogue: Dialogue, text: str) -> bool:
    """Handles a tap on "No reason", and returns False if the message is anything else."""
    code, rest = take_word(take_word(text)[1])
    approval = approval_with(dialogue.tx, code) if is_pick(text) else None
    if approval is None or approval.state != "denied" or take_word(rest) != (DONE, ""):
        return False
    if dialogue.focus.expected and dialogue.focus.expected.code == code:
        _expect_nothing(dialogue)
    release_denial(dialogue.tx, approval, "", dialogue.caller.name)
    dialogue.say(f"{capitalised(approval.asker)} carries on.", task=approval.task)
    return True


def pass_on_reason(dialogue: Dialogue, approval: Approval, reason: str) -> None:
    """Gives the agent the reason for a request that is already denied, or says that it is late."""
    if approval.desk and len(reason) > LONGEST_WORDS:
        raise RingbackError(f"that is over {LONGEST_WORDS:,} characters, so I did not pass it on")
    if dialogue.focus.expected:
        _expect_nothing(dialogue)
    if approval.task:
        result = dialogue.perform("send_followup", task_id=approval.task, message=reason)
        dialogue.say(result.words, task=approval.task)
    elif release_denial(dialogue.tx, approval, reason, dialogue.caller.name):
        dialogue.say(f"I've passed that to {approval.asker}, with your no.")
    else:
        dialogue.say(
            f"{approval.asker} has already had your no, and I can tell it nothing more. So I passed"
            " that to nobody. If it was for a task, send it again."
        )


def _may_answer(dialogue: Dialogue, incoming: Incoming, question: Approval) -> bool:
    """Returns whether a question is open in this chat, and the message names nowhere else."""
    if incoming.text.endswith(("?", "\uff1f")):
        return False
    here = target_of(dialogue, question.task)
    route = route_of(dialogue, incoming, here, to_tasks=True)
    is_open = question.state == "pending" and chat_posts.was_asked(
        dialogue.tx, question, dialogue.place
    )
    return is_open and not route.choices and route.target in (None, here)


def _expect_nothing(dialogue: Dialogue) -> None:
    dialogue.focus.expected = None
    dialogue.save()

"""Takes a chat's next message as a reply to a request, after Ringback has asked for one.

It asks for the reason for a denial, and for the answer to a question that the owner has begun on.
A command is still a command, though about that task, and a message that names another task or
project goes there.
"""

from collections.abc import Callable
from dataclasses import replace

from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.chat_posts import DONE, PICK
from ringback_runtime.approvals.questions import require_short
from ringback_runtime.approvals.verdicts import release_denial
from ringback_runtime.channels.chat import Button, Incoming
from ringback_runtime.chat.batches.collect import may_be_cut
from ringback_runtime.chat.batches.targets import route_of, target_of
from ringback_runtime.chat.dialogue import Dialogue, Expected
from ringback_runtime.chat.verdicts.parse import (
    approval_with,
    is_pick,
    is_still_a_command,
    read_answer,
    take_digits,
    yes_or_no,
)
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.delivery.posts import Link
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.wording import capitalised

_PATIENCE_SECONDS = 300
_DESK_SECONDS = 60


def expect(dialogue: Dialogue, code: str | None, message: str | None = None) -> None:
    """Has the chat's next message count as a reply to this request for a while, or to none."""
    if code or dialogue.focus.expected:
        until = dialogue.tx.now + _PATIENCE_SECONDS
        dialogue.focus.expected = (
            Expected(code=code, message=message, until=until) if code else None
        )
        dialogue.save()


def with_link(
    dialogue: Dialogue, incoming: Incoming, is_for_ringback: Callable[[Dialogue, Incoming], bool]
) -> tuple[Incoming, Link | None]:
    """Returns a message, made a reply if it is the one expected, and what it is a reply to."""
    tx, link, expected = dialogue.tx, dialogue.link(incoming.reply_to), dialogue.focus.expected
    text, answer = incoming.text, read_answer(incoming.text)
    if expected is None or is_pick(text) or (answer and approval_with(tx, answer.code)):
        return incoming, link
    expect(dialogue, None)
    is_addressed = incoming.is_tap or incoming.reply_to not in (None, dialogue.place.thread)
    approval = tx.require(Approval, expected.code)
    is_question = bool(approval.request.options)
    if is_addressed or incoming.at > expected.until or (is_question and approval.closed_at):
        return incoming, link
    if is_for_ringback(dialogue, incoming) and not is_awaited_reason(tx, approval, text):
        return incoming, Link(key="", task=approval.task) if approval.task else link
    if not (_may_answer(dialogue, incoming, approval) if is_question else _may_be_why(tx, text)):
        return incoming, link
    about = Link(key="", task=approval.task, approval=approval.key)
    if not is_question:
        about.choices = [_no_reason(approval).says] if dialogue.numbers_its_buttons else []
    return replace(incoming, reply_to=expected.message or incoming.reply_to), about


def is_awaited_reason(tx: Transaction, approval: Approval, text: str) -> bool:
    """Returns whether words such as "stop it" are for a desk's agent, which waits to hear why.

    As a command they would act on some task, which they name only if they give its number.
    """
    names_a_task = any(each.isdecimal() for each in text)
    is_explicit = names_a_task or is_still_a_command(text, is_an_option=True)
    return approval.held_until > tx.now and not is_explicit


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
        buttons=[_no_reason(approval)],
        task=approval.task,
        approval=approval.key,
    )


def answer_offer(dialogue: Dialogue, text: str, link: Link | None) -> bool:
    """Handles "No reason", or a yes or no to that offer. Returns False for any other message."""
    code, rest = take_word(take_word(text)[1])
    if is_pick(text):
        word = "no" if take_word(rest) == (DONE, "") else ""
    else:  # The request's own message has more buttons, and a reply to it is a late verdict.
        word = yes_or_no(text) if link and len(link.choices) < 2 else ""
        code = (link and link.approval) or ""
    approval = approval_with(dialogue.tx, code) if word else None
    if approval is None or approval.state != "denied" or approval.request.options:
        return False
    if word == "yes":
        expect(dialogue, code, chat_posts.message_in(dialogue.tx, approval, dialogue.place))
        dialogue.say("It stays denied. Send your reason now.", task=approval.task, approval=code)
        return True
    if dialogue.focus.expected and dialogue.focus.expected.code == code:
        expect(dialogue, None)
    release_denial(dialogue.tx, approval, "", dialogue.caller.name)
    dialogue.say(f"{capitalised(approval.asker)} has your no, with no reason.", task=approval.task)
    return True


def pass_on_reason(dialogue: Dialogue, approval: Approval, reason: str) -> None:
    """Gives the agent the reason for a request that is already denied, or says that it is late."""
    if approval.desk:
        require_short(reason)
    expect(dialogue, None)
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
    """Returns whether this chat was asked, and the message is whole and names nowhere else."""
    is_doubtful = incoming.text.endswith(("?", "\uff1f")) or may_be_cut(dialogue, incoming.text)
    if is_doubtful and question.task:  # It is then a follow-up, which a tap makes the answer.
        return False
    here = target_of(dialogue, question.task)
    route = route_of(dialogue, incoming, here, to_tasks=True)
    was_asked = chat_posts.was_asked(dialogue.tx, question, dialogue.place)
    return was_asked and not route.choices and route.target in (None, here)


def _may_be_why(tx: Transaction, text: str) -> bool:
    """Returns False for a bare yes, no, number or authenticator's code while a request waits."""
    answer = read_answer(text)
    is_terse = as_number(text) or take_digits(text)[1] or (answer and not answer.code)
    return not (is_terse and next(tx.scan(Approval, "pending"), None))


def _no_reason(approval: Approval) -> Button:
    return Button(label="No reason", says=f"{PICK} {approval.key} {DONE}")

"""Takes a chat's next message as a reply to a request, after Ringback has asked for one.

It asks for the reason for a denial, and for the answer to a question that the owner has begun on.
In a thread, any message replies to the question that waits there. A command is still a command,
though about that task, and a message that is addressed to another task or project goes there.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.chat_posts import DONE, PICK
from ringback_runtime.approvals.questions import is_name, require_short
from ringback_runtime.approvals.verdicts import release_denial
from ringback_runtime.channels.chat import Button, Incoming
from ringback_runtime.chat.batches.batch import Target
from ringback_runtime.chat.batches.collect import add_to_batch, may_be_cut, open_batch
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
_LONGEST_NAME = 200
_A_STATEMENT = re.compile(
    r"(?i)\W*(?:\w*(?:[^\Ws]s|[^\We]ed|n't)|already|just|still|never|only|will|would|should|can"
    r"|did|had|i|we|you|they|it|that|this|there|the)\b"
)


def expect(
    dialogue: Dialogue, code: str | None, message: str | None = None, *, offer: str = ""
) -> None:
    """Has the chat's next message count as a reply to this request for a while, or to none."""
    if code or dialogue.focus.expected:
        until = dialogue.tx.now + _PATIENCE_SECONDS
        dialogue.focus.expected = (
            Expected(code=code, message=message, until=until, offer=offer) if code else None
        )
        dialogue.save()


def with_link(
    dialogue: Dialogue, incoming: Incoming, is_for_ringback: Callable[[Dialogue, Incoming], bool]
) -> tuple[Incoming, Link | None]:
    """Returns a message, made a reply if it is the one expected, and what it is a reply to."""
    tx, link = dialogue.tx, dialogue.link(incoming.reply_to)
    text, answer = incoming.text, read_answer(incoming.text)
    if is_pick(text) or (answer and approval_with(tx, answer.code)):
        return incoming, link
    if (expected := _take_expected(dialogue, incoming, link)) is None:
        return incoming, link
    approval = tx.require(Approval, expected.code)
    about = Link(key="", task=approval.task, approval=approval.key)
    if expected.offer:
        about.choices = [expected.offer]
        return incoming, about
    is_question = bool(approval.request.options)
    is_an_option = is_name(approval.request, text) and not is_still_a_command(
        text, is_an_option=True
    )
    is_awaited = is_an_option or is_awaited_reason(tx, approval, text)
    if not is_awaited and is_for_ringback(dialogue, incoming):
        return incoming, Link(key="", task=approval.task) if approval.task else link
    if is_question and not (is_an_option or _may_answer(dialogue, incoming, approval)):
        return incoming, link
    if not is_question:
        if not _may_be_why(tx, text):
            return incoming, link
        about.choices = [_no_reason(approval).says] if dialogue.numbers_its_buttons else []
    return replace(incoming, reply_to=expected.message or incoming.reply_to), about


def ask_whose_reason(dialogue: Dialogue, incoming: Incoming, link: Link | None) -> bool:
    """Asks where the message after a Deny goes, if it speaks of another place, and says whether.

    "Task 2 already pushed that" is a reason, but "task 2 use tabs" is for task 2.
    """
    has_note = any(each.voice for each in incoming.attachments)
    if link is None or link.key or has_note or not (link.task and link.approval):
        return False
    here = target_of(dialogue, link.task)
    route = route_of(dialogue, incoming, here, to_tasks=True)
    is_an_order = route.is_leading and not _A_STATEMENT.match(route.rest)
    is_denial = not dialogue.tx.require(Approval, link.approval).request.options
    if route.target is None or route.target == here or is_an_order or not is_denial:
        return False
    add_to_batch(dialogue, incoming, link.task, reads="nothing")
    if (batch := open_batch(dialogue)) and not batch.is_refused:
        batch.aim_at(Target())
        batch.choices = [here, route.target]
        dialogue.tx.put(batch)
    return True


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


def _take_expected(dialogue: Dialogue, incoming: Incoming, link: Link | None) -> Expected | None:
    """Returns the request that a message replies to without saying so, and ends the wait for it."""
    tx, expected = dialogue.tx, dialogue.focus.expected
    expect(dialogue, None)
    if incoming.is_tap or incoming.reply_to not in (None, dialogue.place.thread):
        return None
    if expected and incoming.at <= expected.until:
        approval = tx.require(Approval, expected.code)
        if expected.offer:  # With another request waiting, a yes may be meant for that.
            waiting = [each.key for each in islice(tx.scan(Approval, "pending"), 2)]
            if yes_or_no(incoming.text) and waiting == [approval.key]:
                return expected
        elif not (approval.request.options and approval.closed_at):
            return expected
    return _asked_in_thread(dialogue, incoming, link) if incoming.reply_to else None


def _asked_in_thread(dialogue: Dialogue, incoming: Incoming, head: Link | None) -> Expected | None:
    """Returns the one question that waits in this thread, where no message can be replied to."""
    tx, codes = dialogue.tx, []
    for each in tx.scan(Approval, "pending"):
        if head and head.approval == each.key:
            return None
        if each.request.options and chat_posts.place_of(tx, each, dialogue.place) == dialogue.place:
            shown = dialogue.link(chat_posts.message_in(tx, each, dialogue.place))
            codes += [each.key] if shown and shown.made_at <= incoming.at else []
    return Expected(code=codes[0], until=incoming.at) if len(codes) == 1 else None


def _may_answer(dialogue: Dialogue, incoming: Incoming, question: Approval) -> bool:
    """Returns whether this chat was asked, and the message is whole and names nowhere else."""
    is_doubtful = incoming.text.endswith(("?", "\uff1f")) or may_be_cut(dialogue, incoming.text)
    if is_doubtful and question.task:  # It is then a follow-up, which a tap makes the answer.
        return False
    others = (each for each in dialogue.tx.scan(Approval, "pending") if each.key != question.key)
    is_short = not as_number(incoming.text) and len(incoming.text) <= _LONGEST_NAME
    if is_short and any(is_name(each.request, incoming.text) for each in others):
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

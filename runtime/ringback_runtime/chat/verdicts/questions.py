"""Takes the answer to an agent's question from a chat: a tap, a reply, or a message with its code.

A message that only may be an answer is never taken for one. The owner is offered a button instead.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import chat_posts, questions, wording
from ringback_runtime.approvals.approval import Approval, latest, next_in_set
from ringback_runtime.approvals.chat_posts import DONE, NONE, PICK
from ringback_runtime.approvals.questions import Reply, option_named, read_reply
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict, tick
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat.batches.collect import may_be_cut
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.verdicts import next_message
from ringback_runtime.chat.verdicts.parse import (
    WORDS,
    approval_with,
    is_pick,
    is_still_a_command,
    yes_or_no,
)
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.delivery.posts import Link
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task

_SAID, _AGAIN = "said", "again"
_PICKED = re.compile(rf"(?:{_SAID} |[+-])?[0-9]{{1,6}}|[0-9]{{1,2}}(?:,[0-9]{{1,2}})+")
_MOST_OFFERED = 3
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Attempt:
    """An answer to a question, as it was given."""

    approval: Approval
    word: str
    """Yes, no or `pick`, which came before the code. It is "" for a reply."""
    rest: str

    @property
    def is_whole(self) -> bool:
        """Whether it answers the question, and does not just pick or drop one option."""
        return not (self.word == PICK and self.rest.startswith(("+", "-")))


def attempt_in(tx: Transaction, text: str) -> Attempt | None:
    """Returns the answer in a message that gives a question's code, or None if it gives none."""
    word, after = take_word(text)
    code, rest = take_word(after)
    approval = approval_with(tx, code) if word == PICK or word in WORDS else None
    if approval is None or not approval.request.options:
        return None
    return Attempt(approval, WORDS.get(word, word), rest.strip())


def attempt_by_reply(dialogue: Dialogue, text: str, link: Link | None) -> Attempt | None:
    """Returns the answer in a reply to an open question, or None for any other message."""
    approval = dialogue.tx.require(Approval, link.approval) if link and link.approval else None
    if not (link and approval and approval.request.options and text):
        return None
    if approval.state == "pending" and (pick := _reply_to_offer(dialogue, text, link)):
        return attempt_in(dialogue.tx, pick)
    is_name = questions.is_name(approval.request, text)
    has_menu = dialogue.numbers_its_buttons and len(link.choices) > 1
    if has_menu and is_name and approval.request.takes_several and as_number(text):
        index = option_named(approval.request, text) or 0  # It is a tap, and so not the last.
        return Attempt(approval, PICK, f"{'-' if index in approval.ticked else '+'}{index + 1}")
    number = None if is_name else as_number(text)
    if number and number <= len(link.choices) and dialogue.numbers_its_buttons:
        return attempt_in(dialogue.tx, link.choices[number - 1])
    is_terse = is_name or number or text.casefold().rstrip(".!") in WORDS
    if approval.state != "pending" and approval.task and not is_terse:
        return None  # It is a follow-up.
    has_no_others = yes_or_no(text) == "no" and not link.choices
    if approval.ticked and not is_name and (has_no_others or take_word(text) == (DONE, "")):
        return Attempt(approval, PICK, DONE)
    if is_still_a_command(text, is_an_option=is_name):
        return None
    return Attempt(approval, "", text)


def answer(dialogue: Dialogue, attempt: Attempt, *, tapped: str | None) -> None:
    """Settles an open question or ticks one of its options, and says what was understood."""
    tx, approval, place = dialogue.tx, attempt.approval, dialogue.place
    is_tap = tapped is not None and tapped == chat_posts.message_in(tx, approval, place)
    reply = reply_in(tx, attempt)
    if (attempt.word, attempt.rest) == (PICK, _AGAIN):
        dialogue.say("Then it is still waiting.")
        chat_posts.show(tx, approval, place)
    elif reply is None or (reply.chosen and not chat_posts.was_asked(tx, approval, place)):
        dialogue.say(wording.NOT_AN_ANSWER)
        chat_posts.show(tx, approval, place)
    elif not attempt.is_whole:
        tick(tx, approval, reply.chosen[0], is_on=attempt.rest.startswith("+"))
        next_message.expect(dialogue, approval.key)
        if not is_tap:
            so_far = questions.names_of(approval.request, approval.ticked) or "nothing"
            words = f'So far: {so_far}. Reply with any others, or with "{DONE}".'
            dialogue.say(words, task=approval.task, approval=approval.key)
    else:
        if reply:  # What was ticked is still part of the answer.
            chosen = tuple(sorted({*approval.ticked, *reply.chosen}))
            reply = Reply(chosen=chosen, words=reply.words)
        _settle(dialogue, approval, reply, is_tap=is_tap)


def reply_in(tx: Transaction, attempt: Attempt) -> Reply | None:
    """Returns what an attempt means, or None if it is none of the question's answers."""
    question, word, rest = attempt.approval.request, attempt.word, attempt.rest
    if word == PICK:
        return _picked(tx, attempt.approval, rest.casefold())
    if word == "no" and 0 < len(rest) <= questions.LONGEST_WORDS:
        return Reply(words=rest)
    reply = read_reply(question, rest or word)
    return None if word in ("yes", "confirm") and not reply.chosen else reply


def ask_if_meant(dialogue: Dialogue, text: str) -> bool:
    """Offers buttons for a message that is only an open question's option. Says whether it did."""
    asked = (each for each in dialogue.tx.scan(Approval, "pending") if each.request.options)
    has_asked = False
    for approval in islice(asked, _MOST_OFFERED) if len(text) <= _LONGEST_NAME else ():
        with suppress(RingbackError):
            chosen = read_reply(approval.request, text).chosen
            if chosen and chat_posts.was_asked(dialogue.tx, approval, dialogue.place):
                _offer_options(dialogue, approval, chosen)
                has_asked = True
    return has_asked


def remind(dialogue: Dialogue, task: Task, words: str) -> bool:
    """Says `words` and that a task is still waiting, if it is. Returns whether it said so.

    The follow-up that it has just been sent may well answer its question, so a button offers that.
    """
    approval = latest(dialogue.tx, task.approval) if task.approval else None
    if approval is None or approval.state != "pending" or dialogue.place.is_group:
        return False
    code = approval.key
    if not approval.request.options:
        how = wording.how_to_answer(approval, dialogue.place)
        dialogue.say(f"{words} It is still waiting: {how}", task=task.id)
        return True
    use = Button(label="That is my answer", says=f"{PICK} {code} {_SAID} {len(task.followups)}")
    next_message.expect(dialogue, code, offer=use.says)
    dialogue.say(f"{words} Is it the answer?", buttons=[use], task=task.id, approval=code)
    return True


def _settle(dialogue: Dialogue, approval: Approval, reply: Reply, *, is_tap: bool) -> None:
    """Gives the answer as a verdict. After a tap, the question's own message says it back."""
    tx, place = dialogue.tx, dialogue.place
    verdict = Verdict.answering(approval, reply, Trust.PAIRED, place=place, by=dialogue.caller.name)
    if not is_tap:  # First, to come before the next question. An error takes it back.
        dialogue.say(wording.answer_taken(approval, reply), task=approval.task)
    effect = give_verdict(tx, verdict)
    if effect is Effect.DISABLED:
        raise RingbackError(f"{wording.SWITCHED_OFF} {approval.key}")
    if effect is not Effect.SETTLED:
        raise RingbackError("that question can no longer be answered")
    # The rest of a paste that their app has split must not answer the next question.
    following = None if may_be_cut(dialogue, reply.words) else next_in_set(tx, approval)
    next_message.expect(dialogue, following.key if following else None)


def _picked(tx: Transaction, approval: Approval, what: str) -> Reply | None:
    """Returns what one of a question's buttons means, or None if no button says that."""
    question = approval.request
    if what == NONE:
        return Reply()
    if what == DONE and question.takes_several:
        if not approval.ticked:
            raise RingbackError("nothing is picked yet, so the question is still waiting")
        return Reply(chosen=approval.ticked)
    if not _PICKED.fullmatch(what):
        return None
    indexes = sorted({int(each) - 1 for each in re.findall("[0-9]+", what)})
    if what.startswith(_SAID):
        followups = tx.require(Task, str(approval.task)).followups if approval.task else []
        is_known = 0 <= indexes[0] < len(followups)
        return read_reply(question, followups[indexes[0]].text) if is_known else None
    are_its_own = indexes[0] >= 0 and indexes[-1] < len(question.options)
    is_valid = are_its_own and (question.takes_several or what.isdecimal())
    return Reply(chosen=tuple(indexes)) if is_valid else None


def _reply_to_offer(dialogue: Dialogue, text: str, link: Link) -> str | None:
    """Returns what a yes or no means in reply to "Is it ...?", in a button's words.

    It answers Ringback, and so is never the agent's option of that name.
    """
    if not (len(link.choices) == 1 and is_pick(link.choices[0])):
        return None
    word = "yes" if dialogue.numbers_its_buttons and as_number(text) == 1 else yes_or_no(text)
    return {"yes": link.choices[0], "no": f"{PICK} {link.approval} {_AGAIN}"}.get(word)


def _offer_options(dialogue: Dialogue, approval: Approval, chosen: tuple[int, ...]) -> None:
    """Asks whether these options are the answer to a question, with a button that says so."""
    names, code = questions.names_of(approval.request, chosen), approval.key
    picks = f"{PICK} {code} {','.join(str(index + 1) for index in chosen)}"
    next_message.expect(dialogue, code, offer=picks)
    dialogue.say(
        f"{wording.who(approval)} is waiting for an answer. Is it {names}?",
        buttons=[Button(label="That is my answer", says=picks)],
        footer=["If not, reply to this message with your answer."],
        task=approval.task,
        approval=code,
    )

"""Handles every incoming chat event, and acts on none until its sender has been admitted.

An event's id and its whole effect are one commit, made before the provider is acknowledged. A
provider's signature vouches for the sender of an event, and not for what the event holds.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.origin import PAGE, Enclosure, Origin
from ringback_runtime.access.senders import access_of, caller_for, note_address, offer_code
from ringback_runtime.channels.chat import LONGEST_ID, Incoming
from ringback_runtime.chat import pairing, plain_words
from ringback_runtime.chat.batches.collect import add_to_batch, answers_where
from ringback_runtime.chat.commands.table import (
    is_command,
    is_lockdown,
    redirects,
    run_command,
    skips_backlog,
)
from ringback_runtime.chat.dedupe import REDELIVERY_SECONDS, mark_seen, note_wording, was_seen
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.phrases import read_courtesy
from ringback_runtime.chat.readings import queue as readings
from ringback_runtime.chat.styled_commands import without_needless_styles
from ringback_runtime.chat.verdicts import next_message
from ringback_runtime.chat.verdicts.apply import (
    answers_a_request,
    apply_verdict,
    can_be_a_verdict,
    how_to_answer_questions,
    pressed_by_number,
)
from ringback_runtime.chat.verdicts.parse import is_pick, read_answer
from ringback_runtime.chat.verdicts.second_factor import Factors, spend_codes_in
from ringback_runtime.chat.voice_notes import backlog
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import mark_answered
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.digits import could_be_a_pin
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.wording import as_sentence, shortened

log = logging.getLogger(__name__)

_OLDEST_OBEYED_SECONDS = 6 * 3600

_FURTHEST_AHEAD_SECONDS = 24 * 3600

ONLY_DIGITS = (
    "That was only digits, like a PIN, so I did not keep it or pass it on."
    " I take a PIN only on a call. If it was meant for the agent, add a word and send it again."
)


def receive(context: Context, bot: Bot, incoming: Incoming) -> bool:
    """Handles one chat message or tap, and returns whether its sender was admitted.

    If this raises, the caller must not acknowledge the event to the provider.
    """
    if not _has_valid_ids(incoming):
        log.warning("%s: an event was dropped, since its ids are not ones that it gives", bot.name)
        return False
    incoming = _storable(incoming, context.clock.time())

    def commit(act: Callable[[Dialogue], None]) -> bool:
        def decide(tx: Transaction) -> bool:
            if is_admitted := _through_gate(tx, bot, incoming, act):
                spend_codes_in(tx, incoming.text)
            return is_admitted

        return context.transact(decide)

    return attempt_or_tell_sender(
        bot.name,
        lambda: commit(lambda dialogue: _handle_message(dialogue, incoming, Factors.of(context))),
        lambda problem: commit(lambda dialogue: dialogue.say(problem)),
    )


def attempt_or_tell_sender(
    bot: str, attempt: Callable[[], bool], tell: Callable[[str], bool]
) -> bool:
    """Returns the result of `attempt`, or if that fails, of calling `tell` with an explanation.

    `Unavailable` is raised as it is, so that the work is tried again later.
    """
    try:
        return attempt()
    except RingbackError as error:
        problem = as_sentence(error)
    except Unavailable:
        raise
    except Exception:  # Otherwise it would be retried, and hold up the chat.
        log.exception("%s: a message could not be handled", bot)
        problem = "I hit an error of my own, which is in my log, and did nothing with that."
    return tell(problem)


def refuse_if_late(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is too old to act on, and if so asks for it to be sent again."""
    if is_late := incoming.at < dialogue.tx.now - _OLDEST_OBEYED_SECONDS:
        unnamed = "a voice note" if _has_note(incoming) else "a message"
        quotable = "" if could_be_a_pin(incoming.text) else dialogue.tx.redact(incoming.text)
        words = shortened(quotable, 100) or unnamed
        dialogue.say(f"This reached me hours late, so I did nothing. Send it again: {words}")
    return is_late


def act_on_words(dialogue: Dialogue, incoming: Incoming, task: int | None) -> None:
    """Takes a typed or transcribed message as a command, as courtesy, or as words for an agent.

    `task` is the task that it replies to. If it may be about the tasks, a model reads it first.
    """
    if plain_words.obey_phrase(dialogue, incoming, task):
        return
    if redirects(incoming):
        readings.release(dialogue)
    if run_command(dialogue, incoming, task) or incoming.is_tap:
        return
    if plain_words.answer_courtesy(dialogue, incoming, task):
        return
    is_alone = plain_words.is_alone(dialogue, incoming)
    is_whole = is_alone and not plain_words.continues_another(dialogue)
    if not (is_whole and readings.hold_for_model(dialogue, incoming)):
        readings.release(dialogue)
        dialogue.mention(None)
        add_to_batch(dialogue, incoming, task)


def _through_gate(
    tx: Transaction, bot: Bot, incoming: Incoming, act: Callable[[Dialogue], None]
) -> bool:
    """Checks the sender's access, calls `act` for a new message, and returns whether admitted.

    An unknown sender may be sent a pairing code instead.
    """
    origin = Origin(place=incoming.place, sender=incoming.sender, at=incoming.at)
    caller = caller_for(tx, origin)
    if was_seen(tx, bot, incoming.id):
        return caller is not None
    if note_address(tx, origin):
        pairing.show_pending_approvals(tx, origin.place)
    if caller is None:
        name = tx.redact(incoming.sender_name)
        if not incoming.is_edit and (code := offer_code(tx, origin, name)):
            mark_seen(tx, bot, incoming.id)
            pairing.send_code(tx, origin.place, code)
        return False
    dialogue = Dialogue(tx, caller, origin)
    if _is_for_us(dialogue, incoming):
        mark_seen(tx, bot, incoming.id)
        is_reworded = note_wording(tx, bot, incoming)
        if not incoming.is_edit:
            act(dialogue)
            if incoming.receipt:
                dialogue.say(receipt=incoming.receipt, reaction=dialogue.reaction)
        elif is_reworded:
            dialogue.say("I did not take that edit. Send it as a new message.")
    return True


def _is_for_us(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is meant for the bot. In some groups, that takes a mention."""
    group = access_of(dialogue.tx, dialogue.place.bot).groups.get(dialogue.place.chat)
    if incoming.is_addressed or not (group and group.needs_mention):
        return True
    if incoming.is_edit and dialogue.link(incoming.message):
        return True
    # Only the first part of a long paste has the mention.
    return backlog.is_mid_burst(dialogue) or dialogue.link(incoming.reply_to) is not None


def _handle_message(dialogue: Dialogue, incoming: Incoming, factors: Factors) -> None:
    """Treats an admitted message as a verdict, a voice note, a command or text for an agent."""
    incoming = without_needless_styles(dialogue, incoming)
    if refuse_if_late(dialogue, incoming):
        return
    button = dialogue.link(incoming.message) if incoming.is_tap else None
    if button and is_void(dialogue.tx, button.made_at):  # A tap has no time of its own.
        dialogue.say("That button is from before a lockdown, so I did nothing.")
        return
    # A message whose sending was in doubt has no link. A lockdown withdraws requests by itself.
    is_verdict = read_answer(incoming.text) or is_pick(incoming.text)
    # It also signs every browser out, so the page's own buttons are never from before one.
    is_undated = incoming.is_tap and not (button or is_verdict or incoming.place == PAGE)
    if is_undated and is_void(dialogue.tx, dialogue.tx.now - REDELIVERY_SECONDS):
        dialogue.say(f"That button may be from before a lockdown. Send this: {incoming.text}")
        return
    incoming, link = next_message.with_link(dialogue, incoming, _is_for_ringback)
    if next_message.ask_whose_reason(dialogue, incoming, link):
        return
    text = pressed_by_number(dialogue, incoming.text, link)
    if can_be_a_verdict(dialogue, incoming, link):
        if could_be_a_pin(text) and not answers_a_request(dialogue, text, link, factors):
            if not answers_where(dialogue, replace(incoming, text=text)):
                dialogue.say(ONLY_DIGITS, how_to_answer_questions(dialogue))
            return
        tapped = incoming.message if incoming.is_tap else None
        if apply_verdict(dialogue, text, link, tapped=tapped, factors=factors):
            return
    incoming = replace(incoming, text=text)
    if not link and dialogue.is_too_old(incoming.reply_to) and not is_lockdown(incoming):
        dialogue.say(
            "That message is too old for me to know which task it was about, so I did nothing."
            " Send yours again, not as a reply, and give the task's number."
        )
        return
    task = link.task if link else None
    if task and not dialogue.place.is_group:  # Answering a result shows that it needs no call.
        mark_answered(dialogue.tx, dialogue.tx.require(Task, str(task)).result_notice)
    is_behind = backlog.backlog_of(dialogue.tx, dialogue.origin) is not None
    must_wait = is_behind and not (
        skips_backlog(incoming) or plain_words.skips_backlog(dialogue, incoming)
    )
    if _has_note(incoming) or must_wait:
        backlog.join(dialogue, incoming)
    elif not answers_where(dialogue, incoming):
        act_on_words(dialogue, incoming, task)


def _is_for_ringback(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is a command, in any words, or only thanks."""
    is_thanks = read_courtesy(incoming.text) not in (None, "assent")
    return is_thanks or is_command(incoming) or bool(plain_words.phrase_in(dialogue, incoming))


def _has_note(incoming: Incoming) -> bool:
    """Returns whether the message has a voice note attached."""
    return any(each.voice for each in incoming.attachments)


def _has_valid_ids(incoming: Incoming) -> bool:
    """Returns whether the message's ids are short ASCII, as they must be to form store keys."""
    place = incoming.place
    ids = (incoming.id, incoming.sender, incoming.message, incoming.reply_to, incoming.receipt)
    given = filter(None, (*ids, place.chat, place.thread))
    return all(each.isascii() and len(each) <= LONGEST_ID for each in given)


def _storable(incoming: Incoming, now: float) -> Incoming:
    """Returns the message with text that UTF-8 can encode, and a time within a sane range."""
    return replace(
        incoming,
        at=max(0, min(incoming.at, now + _FURTHEST_AHEAD_SECONDS)),
        sender_name=encodable(incoming.sender_name),
        text=encodable(incoming.text),
        enclosures=[Enclosure(kind=e.kind, text=encodable(e.text)) for e in incoming.enclosures],
        attachments=[each.storable for each in incoming.attachments],
        replied_files=[each.storable for each in incoming.replied_files],
    )

"""Transcribes queued voice notes, shows each transcript to its sender, and acts on the message.

A transcribed message is treated like a typed one, except that speech can never allow a request.
"""

import logging
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial

from ringback_runtime.access.origin import PAGE, Enclosure
from ringback_runtime.access.senders import caller_for
from ringback_runtime.channels.chat import Attachment
from ringback_runtime.channels.http import ServiceFailure, too_large
from ringback_runtime.channels.providers import client_for
from ringback_runtime.channels.voice import BadNote, Speech, require_short_enough
from ringback_runtime.chat import aims
from ringback_runtime.chat.batches.collect import add_to_batch, answers_where, open_batch
from ringback_runtime.chat.batches.downloads import handles_bot, seconds_until_retry
from ringback_runtime.chat.commands.table import is_command
from ringback_runtime.chat.dedupe import Outcome, mark_seen
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.inbound import (
    ONLY_DIGITS,
    act_on_words,
    attempt_or_tell_sender,
    refuse_if_late,
)
from ringback_runtime.chat.plain_words import phrase_in
from ringback_runtime.chat.verdicts.apply import decline_spoken
from ringback_runtime.chat.verdicts.second_factor import Factors, spend_codes_in
from ringback_runtime.chat.voice_notes.backlog import Backlog, Waiting, remove_first
from ringback_runtime.chat.words import as_number, is_marked
from ringback_runtime.context import Context
from ringback_runtime.delivery.posts import Link, Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.page import uploads
from ringback_runtime.store.files import LARGEST_FILE
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import online
from ringback_runtime.tasks.vocabulary import expected_words
from ringback_runtime.text.digits import could_be_a_pin, find_halting_runs, find_runs
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import as_sentence

log = logging.getLogger(__name__)

# A lone word gives the recogniser nothing else to go on.
_SAID_ALONE = ("stop", "status", "new", "tasks", "lockdown")

_TAKEN_WITHIN_SECONDS = 20

_Step = Callable[[Dialogue, Backlog], None]

_OPENING = re.compile(r"(?P<words>(?:\w+,? )?[^.,:!?]*)(?P<full_stop>\. )?")


def hear_due(context: Context, speech: Speech, bots: Container[str] | None = None) -> float | None:
    """Works through each backlog that is due, and returns when the next is due.

    `bots` limits it to those bots' backlogs, of which the page counts as one.
    """

    def is_ours(backlog: Backlog) -> bool:
        place = backlog.messages[0].origin.place
        if place == PAGE and bots is not None:
            return place.bot in bots and not _is_left_to_another(context, speech, backlog)
        return handles_bot(bots, place.bot, context.settings)

    while backlog := next(filter(is_ours, context.read().scan(Backlog, "all")), None):
        if backlog.due_at > context.clock.time():
            return backlog.due_at
        _NextMessage(context, backlog.key, backlog.messages[0]).advance(speech)
        uploads.forget_uploads(context)
    return None


def _is_left_to_another(context: Context, speech: Speech, backlog: Backlog) -> bool:
    """Returns whether this machine cannot hear a note from the page, and another may.

    Every machine is offered such a note, and one without speech would be the first to answer.
    """
    view, first = context.read(), backlog.messages[0]
    may_be_taken = first.is_being_heard or view.now < backlog.due_at + _TAKEN_WITHIN_SECONDS
    if not (first.next_note and may_be_taken and len(online(view)) > 1):
        return False
    try:
        speech.require_hearing()
    except RingbackError:
        return True
    return False


@dataclass(frozen=True)
class _NextMessage:
    """The first message in a backlog, with the steps that transcribe it and act on it."""

    context: Context
    key: str
    first: Waiting

    def advance(self, speech: Speech) -> None:
        """Transcribes the message's next voice note or, if none is left, acts on the message."""
        step: _Step = partial(_act, factors=Factors.of(self.context))
        if note := self.first.next_note:
            # This also checks the sender's access before the slow transcription.
            if not self._commit(_mark_as_being_heard):
                return
            step = partial(_record, note=note, outcome=self._hear(speech, note))
        attempt_or_tell_sender(
            self.first.origin.place.bot,
            partial(self._commit, step),
            lambda problem: self._commit(partial(_refuse, problem=problem)),
        )

    def _commit(self, step: _Step) -> bool:
        """Runs a step in a transaction, and returns False if the message is gone or was dropped.

        The sender's access is checked again each time, since transcription is slow.
        """

        def decide(tx: Transaction) -> bool:
            backlog = tx.get(Backlog, self.key)
            if backlog is None or backlog.messages[0].id != self.first.id:
                return False
            origin = backlog.messages[0].origin
            caller = caller_for(tx, origin) if origin.place.bot in tx.settings.chats else None
            dialogue = Dialogue(tx, caller, origin) if caller else None
            if not dialogue or refuse_if_late(dialogue, backlog.messages[0].incoming):
                remove_first(tx, backlog)
                return False
            step(dialogue, backlog)
            return True

        return self.context.transact(decide)

    def _hear(self, speech: Speech, note: Attachment) -> str | RingbackError:
        """Downloads and transcribes a voice note, and returns its text or the error to report."""
        place = self.first.origin.place
        try:
            require_short_enough(note.seconds or 0)
            if (note.size or 0) > LARGEST_FILE:
                raise too_large()
            speech.require_hearing()
            if place == PAGE:
                audio = uploads.read_note(self.context, note)
            else:
                audio = client_for(self.context.settings, place.bot).download(note)
            expected = expected_words(self.context.read(), with_projects=not place.is_group)
            hints = [*_SAID_ALONE, *expected]
            return speech.transcribe(audio, note.seconds, hints) or BadNote(
                "I heard no words in it"
            )
        except (BadNote, ServiceFailure) as error:
            return error
        except Unavailable:
            raise
        except RingbackError as error:
            log.warning("%s: a voice note could not be heard: %s", place.bot, error)
            # The cause may name the owner's folders.
            return RingbackError("I cannot hear just now; see my log") if place.is_group else error
        except Exception:
            log.exception("%s: a voice note could not be heard", place.bot)
            return RingbackError("I hit an error of my own, which is in my log")


def _mark_as_being_heard(dialogue: Dialogue, backlog: Backlog) -> None:
    if dialogue.place == PAGE:
        backlog.messages[0].is_being_heard = True
        dialogue.tx.put(backlog)


def _record(
    dialogue: Dialogue, backlog: Backlog, note: Attachment, outcome: str | RingbackError
) -> None:
    """Updates the backlog after a transcription: adds the text, schedules a retry, or gives up."""
    tx, waiting = dialogue.tx, backlog.messages[0]
    if note != waiting.next_note:
        return
    tx.put(backlog)
    if isinstance(outcome, str):
        _take_words(dialogue, waiting, note, outcome)
    elif isinstance(outcome, ServiceFailure) and (
        wait := seconds_until_retry(outcome, waiting.fetch_failures)
    ):
        backlog.due_at, waiting.fetch_failures = tx.now + wait, waiting.fetch_failures + 1
        return
    else:
        _lose_note(dialogue, waiting, as_sentence(f"I left out that voice note, because {outcome}"))
    waiting.attachments.remove(note)
    uploads.discard_notes(tx, [note])


def _lose_note(dialogue: Dialogue, waiting: Waiting, why: str) -> None:
    waiting.lost_notes += 1
    _tell_problem(dialogue, waiting, why)


def _tell_problem(dialogue: Dialogue, waiting: Waiting, problem: str) -> None:
    """Says what went wrong with a message. The page's box that aimed it is told too."""
    dialogue.say(problem)
    if waiting.aim:
        _record_outcome(dialogue, waiting, Outcome(problem=problem))


def _record_outcome(dialogue: Dialogue, waiting: Waiting, outcome: Outcome) -> None:
    mark_seen(dialogue.tx, dialogue.tx.settings.chats[dialogue.place.bot], waiting.id, outcome)


def _take_words(dialogue: Dialogue, waiting: Waiting, note: Attachment, heard: str) -> None:
    """Adds a redacted transcript to its message, and shows it to the sender.

    Any authenticator code that was spoken is marked as used. A note that could be just a PIN is
    left out.
    """
    language = dialogue.tx.settings.language
    runs = find_runs(heard, language) + find_halting_runs(heard, language)
    spend_codes_in(dialogue.tx, "; ".join(run.digits for run in runs))
    words = visible(dialogue.tx.redact(heard))
    if note.voice == "forwarded":
        waiting.enclosures.append(Enclosure(kind="forwarded", text=words))
        dialogue.say("The forwarded voice note says:\n", Piece(text=words, style="literal"))
    elif not waiting.text and could_be_a_pin(heard, is_spoken=True, language=language):
        _lose_note(dialogue, waiting, ONLY_DIGITS)
    else:
        waiting.text = f"{waiting.text}\n{unmarked(words)}".strip()
        waiting.is_spoken = True
        dialogue.say(f"I heard: {words}")


def _act(dialogue: Dialogue, backlog: Backlog, factors: Factors) -> None:
    """Removes the backlog's first message, which is fully transcribed, and acts on it."""
    waiting = backlog.messages[0]
    remove_first(dialogue.tx, backlog)
    if waiting.aim is None:
        _obey(dialogue, waiting, factors)
    elif not waiting.lost_notes:  # Otherwise the rest goes back into its box.
        result = aims.pass_on(dialogue, waiting.aim, waiting.incoming)
        _record_outcome(dialogue, waiting, Outcome(task=result.data["task_id"]))


def _refuse(dialogue: Dialogue, backlog: Backlog, problem: str) -> None:
    """Removes the backlog's first message, and tells the sender what went wrong with it."""
    _tell_problem(dialogue, backlog.messages[0], problem)
    remove_first(dialogue.tx, backlog)


def unmarked(words: str) -> str:
    """Strips any leading / or ! from a transcript.

    The commands that need one, such as the one that publishes, have to be typed.
    """
    return re.sub(r"^[/!\s]+", "", words)


def _obey(dialogue: Dialogue, waiting: Waiting, factors: Factors) -> None:
    """Runs a message from the backlog as a command, or adds it to a batch for the agent.

    A spoken verdict, code or numbered choice is refused.
    """
    incoming, link = waiting.incoming, dialogue.link(waiting.reply_to)
    task = link.task if link else None
    if waiting.is_spoken:
        in_figures = replace(incoming, text=_in_figures(incoming.text))
        if decline_spoken(dialogue, in_figures.text, link, factors):
            return
        if answers_where(dialogue, in_figures):
            return
        _refuse_choices(in_figures.text, link)
        if is_command(in_figures) or phrase_in(dialogue, in_figures):
            incoming = in_figures
    elif answers_where(dialogue, incoming):
        return
    if waiting.lost_notes and not is_marked(incoming.text):
        _pass_on_the_rest(dialogue, waiting, task)
    else:
        act_on_words(dialogue, incoming, task)


def _in_figures(text: str) -> str:
    """Rewrites a number that ends the transcript's first clause as it would be typed.

    Whisper writes "Stop task four." or "Task 4. Add a test.", which match no command.
    """
    opening = _OPENING.match(text)
    runs = find_runs(opening["words"]) if opening else []
    if not (opening and runs and runs[-1].end == opening.end("words")):
        return text
    joint = ", " if opening["full_stop"] else ""
    return text[: runs[-1].start] + runs[-1].digits + joint + text[opening.end() :]


def _refuse_choices(text: str, link: Link | None) -> None:
    """Raises if a transcript picks a numbered choice."""
    if link and (number := as_number(text)) and number <= len(link.choices):
        raise RingbackError("a voice note cannot choose from those; tap or type your choice")


def _pass_on_the_rest(dialogue: Dialogue, waiting: Waiting, task: int | None) -> None:
    """Batches what remains of a message whose voice note was lost, counting that as a lost file.

    Its caption was not sent alone, so it is not read as a command.
    """
    if waiting.text or waiting.attachments or waiting.incoming.has_forward:
        add_to_batch(dialogue, waiting.incoming, task)
        if batch := open_batch(dialogue):
            batch.origin.lost_files += waiting.lost_notes

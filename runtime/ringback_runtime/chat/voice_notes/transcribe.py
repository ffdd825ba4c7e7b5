"""Works through the backlogs: hears each note, shows it back, and then acts on its message.

Acts on a message whose notes have been heard, as on a typed one. But speech allows nothing.
"""

import logging
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import partial

from ringback_runtime.access.origin import Enclosure
from ringback_runtime.access.senders import caller_for
from ringback_runtime.channels.chat import Attachment
from ringback_runtime.channels.http import ServiceFailure, too_large
from ringback_runtime.channels.providers import client_for
from ringback_runtime.channels.voice import BadNote, Speech, require_short_enough
from ringback_runtime.chat.batches.collect import add_to_batch, open_batch, pick_project
from ringback_runtime.chat.batches.downloads import is_among, seconds_until_retry
from ringback_runtime.chat.commands.table import is_command, run_command
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.inbound import refuse_if_late, telling_of_failure
from ringback_runtime.chat.verdicts.apply import decline_spoken
from ringback_runtime.chat.verdicts.second_factor import Factors, spend_codes_in
from ringback_runtime.chat.voice_notes.backlog import Backlog, Waiting, take_first
from ringback_runtime.chat.words import as_number, is_marked
from ringback_runtime.context import Context
from ringback_runtime.delivery.posts import Link, Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.files import LARGEST_FILE
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.vocabulary import expected_words
from ringback_runtime.text.digits import MASK, find_halting_runs, find_runs
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import as_sentence

log = logging.getLogger(__name__)

# A lone word gives the recogniser nothing else to go on.
_SAID_ALONE = ("stop", "status", "new", "tasks", "lockdown")

_Step = Callable[[Dialogue, Backlog], None]

_OPENING = re.compile(r"(?P<words>(?:\w+,? )?[^.,:!?]*)(?P<full_stop>\. )?")


def hear_due(context: Context, speech: Speech, bots: Container[str] | None = None) -> float | None:
    """Does all that is due, for these bots or for all, and returns when more will be."""

    def is_ours(backlog: Backlog) -> bool:
        return is_among(bots, backlog.messages[0].origin.place.bot, context.settings)

    while backlog := next(filter(is_ours, context.read().scan(Backlog, "all")), None):
        if backlog.due_at > context.clock.time():
            return backlog.due_at
        _Turn(context, backlog.key, backlog.messages[0]).take(speech)
    return None


@dataclass(frozen=True)
class _Turn:
    """Of the first message in a backlog."""

    context: Context
    key: str
    first: Waiting

    def take(self, speech: Speech) -> None:
        step: _Step = partial(_act, factors=Factors.of(self.context))
        if note := self.first.next_note:
            if not self._commit(lambda _dialogue, _backlog: None):
                return
            step = partial(_record, note=note, outcome=self._hear(speech, note))
        telling_of_failure(
            self.first.origin.place.bot,
            partial(self._commit, step),
            lambda problem: self._commit(partial(_refuse, problem=problem)),
        )

    def _commit(self, step: _Step) -> bool:
        """Through the gate each time, since hearing is slow. False if the message is gone."""

        def decide(tx: Transaction) -> bool:
            backlog = tx.get(Backlog, self.key)
            if backlog is None or backlog.messages[0].id != self.first.id:
                return False
            origin = backlog.messages[0].origin
            caller = caller_for(tx, origin) if origin.place.bot in tx.settings.bots else None
            dialogue = caller and Dialogue(tx, caller, origin)
            if not dialogue or refuse_if_late(dialogue, backlog.messages[0].incoming):
                take_first(tx, backlog)
                return False
            step(dialogue, backlog)
            return True

        return self.context.transact(decide)

    def _hear(self, speech: Speech, note: Attachment) -> str | RingbackError:
        place = self.first.origin.place
        try:
            require_short_enough(note.seconds or 0)
            if (note.size or 0) > LARGEST_FILE:
                raise too_large()
            speech.require_hearing()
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


def _record(
    dialogue: Dialogue, backlog: Backlog, note: Attachment, outcome: str | RingbackError
) -> None:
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
        waiting.lost_notes += 1
        dialogue.say(as_sentence(f"I left out that voice note, because {outcome}"))
    waiting.attachments.remove(note)


def _take_words(dialogue: Dialogue, waiting: Waiting, note: Attachment, heard: str) -> None:
    runs = find_runs(heard) + find_halting_runs(heard)
    spend_codes_in(dialogue.tx, "; ".join(run.digits for run in runs))
    words = visible(dialogue.tx.redact.as_heard(heard))
    if note.voice == "forwarded":
        waiting.enclosures.append(Enclosure(kind="forwarded", text=words))
        dialogue.say("The forwarded voice note says:\n", Piece(text=words, style="literal"))
    else:
        waiting.text = f"{waiting.text}\n{unmarked(words)}".strip()
        waiting.is_spoken = True
        dialogue.say(f"I heard: {words}")


def _act(dialogue: Dialogue, backlog: Backlog, factors: Factors) -> None:
    waiting = backlog.messages[0]
    take_first(dialogue.tx, backlog)
    obey(dialogue, waiting, factors)


def _refuse(dialogue: Dialogue, backlog: Backlog, problem: str) -> None:
    take_first(dialogue.tx, backlog)
    dialogue.say(problem)


def unmarked(words: str) -> str:
    """The commands that need a / or !, such as the one that publishes, have to be typed."""
    return re.sub(r"^[/!\s]+", "", words)


def obey(dialogue: Dialogue, waiting: Waiting, factors: Factors) -> None:
    incoming, link = waiting.incoming, dialogue.link(waiting.reply_to)
    task = link.task if link else None
    if waiting.is_spoken:
        in_figures = replace(incoming, text=_in_figures(incoming.text))
        if decline_spoken(dialogue, in_figures.text, link, factors):
            return
        if pick_project(dialogue, in_figures.text):
            return
        _refuse_codes_and_choices(in_figures.text, link)
        if is_command(in_figures):
            incoming = in_figures
    if waiting.lost_notes and not is_marked(incoming.text):
        _pass_on_the_rest(dialogue, waiting, task)
    elif not run_command(dialogue, incoming, task):
        add_to_batch(dialogue, incoming, task)


def _in_figures(text: str) -> str:
    """Whisper writes "Stop task four.", or "Task 4. Add a test.", which nobody would type."""
    opening = _OPENING.match(text)
    runs = find_runs(opening["words"]) if opening else []
    if not (opening and runs and runs[-1].end == opening.end("words")):
        return text
    joint = ", " if opening["full_stop"] else ""
    return text[: runs[-1].start] + runs[-1].digits + joint + text[opening.end() :]


def _refuse_codes_and_choices(text: str, link: Link | None) -> None:
    if MASK in text and not re.search(r"\w", text.replace(MASK, "")):
        raise RingbackError("I never take a PIN or a code from a voice note")
    if link and (number := as_number(text)) and number <= len(link.choices):
        raise RingbackError("a voice note cannot choose from those; tap or type your choice")


def _pass_on_the_rest(dialogue: Dialogue, waiting: Waiting, task: int | None) -> None:
    """As when a file is left out. A caption was not sent alone, so it is no command."""
    if waiting.text or waiting.attachments or waiting.incoming.has_forward:
        add_to_batch(dialogue, waiting.incoming, task)
        if batch := open_batch(dialogue):
            batch.origin.lost_files += waiting.lost_notes

"""Acts on a message whose notes have been heard, as on a typed one. But speech allows nothing."""

import re
from dataclasses import replace

from ringback_runtime.chat import batching, commands, verdicts
from ringback_runtime.chat.backlog import Waiting
from ringback_runtime.chat.confirming import Factors
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.words import as_number, is_marked
from ringback_runtime.delivery.posts import Link
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.digits import MASK, find_runs

_OPENING = re.compile(r"(?P<words>(?:\w+,? )?[^.,:!?]*)(?P<full_stop>\. )?")


def unmarked(words: str) -> str:
    """The commands that need a / or !, such as the one that publishes, have to be typed."""
    return re.sub(r"^[/!\s]+", "", words)


def obey(dialogue: Dialogue, waiting: Waiting, factors: Factors) -> None:
    incoming, link = waiting.incoming, dialogue.link(waiting.reply_to)
    task = link.task if link else None
    if waiting.is_spoken:
        in_figures = replace(incoming, text=_in_figures(incoming.text))
        if verdicts.decline_spoken(dialogue, in_figures.text, link, factors):
            return
        if batching.pick_project(dialogue, in_figures.text):
            return
        _refuse_codes_and_choices(in_figures.text, link)
        if commands.is_command(in_figures):
            incoming = in_figures
    if waiting.lost_notes and not is_marked(incoming.text):
        _pass_on_the_rest(dialogue, waiting, task)
    elif not commands.obey(dialogue, incoming, task):
        batching.add(dialogue, incoming, task)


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
        batching.add(dialogue, waiting.incoming, task)
        if batch := batching.open_batch(dialogue):
            batch.origin.lost_files += waiting.lost_notes

"""The chat commands for schedules, and the plain sentence that makes one."""

from dataclasses import replace

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat.batches.collect import is_mid_burst
from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.words import as_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.chat_request import (
    OPENING,
    ScheduleRequest,
    read_sentence,
    require_no_limit_in,
)
from ringback_runtime.text.styles import unstyled

_EXAMPLE = '"every weekday at eight, run the checks in orchard and text me"'


def schedule_if_requested(use: Use) -> bool:
    """Makes a schedule if an ordinary message asks for one, and returns whether it did."""
    dialogue, incoming = use.dialogue, use.incoming
    if use.replied_task or incoming.attachments or incoming.enclosures or is_mid_burst(dialogue):
        return False
    projects = projects_for(dialogue.tx, dialogue.caller)
    if sentence := _read(incoming.text, projects, is_sure=False):
        _make(dialogue, sentence)
    return sentence is not None


def _schedule(use: Use) -> None:
    """Runs `schedule`, which makes a schedule from a sentence that says when and what."""
    dialogue, text = use.dialogue, use.incoming.text
    if use.incoming.attachments or use.incoming.enclosures:
        raise RingbackError("a schedule keeps only your own words; send it with no file or quote")
    projects = projects_for(dialogue.tx, dialogue.caller)
    if (sentence := _read(text, projects, is_sure=True)) is None:
        raise RingbackError(f"say when and then what, as in {_EXAMPLE}")
    _make(dialogue, sentence)


def _read(text: str, projects: list[str], *, is_sure: bool) -> ScheduleRequest | None:
    """Reads a sentence as its sender saw it. Its work keeps any styles that change nothing else."""
    styled = read_sentence(text, projects, is_sure=is_sure)
    opens_with_code = text.startswith("`") and not text.endswith("`")  # It is being talked about.
    if (bare := unstyled(text)) == text or (opens_with_code and not is_sure):
        return styled
    plain = read_sentence(bare, projects, is_sure=is_sure)
    return styled if styled and replace(styled, work=unstyled(styled.work)) == plain else plain


def _make(dialogue: Dialogue, sentence: ScheduleRequest) -> None:
    """Creates the schedule that a parsed sentence describes, and replies with a Remove button."""
    if not sentence.work:
        raise RingbackError(f"say what to do too, as in {_EXAMPLE}")
    if len(sentence.projects) > 1:
        raise RingbackError('a schedule has one project, so put "in" before only its name')
    require_no_limit_in(sentence.work)
    defaults = dialogue.defaults
    result = dialogue.perform(
        "schedule_task",
        when=sentence.when,
        description=sentence.work,
        project=next(iter(sentence.projects), defaults.project),
        agent=defaults.agent,
        model=defaults.model,
        text_me=sentence.texts,
        ring_me=sentence.rings,
    )
    undo = Button(label="Remove", says=f"/unschedule {result.data['schedule_id']}")
    dialogue.say(result.words, buttons=[undo])


def _list(use: Use) -> None:
    """Runs `schedules`, which lists the schedules."""
    use.dialogue.say(use.dialogue.perform("list_schedules").words)


def _remove(use: Use) -> None:
    """Runs `unschedule`, which removes the schedule with the given number."""
    if (number := as_number(use.incoming.text)) is None:
        raise RingbackError('give the schedule\'s number, which "schedules" shows')
    use.dialogue.say(use.dialogue.perform("remove_schedule", schedule_id=number).words)


COMMANDS = {
    "schedule": Command(
        _schedule,
        "schedule WHEN, WORK",
        f"runs a task later or repeats it, as does {_EXAMPLE}",
        rf"(({OPENING}).*)?",
        in_groups=False,
    ),
    "schedules": Command(_list, "schedules", "lists the schedules", in_groups=False),
    "unschedule": Command(
        _remove, "unschedule N", "removes a schedule", r"(#?\d+\W?)?", in_groups=False
    ),
}

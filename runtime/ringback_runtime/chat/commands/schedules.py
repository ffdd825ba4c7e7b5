"""The chat commands for schedules, and the plain sentence that makes one."""

from contextlib import suppress
from dataclasses import replace

from ringback_runtime.actions.scope import projects_for
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat import offers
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
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.plainness import Plainness
from ringback_runtime.text.styles import unstyled
from ringback_runtime.text.wording import as_sentence

_EXAMPLE = '"every weekday at eight, run the checks in orchard and text me"'
_MOST_OFFERED = 8


def schedule_if_requested(use: Use) -> bool:
    """Makes a schedule if an ordinary message asks for one, and returns whether it did."""
    dialogue, incoming = use.dialogue, use.incoming
    if use.replied_task or incoming.attachments or incoming.enclosures or is_mid_burst(dialogue):
        return False
    projects = projects_for(dialogue.tx, dialogue.caller)
    sentence = _read(incoming.text, projects, is_sure=False)
    if sentence is None or (sentence.is_guess and dialogue.place.is_group):
        return False
    _refuse_in_a_group(dialogue)
    try:
        _make(use, sentence)
    except Unavailable:
        raise
    except RingbackError as refusal:  # It may have been work for now, which one tap passes on.
        opening = "That may be for later, so I have done nothing yet. " * sentence.is_guess
        offers.offer(dialogue, incoming, None, opening + as_sentence(refusal))
    return True


def _refuse_in_a_group(dialogue: Dialogue) -> None:
    if dialogue.place.is_group:
        raise RingbackError("that cannot be done from a group")


def _schedule(use: Use) -> None:
    """Runs `schedule`, which makes a schedule from a sentence that says when and what."""
    dialogue, text = use.dialogue, use.incoming.text
    _refuse_in_a_group(dialogue)
    if use.incoming.attachments or use.incoming.enclosures:
        raise RingbackError("a schedule keeps only your own words; send it with no file or quote")
    projects = projects_for(dialogue.tx, dialogue.caller)
    if (sentence := _read(text, projects, is_sure=True)) is None:
        raise RingbackError(f"say when and then what, as in {_EXAMPLE}")
    _make(use, sentence)


def _read(text: str, projects: list[str], *, is_sure: bool) -> ScheduleRequest | None:
    """Reads a sentence as its sender saw it. Its work keeps any styles that change nothing else."""
    styled = read_sentence(text, projects, is_sure=is_sure)
    opens_with_code = text.startswith("`") and not text.endswith("`")  # It is being talked about.
    if (bare := unstyled(text)) == text or (opens_with_code and not is_sure):
        return styled
    plain = read_sentence(bare, projects, is_sure=is_sure)
    return styled if styled and replace(styled, work=unstyled(styled.work)) == plain else plain


def _make(use: Use, sentence: ScheduleRequest) -> None:
    """Creates the schedule that a sentence describes, or asks if it or its project is in doubt.

    It writes nothing before it raises.
    """
    if not sentence.work:
        raise RingbackError(f"say what to do too, as in {_EXAMPLE}")
    require_no_limit_in(sentence.work)
    dialogue, defaults = use.dialogue, use.dialogue.defaults
    projects, doubt = _projects_meant(dialogue, sentence)
    arguments: dict[str, object] = {
        "when": sentence.when,
        "description": sentence.work,
        "project": next(iter(projects), None),
        "agent": defaults.agent,
        "model": defaults.model,
        "text_me": sentence.texts,
        "ring_me": sentence.rings,
    }
    if doubt or len(projects) > 1 or sentence.is_guess:
        _ask(use, arguments, projects, doubt)
    else:
        result = dialogue.perform("schedule_task", **arguments)
        undo = Button(label="Remove", says=f"/unschedule {result.data['schedule_id']}")
        dialogue.say(result.words, buttons=[undo])


def _ask(use: Use, arguments: dict[str, object], projects: list[str], doubt: str) -> None:
    """Offers a schedule in each project that it may be for. It raises if it would be refused."""
    dialogue, options = use.dialogue, {}
    rehearsal = Dialogue(dialogue.tx.rehearsal(), dialogue.caller, dialogue.origin)
    rehearsal.perform("schedule_task", **arguments)
    for name in projects[:_MOST_OFFERED]:
        with suppress(RingbackError):  # Some work is too long to show in an offer.
            options[name] = offers.option_for(
                dialogue, "schedule_task", arguments | {"project": name}
            )
    words = (
        f"{doubt} I have made no schedule yet. Say which project it is for:"
        f' {"tap one, or " if options else ""}send it again, opening with "/schedule in NAME,".'
    )
    labels = list(options)
    if options and len(projects) == 1 and not doubt:
        words = f"I have done nothing yet. Shall I {options[projects[0]].words.rstrip('.?!')}?"
        labels = ["Make the schedule"]
    offers.offer(dialogue, use.incoming, None, words.strip(), [*options.values()], labels=labels)


def _projects_meant(dialogue: Dialogue, sentence: ScheduleRequest) -> tuple[list[str], str]:
    """Returns the projects that a schedule may be for, and a sentence on any wrong name in it."""
    places, usual = sentence.places, dialogue.defaults.project
    named = [each.project for each in places if each.project]
    doubt = next((f"I have no project called {m.written}." for m in places if m.written), "")
    if doubt or not places or places[0].plainness < Plainness.PLAIN:
        named += [usual] if usual else projects_for(dialogue.tx, dialogue.caller)
    return list(dict.fromkeys(named)), doubt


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

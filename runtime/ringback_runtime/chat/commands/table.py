"""Lists the chat commands, and finds and runs the one that a message names."""

import re
from dataclasses import replace

from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat import offers
from ringback_runtime.chat.batches.collect import add_to_batch
from ringback_runtime.chat.commands import (
    approvals,
    changes,
    controls,
    issues,
    memory,
    projects,
    pull_requests,
    reviews,
    routing,
    schedules,
    service,
    sessions,
    tasks,
    tools,
    workspace,
)
from ringback_runtime.chat.commands.command import NEVER_BARE, Command, Use
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.words import as_number, is_marked, take_word
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.slash_commands import command_in, mistyped_for


def _help(use: Use) -> None:
    """Runs `help`, which lists the commands that work in this chat."""
    lines: list[Piece | str] = ["Say what you want done. A reply to a task's message goes to it.\n"]
    for command in COMMANDS.values():
        if command.in_groups or not use.dialogue.place.is_group:
            lines += ["\n", Piece(text=command.usage, style="code"), f" {command.summary}"]
    use.dialogue.say(*lines)


def _choose(use: Use) -> None:
    """Runs `/choose CODE N`, which takes one of the choices in an offer."""
    code, rest = take_word(use.incoming.text)
    if not (re.fullmatch("[0-9a-f]{8}", code) and (number := as_number(rest))):
        raise RingbackError("that is for my buttons to send, so tap one")
    offers.choose(use.dialogue, code, number)


COMMANDS = {
    **tasks.COMMANDS,
    **routing.COMMANDS,
    **projects.COMMANDS,
    **sessions.COMMANDS,
    **controls.COMMANDS,
    **changes.COMMANDS,
    **pull_requests.COMMANDS,
    **reviews.COMMANDS,
    **approvals.COMMANDS,
    **memory.COMMANDS,
    **workspace.COMMANDS,
    **schedules.COMMANDS,
    **tools.COMMANDS,
    **service.COMMANDS,
    **issues.COMMANDS,
    "choose": Command(
        _choose, "/choose CODE N", "is what a button under a guess sends", NEVER_BARE
    ),
    "help": Command(_help, "help", "shows the commands"),
}
_ALIASES = {"start": "help", "call": "callme", "call_me": "callme"}
# These say where the next message goes, so they must not overtake a voice note.
_REDIRECTING = [
    COMMANDS[name] for name in ("new", "task", "project", "agent", "take", "model", "plan")
]


def run_command(dialogue: Dialogue, incoming: Incoming, replied_task: int | None) -> bool:
    """Runs the command in a message, and returns False if the message is not a command.

    A sentence that asks for a schedule counts as a command. `//name` or `!/name` is always the
    agent's own `/name`, even where Ringback has a command of that name.
    """
    is_explicit = is_marked(incoming.text) or is_lockdown(incoming)
    if dialogue.desk_session(incoming.reply_to) and not is_explicit:
        return False  # "Undo" is then meant for that session, and not for the chat's current task.
    command, name, rest = _read(incoming)
    if is_marked(incoming.text) and command_in(escaped := incoming.text[1:]):
        add_to_batch(dialogue, replace(incoming, text=escaped), replied_task)
        return True
    if command is None or not _is_meant(command, rest, incoming):
        if incoming.text.startswith("/"):
            _refuse_if_mistyped(name)
        return schedules.schedule_if_requested(Use(dialogue, incoming, replied_task))
    command.run(Use(dialogue, replace(incoming, text=rest), replied_task, incoming.text))
    return True


def is_command(incoming: Incoming) -> bool:
    return _command_in(incoming) is not None


def is_lockdown(incoming: Incoming) -> bool:
    return _command_in(incoming) is COMMANDS["lockdown"]


def redirects(incoming: Incoming) -> bool:
    """Returns whether a message says where others go, or is a slash command for an agent."""
    command = _command_in(incoming)
    is_for_agent = is_marked(incoming.text) and command in (None, COMMANDS["compact"])
    return is_for_agent or command in _REDIRECTING


def skips_backlog(incoming: Incoming) -> bool:
    """Returns whether a message is handled at once, ahead of voice notes that are still queued.

    Taps and commands are, except for the commands that choose where the next message goes.
    """
    return incoming.is_tap or _command_in(incoming) not in (None, *_REDIRECTING)


def _command_in(incoming: Incoming) -> Command | None:
    """Returns the command that a message invokes, or None if it is ordinary text."""
    command, _, rest = _read(incoming)
    return command if command and _is_meant(command, rest, incoming) else None


def _is_meant(command: Command, rest: str, incoming: Incoming) -> bool:
    """Returns whether a message that starts with a command's name is meant as that command.

    Without a leading / or !, the name may only be the first word of a request to the agent.
    """
    if command.is_agents_too and incoming.text.startswith("/"):
        return bool(re.fullmatch(command.bare, rest, re.I))
    if is_marked(incoming.text) or (command.takes_colon and re.match(r"\w+:", incoming.text)):
        return True
    if tasks.A_NEW_TASK.match(incoming.text):
        return not incoming.has_forward
    is_alone = not (incoming.attachments or incoming.has_forward)
    return is_alone and bool(re.fullmatch(command.bare, rest, re.I | re.S))


def _read(incoming: Incoming) -> tuple[Command | None, str, str]:
    """Returns the command named by the message's first word (or None), that word, and the rest."""
    if opening := tasks.A_NEW_TASK.match(incoming.text):
        return COMMANDS["new"], "new", incoming.text[opening.end() :]
    has_mark = is_marked(incoming.text)
    text = incoming.text[1:] if has_mark else incoming.text
    joined = re.sub(r"(?i)^(call\s+me|lock\s+down)\b", _without_spaces, text)
    name, rest = take_word(re.sub(projects.MISSING_S, "projects", joined))
    name = name.rstrip("?")
    return COMMANDS.get(_ALIASES.get(name, name) if has_mark else name), name, rest


def _without_spaces(found: re.Match[str]) -> str:
    return "".join(found[0].split())


def _refuse_if_mistyped(name: str) -> None:
    """Raises if an unknown word after a slash looks like an attempt at one of Ringback's commands.

    Anything else is for the agent: a path, or one of the commands that only its machine knows.
    """
    own = [each for each, command in COMMANDS.items() if not command.is_agents_too]
    if name.isalpha() and name not in COMMANDS and mistyped_for(name, own):
        raise RingbackError(
            f'there is no such command; send "help" to see them, or //{name} if it is your agent\'s'
        )

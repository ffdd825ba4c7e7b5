"""The chat commands for the owner's own tools."""

import re
from collections.abc import Sequence

from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.words import take_word
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.tools.toolbox import declared

_A_USE = r"\w+\W?|\w+\s+\w+ ?=.*"  # "Tool send_note is broken" is for the agent.
_QUOTED = re.compile("[\"'\u201c\u2018](.*)[\"'\u201d\u2019]", re.DOTALL)


def _tools(use: Use) -> None:
    """Runs `tools`, which lists the owner's tools and how to use each."""
    lines: list[Piece | str] = []
    for each in use.dialogue.perform("list_tools").data["tools"]:
        lines += ["\n", Piece(text=f"tool {each['use']}", style="code"), f" {each['does']}"]
    use.dialogue.say(*lines[1:] or ['There are none yet. Try "add a tool that checks my server".'])


def _tool(use: Use) -> None:
    """Runs `tool NAME ARGUMENTS`, which calls one of the owner's tools."""
    dialogue, (name, rest) = use.dialogue, take_word(use.incoming.text)
    dialogue.perform("list_tools")  # A group must not learn which names there are.
    if (tool := declared(dialogue.tx).get(name)) is None:
        raise RingbackError('there is no such tool; send "tools" to see them')
    # The job's result is the reply.
    dialogue.perform(name, **_arguments(rest, [each.name for each in tool.parameters]))


def _arguments(text: str, names: Sequence[str]) -> dict[str, str]:
    """Parses a tool's NAME=VALUE arguments. Text before any of them is the first one's value."""
    if not names:
        if text:
            raise RingbackError("that tool takes no arguments")
        return {}
    first, *rest = re.split(rf"(?i)(?<!\S)({'|'.join(names)}) ?=", text)
    pairs = [(names[0], first), *zip(rest[::2], rest[1::2], strict=True)]
    return {name.lower(): _unquoted(value.strip()) for name, value in pairs if value.strip()}


def _unquoted(value: str) -> str:
    return found[1] if (found := _QUOTED.fullmatch(value)) else value


COMMANDS = {
    "tools": Command(_tools, "tools", "lists your own tools and plugins", in_groups=False),
    "tool": Command(_tool, "tool NAME [ARGUMENTS]", "uses one", _A_USE, in_groups=False),
}

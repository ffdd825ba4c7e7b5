"""Decides whether a slash command may reach Claude Code as one, and makes its arguments safe.

Of Claude Code's own commands only `/compact` may, since others change its settings, sign-in or
sessions. Claude Code attaches any file that a command names with `@`, and asks nobody.
"""

import os
import re
from collections.abc import Iterator
from typing import Any

from ringback_local.agents.slash_commands import refusal_of
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.tasks.slash_commands import COMPACT, SlashCommand

Listed = list[dict[str, Any]]

_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_WORD = re.compile(r"\"([^\"]*)\"|'([^']*)'|(\S+)")


def runnable(listed: Listed) -> set[str]:
    """Returns the names of the commands that may be run, from those that Claude Code lists."""
    own = {each["name"] for each in listed if not each.get("builtin")}
    own -= {each["name"] for each in listed if each.get("builtin")}
    aliases = {name for each in listed if each["name"] in own for name in each.get("aliases", ())}
    return {COMPACT, *own, *(aliases - _built_in(listed))}


async def refusal(command: SlashCommand, listed: Listed, context: ToolContext) -> str | None:
    """Returns why a message that starts with this command goes no further, if it does not."""
    if command.name not in (known := runnable(listed)):
        if command.name not in _built_in(listed):
            return refusal_of(command, known)
        return (
            f"/{command.name} is built into Claude Code and cannot be run from here, so nothing was"
            " done. If you meant it as words, start with another."
        )
    # A command's own text may put an @ before an argument, as in "Review @$ARGUMENTS".
    for path in dict.fromkeys(_paths_in(command.arguments)):
        if os.path.isfile(context.places.forms(path)[1]):  # noqa: PTH113 - never raises
            try:
                await context.permitted("read", path)
            except ToolError as error:
                return f"/{command.name} was not run, because it names {path}. {error}"
    return None


def content_of(command: SlashCommand, prompt: str) -> list[dict[str, str]]:
    """Returns a message that runs the command, after the `prompt` that says who sent it.

    A word joiner before each `@` leaves the model to read the file itself, under the policy.
    """
    line = f"/{command.name} {command.arguments}".strip()
    texts = [line] if command.name == COMPACT else [prompt, line]
    return [{"type": "text", "text": _MENTION.sub("\N{WORD JOINER}@", text)} for text in texts]


def _built_in(listed: Listed) -> set[str]:
    built_in = (each for each in listed if each.get("builtin"))
    return {name for each in built_in for name in (each["name"], *each.get("aliases", ()))}


def _paths_in(arguments: str) -> Iterator[str]:
    """Yields each argument as it would be read after an `@`, without a #part or punctuation."""
    for found in _WORD.finditer(arguments.replace("\0", "")):
        word = (found[1] or found[2] or found[3] or "").partition("#")[0]
        yield from (word, re.sub(r"[^A-Za-z0-9_]+$", "", word), *word.split()[:1])

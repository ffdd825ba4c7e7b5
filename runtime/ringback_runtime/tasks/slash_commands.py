"""Recognises a message that asks the agent to run one of its slash commands.

Only the start of the sender's own words counts. Forwarded and quoted text is kept apart from
those, and the API's callers pass on what others wrote, so neither can hold a command.
"""

import difflib
import re
from collections.abc import Collection
from typing import NamedTuple

from ringback_runtime.access.origin import Origin

COMPACT = "compact"

_COMMAND = re.compile(r"/([A-Za-z](?:[\w.:-]{0,98}\w)?)(?:\s+(.*))?", re.S)


class SlashCommand(NamedTuple):
    """The name, without its slash, and the arguments of a command for the agent."""

    name: str
    arguments: str


def command_in(text: str, origin: Origin | None = None) -> SlashCommand | None:
    """Returns the command that a message starts with, or None if it is ordinary words."""
    found = None if origin and origin.is_api else _COMMAND.fullmatch(text)
    return SlashCommand(found[1], found[2] or "") if found else None


def mistyped_for(name: str, names: Collection[str]) -> str | None:
    """Returns the command that an unknown name is probably a slip for, if there is one."""
    jumbled = [each for each in sorted(names) if sorted(each) == sorted(name)]
    return next(iter(jumbled or difflib.get_close_matches(name, names, cutoff=0.8)), None)

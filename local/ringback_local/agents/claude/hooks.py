"""Rewrites the owner's hooks, wherever they are declared, so that each runs in the sandbox.

Claude Code sends a hook through Ringback's relay only if it is a shell command. Any other kind
would run in its room, with the machine's network and beside its sign-in.
"""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ringback_local.agents.hook_scripts import RINGBACKS_OWN

RELAY = "ringback-relay"
"""The program, on Claude Code's PATH, that runs its one argument as a command in the sandbox."""

_LEFT_OUT = (
    "PermissionRequest",  # Such a hook could answer before the policy does.
    "modules",  # A plugin's code for Claude Code's own process.
    "mcpServers",  # They may hold secrets, and Ringback starts them itself.
)
_VARIABLE = re.compile(r"(\$\{CLAUDE_\w+\})")
_HEADER = re.compile(r"\A(\ufeff?---[ \t]*\r?\n)(.*?\n)(---.*)", re.DOTALL)
_FIELD = re.compile(r"^(?=[\w\"'])", re.MULTILINE)
_FIELDS_LEFT_OUT = ("isolation", "mcpServers", "permissionMode")


def relayed(value: Any) -> Any:
    """Returns settings or a plugin's JSON with each hook and language server put through the relay.

    Those that cannot be are left out.
    """
    match value:
        case list():
            return [relayed(each) for each in value if not _cannot_be_relayed(each)]
        case {"type": "command", "command": str(), "args": list(), **rest}:
            return rest | {"type": "command", "command": _as_shell(value)}
        case {"command": str(), "extensionToLanguage": _}:
            return value | {"command": RELAY, "args": [_as_shell(value)]}
        case dict():
            return {name: relayed(each) for name, each in value.items() if name not in _LEFT_OUT}
    return value


def with_relayed_header(text: str) -> str:
    """Returns a skill's, command's or subagent's text with the hooks in its header relayed.

    Only that field is parsed, since many headers are not strictly YAML.
    """
    if not (found := _HEADER.match(text)):
        return text
    return found[1] + "".join(map(_relayed_field, _FIELD.split(found[2]))) + found[3]


def commands_in(value: Any) -> Iterator[str]:
    """Yields the command of each hook in some settings."""
    match value:
        case {"type": "command", "command": str(command)}:
            yield command
        case dict() | list():
            for each in value.values() if isinstance(value, dict) else value:
                yield from commands_in(each)


def _relayed_field(field: str) -> str:
    """Returns one field of a header as a task may have it, or "" if it may not."""
    name = field.partition(":")[0].strip("\"' ")
    if name != "hooks":
        return "" if name in _FIELDS_LEFT_OUT else field
    import yaml  # Few headers have hooks, and a server would hold it for good.

    with suppress(yaml.YAMLError, TypeError):
        return f"hooks: {json.dumps(relayed(yaml.safe_load(field)['hooks']))}\n"
    return ""


def _cannot_be_relayed(hook: object) -> bool:
    """Returns whether a hook is not for a task: a web request, PowerShell, or Ringback's own."""
    match hook:
        case {"type": "http"} | {"shell": "powershell"}:
            return True
        case {"command": str(command)}:
            return bool(RINGBACKS_OWN.search(command))
    return False


def _as_shell(program: dict[str, Any]) -> str:
    """Returns a `command` and its `args` as shell words, which expand only Claude's variables."""

    def quoted(word: object) -> str:
        parts = filter(None, _VARIABLE.split(str(word)))
        return "".join(f'"{p}"' if _VARIABLE.fullmatch(p) else shlex.quote(p) for p in parts)

    words = (program["command"], *(program.get("args") or ()))
    return " ".join(quoted(word) or "''" for word in words)

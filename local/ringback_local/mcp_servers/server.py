"""Describes one MCP server as the owner set it up, whichever agent it is for."""

import re
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.text.credentials import find_credentials
from ringback_runtime.text.value_shapes import is_generated

_SECRET_OPTION = re.compile(r"-[\w-]*(token|key|secret|pass|auth|header|dsn|env-file)", re.I)
_PLAIN_NAME = re.compile(r"\w*(_ENV|DEBUG|LOG_LEVEL|PORT)|PYTHON\w+|NODE_OPTIONS|(FAST)?MCP_MODE")
_PLAIN_VALUE = re.compile(r"(?i:true|false|)|\d{1,3}|\.{1,2}|\.{0,2}/[\w .@/-]*")
_SIGN_IN = re.compile(r"://[^/\s]*@")


class Server(BaseModel):
    """A program that serves MCP on its standard streams, or else an address that does."""

    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)

    name: str
    scope: Literal["user", "project", "plugin"]
    """Whose it is. Only a project's is known to others who work on that project."""
    command: str = ""
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str = ""
    type: str = ""
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    headers_helper: str = Field("", repr=False)
    """A shell command that prints more headers, as JSON."""
    oauth: dict[str, Any] = Field({}, repr=False)
    """Claude Code's settings for signing in to it."""
    borrowed: dict[str, str] = Field({}, repr=False)
    """The variables that it takes from the owner's environment."""
    may_borrow: bool = False
    """Whether it names a variable that could be a secret, set here or not."""
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    """Patterns for the names of tools that the owner has denied in the agent's own settings."""
    startup_timeout_sec: float = 15
    is_approved: bool = True
    problem: str = ""
    """Why it cannot be started, in words that follow "because"."""

    @property
    def secrets(self) -> list[str]:
        """The values that no command may see. A variable is one unless it plainly is not."""
        values = [value for name, value in self.env.items() if not _PLAIN_NAME.fullmatch(name)]
        values += [word for before, word in pairwise(self.args) if _SECRET_OPTION.match(before)]
        values += self.borrowed.values()
        found = [each for each in values if not _PLAIN_VALUE.fullmatch(each)]
        found += filter(_holds_secret, self.args)
        return [*found, *self.headers.values(), *filter(None, [self.url])]

    def offers(self, tool: str) -> bool:
        """Returns whether the agent's own settings leave this tool switched on."""
        is_denied = any(fnmatchcase(plain(tool), plain(each)) for each in self.disabled_tools)
        return not is_denied and (self.enabled_tools is None or tool in self.enabled_tools)


def plain(name: str) -> str:
    """Returns a server's or tool's name as the agents write it in a tool's full name."""
    return re.sub(r"[^\w*-]", "_", name, flags=re.ASCII)


def _holds_secret(word: str) -> bool:
    """Returns whether one word of a command holds a secret, by its option's name or its shape."""
    is_named = _SECRET_OPTION.match(word) and "=" in word
    is_random = re.fullmatch(r"[\w+=-]{20,}", word) and is_generated(word)
    return bool(is_named or is_random or _SIGN_IN.search(word) or find_credentials(word))

"""Defines what an agent asks for, in the one form that is rated, shown and granted."""

import hashlib
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict

AT_PRIVATE_ADDRESS = ", at a private address"
"""What follows a domain in a `network` request, once it is found to lead to a local network."""


class Level(StrEnum):
    """What a request needs before it may go ahead, from the least strict to the most."""

    ALLOW = "allow"
    ASK = "ask"
    CONFIRM = "confirm"
    DENY = "deny"


class Request(BaseModel):
    """One thing that an agent asks to do, such as run a command, write a file or reach a domain."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    kind: Literal[
        "command", "read", "write", "network", "question", "plan", "tool", "mcp", "install", "apply"
    ]
    subject: str
    """The command, path, domain, question, plan or tool name.

    For `mcp` it is `mcp__SERVER__TOOL`. For `install` it says what the tool is, and for `apply` it
    names the files.
    """
    detail: str = ""
    """What would be written, a tool's input, or the source of a tool to install."""
    options: tuple[str, ...] = ()
    sandboxed: bool = False
    lacks_sandbox: bool = False
    """Whether it is outside the sandbox only because its machine has no working sandbox."""

    @property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the whole request, which identifies exactly what was asked."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def texts(self) -> tuple[str, ...]:
        """All the free text in the request: its subject, detail and options."""
        return self.subject, self.detail, *self.options


class Rating(BaseModel):
    """The policy's decision on a request: its level, and the rule and reason behind that."""

    model_config = ConfigDict(frozen=True)

    level: Level
    rule: str
    reason: str

    @property
    def in_words(self) -> str:
        """The level and reason in brackets, as in "(ask, as it reaches one domain)"."""
        return f"({self.level}, as {self.reason})"

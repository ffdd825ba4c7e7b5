"""What an agent asks for, in the one form that is rated, shown and granted."""

import hashlib
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Level(StrEnum):
    """In order of strictness."""

    ALLOW = "allow"
    ASK = "ask"
    CONFIRM = "confirm"
    DENY = "deny"


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    kind: Literal[
        "command", "read", "write", "network", "question", "plan", "tool", "install", "apply"
    ]
    subject: str
    """The command, path, domain, question, plan or tool name. To `install`, what the tool is.
    To `apply`, the names of the files."""
    detail: str = ""
    """What would be written, an unknown tool's input, or the source of one to install."""
    options: tuple[str, ...] = ()
    sandboxed: bool = False
    lacks_sandbox: bool = False
    """It is unguarded only because its machine has no working sandbox."""

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def texts(self) -> tuple[str, ...]:
        return self.subject, self.detail, *self.options


class Rating(BaseModel):
    model_config = ConfigDict(frozen=True)

    level: Level
    rule: str
    reason: str

    @property
    def in_words(self) -> str:
        return f"({self.level}, as {self.reason})"

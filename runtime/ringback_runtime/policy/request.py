"""Defines what an agent asks for, in the one form that is rated, shown and granted."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum
from operator import not_
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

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
        "command",
        "read",
        "write",
        "network",
        "question",
        "plan",
        "tool",
        "mcp",
        "install",
        "apply",
        "workflows",
        "merge",
    ]
    subject: str
    """The command, path, domain, question, plan or tool name.

    For `mcp` it is `mcp__SERVER__TOOL`. For `install` it says what the tool is, and for `apply` it
    names the files, as it does for `workflows`. For `merge` it says what would be merged.
    """
    detail: str = ""
    """What would be written, a tool's input, a tool to install, or options' previews."""
    options: tuple[str, ...] = ()
    sandboxed: bool = False
    lacks_sandbox: bool = False
    """Whether it is outside the sandbox only because its machine has no working sandbox."""

    # These are written only when set, so that every stored request keeps its fingerprint.
    labels: tuple[str, ...] = Field((), exclude_if=not_)
    """The name with which each option begins, where a description follows it."""
    topic: str = Field("", exclude_if=not_)
    takes_several: bool = Field(False, exclude_if=not_)
    number: int = Field(0, exclude_if=not_)
    """A question's place in a set of them, counting from one."""
    out_of: int = Field(0, exclude_if=not_)

    @property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the whole request, which identifies exactly what was asked."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    @property
    def texts(self) -> tuple[str, ...]:
        """All the free text in the request: its subject, detail, topic and options."""
        return self.subject, self.detail, self.topic, *self.options

    @property
    def names(self) -> tuple[str, ...]:
        """Each option's name: its label, or else its first sentence, or all of it if those repeat.

        A name is always the start of its option, so the owner has been shown it.
        """
        options, labels = self.options, self.labels
        if len(labels) == len(options) and all(map(str.startswith, options, labels)):
            return labels
        openings = tuple(each.partition(". ")[0].removesuffix(".") for each in options)
        return openings if len(set(openings)) == len(openings) else options


def as_a_set(questions: Sequence[Request]) -> list[Request]:
    """Numbers questions that are asked together. One by itself is left as it is."""
    if len(questions) == 1:
        return list(questions)
    return [
        each.model_copy(update={"number": number, "out_of": len(questions)})
        for number, each in enumerate(questions, start=1)
    ]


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

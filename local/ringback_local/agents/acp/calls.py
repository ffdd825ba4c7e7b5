"""Works out what an ACP tool call would do. The protocol leaves most of that to each program."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acp.schema import (
    ContentToolCallContent,
    FileEditToolCallContent,
    TextContentBlock,
    ToolCallProgress,
    ToolCallStart,
    ToolCallUpdate,
)

from ringback_local.agents.shell import run_in
from ringback_runtime.policy.request import Request

_OUTSIDE_MARK = re.compile(r"\s#\s*outside-sandbox\s*\Z")
_GEMINIS_FOLDER = re.compile(r"\[in (.+?)\]")


@dataclass
class Call:
    """One tool call, put together from messages that each give only what is new."""

    kind: str = "other"
    title: str = ""
    text: str = ""
    given: dict[str, Any] = field(default_factory=dict)
    """The call's raw arguments."""
    locations: list[str] = field(default_factory=list)
    edits: list[FileEditToolCallContent] = field(default_factory=list)
    paths_to_open: list[str] | None = None
    """The paths that a file tool is about to open, if the program asks only about those."""

    def add(self, update: ToolCallStart | ToolCallProgress | ToolCallUpdate) -> None:
        """Merges in what a further message says about the call."""
        self.kind, self.title = update.kind or self.kind, update.title or self.title
        if isinstance(update.raw_input, dict):
            self.given |= update.raw_input
        self.locations = [each.path for each in update.locations or ()] or self.locations
        if update.content is not None:
            self.edits = [e for e in update.content if isinstance(e, FileEditToolCallContent)]
            blocks = (e.content for e in update.content if isinstance(e, ContentToolCallContent))
            self.text = "\n".join(e.text for e in blocks if isinstance(e, TextContentBlock))

    @property
    def outline(self) -> tuple[str, object]:
        """The call's tool and arguments, as far as they are known, for the owner to see."""
        if self.kind in ("read", "edit", "delete", "move") and (self.locations or self.edits):
            paths = dict.fromkeys([*self.locations, *(each.path for each in self.edits)])
            return self.kind, {"path": ", ".join(paths)}
        if self.kind == "other":
            return self.title or "tool", dict(self.given)
        return self.kind, dict(self.given) or self.title

    def command(self, project: Path) -> tuple[str, bool]:
        """Returns the call's shell command, and whether it is marked to leave the sandbox.

        The command is given as it would be typed in the project's folder.
        """
        words = self.given.get("command") or self.title  # Gemini gives only a title.
        written = shlex.join(map(str, words)) if isinstance(words, list) else str(words)
        command, marks = _OUTSIDE_MARK.subn("", written)
        folder = self.given.get("workdir") or self.given.get("cwd") or ""
        if not self.given and (described := _GEMINIS_FOLDER.match(self.text)):
            folder = described[1]
        return run_in(str(folder), command, project), bool(marks)

    def requests(self) -> list[Request]:
        """Returns the policy requests for a call that is not a command.

        A call that is not understood becomes a `tool` request, which is left to the owner.
        """
        if self.kind in ("edit", "delete", "move") and (self.edits or self.locations):
            texts = dict.fromkeys(self.locations, "") | {e.path: e.new_text for e in self.edits}
            return [Request(kind="write", subject=path, detail=texts[path]) for path in texts]
        if self.kind in ("read", "search") and self.locations:
            return [Request(kind="read", subject=path) for path in self.locations]
        if self.kind == "search" and "pattern" in self.given and not self.given.get("path"):
            return [Request(kind="read", subject=".")]
        if self.kind == "fetch" and (host := _host_in(self.given.get("url"))):
            return [Request(kind="network", subject=host)]
        detail = json.dumps(self.given) if self.given else self.text
        return [Request(kind="tool", subject=self.title or self.kind, detail=detail)]


def path_question_in(question: ToolCallUpdate) -> Call | None:
    """Parses OpenCode's advance question about a path outside the project, or returns None.

    OpenCode then asks about the call itself. A command has no paths here, since it runs outside the
    program's sandbox.
    """
    if question.kind == "other":
        match question.raw_input:
            case {"filepath": str(path), "parentDir": str()}:
                return Call(paths_to_open=[path])
            case {"command": str(), "directories": list(), "patterns": list()}:
                return Call(paths_to_open=[])
    return None


def _host_in(url: object) -> str | None:
    """Returns a URL's host name, or None if the value is not a URL with one."""
    try:
        return urlsplit(url).hostname if isinstance(url, str) else None
    except ValueError:
        return None

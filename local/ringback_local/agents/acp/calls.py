"""Reads what a tool call would do. The protocol leaves most of that to each program."""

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
    """All that has been said of one call, since each message gives only what is new."""

    kind: str = "other"
    title: str = ""
    text: str = ""
    given: dict[str, Any] = field(default_factory=dict)
    locations: list[str] = field(default_factory=list)
    edits: list[FileEditToolCallContent] = field(default_factory=list)
    approaches: list[str] | None = None
    """The paths that a file tool is about to open, if that is all that is asked."""

    def add(self, news: ToolCallStart | ToolCallProgress | ToolCallUpdate) -> None:
        self.kind, self.title = news.kind or self.kind, news.title or self.title
        self.given |= news.raw_input if isinstance(news.raw_input, dict) else {}
        self.locations = [each.path for each in news.locations or ()] or self.locations
        if news.content is not None:
            self.edits = [e for e in news.content if isinstance(e, FileEditToolCallContent)]
            blocks = (e.content for e in news.content if isinstance(e, ContentToolCallContent))
            self.text = "\n".join(e.text for e in blocks if isinstance(e, TextContentBlock))

    def command(self, project: Path) -> tuple[str, bool]:
        """As it would be typed in the project's folder, and whether it is marked to leave."""
        words = self.given.get("command") or self.title  # Gemini gives only a title.
        written = shlex.join(map(str, words)) if isinstance(words, list) else str(words)
        command, marks = _OUTSIDE_MARK.subn("", written)
        described = _GEMINIS_FOLDER.match(self.text) if not self.given else None
        named = self.given.get("workdir") or self.given.get("cwd") or (described and described[1])
        return run_in(str(named or ""), command, project), bool(marks)

    def requests(self) -> list[Request]:
        """For anything but a command. What is not understood is left to the owner."""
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


def approach_in(question: ToolCallUpdate) -> Call | None:
    """Reads the question that OpenCode puts before a call that names a path outside the project.

    It then asks about the call itself. A command has no paths here, as it runs outside the room.
    """
    if question.kind == "other":
        match question.raw_input:
            case {"filepath": str(path), "parentDir": str()}:
                return Call(approaches=[path])
            case {"command": str(), "directories": list(), "patterns": list()}:
                return Call(approaches=[])
    return None


def _host_in(url: object) -> str | None:
    try:
        return urlsplit(url).hostname if isinstance(url, str) else None
    except ValueError:
        return None

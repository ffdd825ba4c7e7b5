"""Defines what each agent's `sessions` module tells of the conversations that its program saves.

Those files are the owner's. They are only ever read, and may be half written or damaged.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from ringback_local.agents.adapter import Setup
from ringback_local.agents.protocol import Start

Activity = Literal["closed", "open", "busy"]

_RETOLD_BYTES = 2_000_000


class Topic(NamedTuple):
    """Where a session was held, and its title or else its first request."""

    folder: Path
    text: str


class Sessions(Protocol):
    """The functions that an agent's `sessions` module must provide."""

    def files(self, setup: Setup, projects: list[Path]) -> dict[str, Path]:
        """Returns each session's file by its id, for at least those in or under `projects`."""

    def topic(self, setup: Setup, file: Path, projects: list[Path]) -> Topic | None:
        """Returns a session's topic, or None if the owner has not spoken in it in `projects`."""

    def activity(self, setup: Setup, session: str, file: Path) -> Activity:
        """Returns whether a session is open in its program, and whether it is in mid-turn."""

    def forking(self, setup: Setup, start: Start, session: str, file: Path) -> Start:
        """Returns `start`, changed so that the run begins from a copy of the session."""

    def cost(self, file: Path) -> float:
        """Returns the dollars from which the program will count, if it continues a session."""


def entries(lines: Iterable[bytes], *marks: bytes) -> Iterator[dict[str, Any]]:
    """Yields the JSON objects on the lines that hold any of `marks`, skipping damaged ones."""
    for line in lines:
        if any(mark in line for mark in marks):
            entry = None
            with suppress(ValueError, RecursionError):
                entry = json.loads(line)
            if isinstance(entry, dict):
                yield entry


def last_words(file: Path) -> str:
    """Returns what the owner and the agent last said in either program's file, without tools."""
    said = []
    for entry in entries(last_lines(file, _RETOLD_BYTES)[::-1], b'"role"'):
        if entry.get("isMeta") or entry.get("type") not in ("user", "assistant", "response_item"):
            continue
        match entry.get("message") or entry.get("payload"):
            case {"role": "user" | "assistant" as role, "content": content}:
                parts = content if isinstance(content, list) else [{"text": content}]
                texts = (each.get("text") for each in parts if isinstance(each, dict))
                said += [f"[{role}, at the desk] {text}" for text in texts if text]
    return "\n".join(said)


def last_lines(file: Path, size: int) -> list[bytes]:
    """Returns the lines in a file's last `size` bytes, last first. The earliest may be cut."""
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - size))
        return opened.read().splitlines()[::-1]


def is_in(folder: Path, projects: list[Path]) -> bool:
    return any(map(folder.is_relative_to, projects))

"""Reads the sessions that Claude Code has saved.

The SDK's own listing takes a second to import and leaves out sub-folders. `claude agents` takes a
third of one, and calls a session busy for as long as a background command runs.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ringback_local.agents.adapter import UUID, Setup
from ringback_local.agents.claude.launch import config_of, folder_for
from ringback_local.agents.protocol import Start
from ringback_local.agents.saved_sessions import Activity, Topic, entries, is_in, last_lines

_TAIL_BYTES = 128_000  # It writes a session's title again as the file grows.
_NAME_BEFORE_HASH = 200
_CLOCK_SLACK_SECONDS = 5
_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_NOT_TYPED = re.compile(r"\s*(<[a-z]+[-_][\w-]+>|\[Request interrupted)")


def files(setup: Setup, projects: list[Path]) -> dict[str, Path]:
    """Returns the sessions in the folders whose names begin as a project's does."""
    config = config_of(setup)
    names = tuple(folder_for(each, config).name[:_NAME_BEFORE_HASH] for each in projects)
    folders = (each for each in config.glob("projects/*") if each.name.startswith(names))
    saved = (file for folder in folders for file in folder.glob("*.jsonl"))
    return {file.stem: file for file in saved if UUID.fullmatch(file.stem)}


def topic(setup: Setup, file: Path, projects: list[Path]) -> Topic | None:
    """Returns a session's folder, with the owner's title, Claude's, or else the first request."""
    folder, request = _beginning(file)
    latest: dict[str, Any] = {}
    marks = (b'"customTitle"', b'"aiTitle"', b'"relocatedCwd"')
    for entry in entries(last_lines(file, _TAIL_BYTES), *marks):
        latest = entry | latest
    where = Path(str(latest.get("relocatedCwd") or folder))
    text = latest.get("customTitle") or latest.get("aiTitle") or request
    return Topic(where, str(text)) if text and is_in(where, projects) else None


def activity(setup: Setup, session: str, file: Path) -> Activity:
    """Returns what the running programs say of a session. One that awaits an answer is not busy."""
    statuses = [each.get("status") for each in _running(setup, session)]
    if "busy" in statuses:
        return "busy"
    return "open" if statuses else "closed"


def forking(setup: Setup, start: Start, session: str, file: Path) -> Start:
    """Has Claude Code fork the session, in plan mode if the desk has yet to approve a plan."""
    plans = False
    with file.open("rb") as lines:
        for entry in entries(lines, b'"permissionMode"', b'"plan_mode'):
            match entry:
                case {"attachment": {"type": "plan_mode" | "plan_mode_exit" as change}}:
                    plans = change == "plan_mode"
                case {"type": "user", "permissionMode": mode}:
                    plans = mode == "plan"
    changes = {"session": session, "forks": True, "plans": plans or start.plans}
    return start.model_copy(update=changes)


def cost(file: Path) -> float:
    """Returns the cost that a session last saved, which Claude Code counts on from."""
    usd = 0.0
    with file.open("rb") as lines:
        for entry in entries(lines, b'"cost-state"'):
            match entry:
                case {"type": "cost-state", "totalCostUSD": float(total) | int(total)}:
                    usd = total
    return usd


def _beginning(file: Path) -> tuple[str, str]:
    """Returns the folder in which a session began, and its first request or else command."""
    folder = command = ""
    with file.open("rb") as lines:
        for entry in entries(lines, b'"user"'):
            is_aside = any(map(entry.get, ("isMeta", "isSidechain", "isCompactSummary")))
            if entry.get("type") != "user" or is_aside:
                continue
            folder = folder or str(entry.get("cwd", ""))
            for text in _texts_of(entry):
                if not _NOT_TYPED.match(text):
                    return folder, text
                command = command or " ".join(_COMMAND.findall(text))
    return folder, "" if command.strip() in ("/clear", "/exit") else command


def _texts_of(entry: dict[str, Any]) -> list[str]:
    """Returns the pieces of text in a user's message, leaving out tools' results and pictures."""
    match entry:
        case {"message": {"content": str(text)}}:
            return [text]
        case {"message": {"content": list(blocks)}}:
            return [str(b["text"]) for b in blocks if isinstance(b, dict) and b.get("text")]
    return []


def _running(setup: Setup, session: str) -> Iterator[dict[str, Any]]:
    """Yields the status of each program that has a session open. One that was killed leaves its."""
    for file in config_of(setup).glob("sessions/*.json"):
        with suppress(OSError, psutil.Error, KeyError, TypeError, ValueError):
            for status in entries([file.read_bytes()], session.encode()):
                process = psutil.Process(status["pid"])
                started = status["startedAt"] / 1000 + _CLOCK_SLACK_SECONDS
                is_same = process.create_time() < started and process.status() != "zombie"
                if is_same and status["sessionId"] == session:
                    yield status

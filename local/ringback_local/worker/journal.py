"""Records a task's conversation, in one form whichever agent held it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from textwrap import indent
from typing import Literal

from pydantic import BaseModel

from ringback_local.agents.protocol import Decision
from ringback_local.agents.toolkit.text import clipped
from ringback_local.machine.installation import Installation
from ringback_local.machine.json_lines import append_line
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.private_files import make_directory, replace_file
from ringback_runtime.store.records import Prose
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible

Speaker = Literal["prompt", "agent", "request", "tool", "check"]

JOURNAL = "conversation.jsonl"

_SESSIONS = "sessions.json"
_LONGEST_ENTRY = 50_000
_LONGEST_STORY = 40_000
_LONGEST_RETOLD = {"agent": 4000, "request": 1500, "tool": 600, "check": 1500}


class Entry(BaseModel):
    """One item of a journal: who said what, and when."""

    at: float
    speaker: Speaker
    text: Prose


class Journal:
    """The file that records one task's prompts, replies, requests and checks."""

    def __init__(self, installation: Installation, task: Task) -> None:
        self._installation = installation
        self._task = task
        self._file = installation.folder_of(task) / JOURNAL
        self._sessions = self._file.with_name(_SESSIONS)

    def add(self, speaker: Speaker, text: str) -> None:
        """Appends an entry, with secrets redacted and the middle of very long text left out."""
        context = self._installation.context()
        kept = clipped(context.redact(text), _LONGEST_ENTRY)
        entry = Entry(at=context.clock.time(), speaker=speaker, text=kept)
        make_directory(self._file.parent)
        append_line(self._file, entry)

    def add_request(self, request: Request, decision: Decision) -> None:
        """Appends a request, with how it was decided."""
        verdict = "Allowed." if decision.allow else f"Refused. {decision.reason}"
        verdict = decision.reason if decision.replies else verdict
        asked = "\n".join(filter(None, request.texts))
        self.add("request", f"{request.kind}: {asked}\n{verdict}")

    def add_session(self, session: str) -> None:
        """Notes that the agent keeps its own record under this name. A task has only its latest."""
        if session not in (known := self.sessions()):
            replace_file(self._sessions, json.dumps(sorted([*known, session])))

    def sessions(self) -> list[str]:
        return json.loads(self._sessions.read_bytes()) if self._sessions.exists() else []

    def erase(self) -> None:
        self._file.unlink(missing_ok=True)
        self._sessions.unlink(missing_ok=True)

    def story(self) -> str:
        """Returns what agents have said and done so far, in brief, with the latest kept longest."""
        done = (each for each in self.entries() if each.speaker != "prompt")
        lines = [f"[{e.speaker}] {clipped(e.text, _LONGEST_RETOLD[e.speaker])}" for e in done]
        whole = "\n".join(lines)
        if len(whole) <= _LONGEST_STORY:
            return whole
        start, end = whole[: _LONGEST_STORY // 5], whole[-_LONGEST_STORY * 4 // 5 :]
        return f"{start}\n[The middle is left out.]\n{end}"

    def as_json(self) -> str:
        return json.dumps([each.model_dump() for each in self.entries()], indent=2)

    def as_markdown(self) -> str:
        task = self._task
        parts = [f"# Task {task.id} in {task.project}, with {' and then '.join(task.agents)}"]
        for entry in self.entries():
            text = visible(entry.text.strip())
            parts.append(f"## {entry.speaker.capitalize()}")
            parts.append(text if entry.speaker == "agent" else indent(text, "    "))
        return "\n\n".join(parts)

    def entries(self) -> Iterator[Entry]:
        """Yields the entries in order. A forked task's begin with its parent's, up to the fork."""
        context, task = self._installation.context(), self._task
        if task.forked_from:
            parent = Journal(
                self._installation, context.read().require(Task, str(task.forked_from))
            )
            yield from (each for each in parent.entries() if each.at <= task.created_at)
        if not self._file.exists():
            return
        for line in self._file.read_bytes().splitlines():
            with suppress(ValueError):  # Half written when Ringback was killed.
                yield Entry.model_validate_json(line, context=context.redact)


def sessions_of_all_tasks(installation: Installation) -> set[str]:
    """Returns the names of the sessions that agents have kept for this machine's tasks."""
    names: set[str] = set()
    for file in installation.data_dir.glob(f"tasks/*/{_SESSIONS}"):
        with suppress(OSError, ValueError):
            names.update(json.loads(file.read_bytes()))
    return names

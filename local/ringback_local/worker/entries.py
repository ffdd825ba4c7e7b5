"""Works a driver's reports into transcript entries, and holds those that have yet to be stored."""

import itertools
import math
from typing import Any, Literal, NamedTuple

from ringback_local.agents.protocol import LONGEST_TEXT, CallBegan, CallEnded, Said, Saying, ToDos
from ringback_local.worker.excerpts import Excerpts
from ringback_runtime.tasks.progress import ToDo
from ringback_runtime.tasks.transcript import Change, Entry

Report = Saying | Said | CallBegan | CallEnded | ToDos

_BYTES_AT_ONCE = 40_000
_MOST_UNSTORED = 1000
_MOST_TO_DOS = 100


class Step(NamedTuple):
    """The start or end of a command that Ringback runs itself. No driver can report one."""

    title: str
    command: str
    state: Literal["running", "done", "failed", "stopped"] = "running"
    output: str = ""


class OwnWords(NamedTuple):
    """What Ringback says between an agent's turns."""

    text: str


class Entries:
    """One run's entries that can still change, or that the store lacks."""

    def __init__(self, run: int) -> None:
        self._has_driver = False
        self._step: Entry | None = None
        self._run, self._numbers, self._latest_at = run, itertools.count(), 0.0
        self._unstored: dict[str, Entry] = {}
        self._gap: Entry | None = None
        self._calls: dict[str, Entry] = {}
        self._subagents: dict[str, str] = {}
        self._draft: Entry | None = None
        self._pieces = ""
        self._to_dos: list[ToDo] = []
        self._stored = Change([], [], is_open=False)

    @property
    def is_open(self) -> bool:
        """Whether the driver that last reported is still there, or a step has yet to end."""
        return self._has_driver or self._step is not None

    def apply(self, at: float, report: Report | Step | OwnWords | None, excerpts: Excerpts) -> None:
        """Takes in a report that arrived at this time, or None for the driver's end."""
        self._has_driver = isinstance(report, Report)
        match report:
            case Step(title=title, command=command, state=state, output=output):
                step = self._step or self._new(at, kind="step", tool=title)
                texts = {"subject": excerpts.subject(command), "text": excerpts.output(output)}
                step = self._put(step, state=state, **texts)
                self._step = step if state == "running" else None
            case OwnWords(text=text):
                self._put(self._new(at, kind="remark"), text=text)
            case Saying(text=text, is_first=is_first):
                self._draft = self._draft or self._new(at, kind="words", state="running")
                self._pieces = (("" if is_first else self._pieces) + text)[:LONGEST_TEXT]
            case Said(text=text, subagent=""):
                self._end_draft(at, excerpts.words(text))
            case Said(text=text, subagent=subagent):
                if words := excerpts.words(text):
                    name = self._name_of(subagent)
                    self._put(self._new(at, kind="words", subagent=name), text=words)
            case CallBegan():
                self._begin_call(at, report, excerpts)
            case CallEnded(id=call_id, state=state, output=output):
                call = self._calls.pop(call_id, None) or self._new(at, kind="call", tool="Tool")
                self._put(call, state=state, text=excerpts.output(output))
            case ToDos(items=items):
                self._to_dos = _to_dos_of(items, excerpts)
            case None:
                self._end_draft(at, excerpts.draft(self._pieces))
                for call in self._calls.values():
                    self._put(call, state="stopped")
                self._calls.clear()

    def show_draft(self, excerpts: Excerpts) -> None:
        """Brings the message that is arriving up to date, with as much as can safely be shown."""
        if self._draft and (words := excerpts.draft(self._pieces)) != self._draft.text:
            self._draft = self._put(self._draft, text=words)

    def next_change(self) -> Change | None:
        """Returns as much of what the store lacks as suits one commit, or None if it has all."""
        batch, room = [self._gap] if self._gap else [], _BYTES_AT_ONCE
        rest = iter(self._unstored.values())
        while room > 0 and (entry := next(rest, None)):
            batch.append(entry)
            room -= entry.size
        change = Change(batch, self._to_dos, self.is_open or next(rest, None) is not None)
        return change if batch or change[1:] != self._stored[1:] else None

    def note_stored(self, change: Change) -> None:
        self._stored, self._gap = change, None
        for each in change.entries:
            self._unstored.pop(each.id, None)

    def _begin_call(self, at: float, began: CallBegan, excerpts: Excerpts) -> None:
        """Adds a call, or what is new of it. Any message that broke off before it is over."""
        if not (call := self._calls.get(began.id)):
            if not began.subagent:
                self._end_draft(at, excerpts.draft(self._pieces))
            name = self._name_of(began.subagent)
            call = self._new(at, kind="call", state="running", subagent=name)
        tool, subject = excerpts.line(began.tool), excerpts.subject(began.subject)
        self._calls[began.id] = self._put(call, tool=tool, subject=subject)
        if tool == "Subagent":
            self._subagents[began.id] = excerpts.line(began.subject)

    def _end_draft(self, at: float, words: str) -> None:
        """Puts a finished message in place of the one that was arriving, if there was one."""
        draft, self._draft, self._pieces = self._draft, None, ""
        if words or (draft and draft.text):
            self._put(draft or self._new(at, kind="words"), state="done", text=words)

    def _name_of(self, subagent: str) -> str:
        """Returns what a subagent was asked to do, or else a number. The agent itself has none."""
        if subagent and not self._subagents.get(subagent):
            numbered = sum(each.startswith("#") for each in self._subagents.values())
            self._subagents[subagent] = f"#{numbered + 1}"
        return self._subagents.get(subagent, "") if subagent else ""

    def _new(self, at: float, **fields: Any) -> Entry:
        """Returns a new entry, which is later than every other even if the clock went back."""
        self._latest_at = max(at, math.nextafter(self._latest_at, math.inf))
        number = f"{self._run}.{next(self._numbers)}"
        return Entry(id=number, run=self._run, at=self._latest_at, **fields)

    def _put(self, entry: Entry, **changes: Any) -> Entry:
        """Holds a changed entry for the store. If too many wait, a gap replaces the earliest."""
        changed = self._unstored[entry.id] = entry.model_copy(update=changes)
        if len(self._unstored) > _MOST_UNSTORED:
            lost = self._unstored.pop(next(iter(self._unstored)))
            self._gap = self._gap or Entry(id=lost.id, run=lost.run, at=lost.at, kind="gap")
        return changed


def _to_dos_of(items: list[ToDo], excerpts: Excerpts) -> list[ToDo]:
    """Returns a to-do list as it is stored. If it is too long, its last item says so."""
    kept = [ToDo(text=excerpts.line(e.text), status=e.status) for e in items[:_MOST_TO_DOS]]
    if more := len(items) - len(kept):
        kept.append(ToDo(text=f"[{more} more are left out]"))
    return kept

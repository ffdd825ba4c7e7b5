"""Serves a task's conversation: its latest part, each change, earlier parts, and a call's output.

The owner's words come from the task, and the agent's from its transcript. For runs that have no
transcript, since an earlier release made them, the agent's answers stand in.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from pydantic import Field

from ringback_handlers.long_poll import await_change
from ringback_handlers.page.chat import styled
from ringback_handlers.page.request import PageRequest
from ringback_runtime.access.origin import Origin
from ringback_runtime.actions.action import Arguments
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.slash_commands import command_in
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.timeline import events_of
from ringback_runtime.tasks.transcript import Entry, Transcript, page_of
from ringback_runtime.text.literal import legible
from ringback_runtime.utterances import FORGOTTEN, Utterance, conversation_of

Json = dict[str, Any]

_WAIT_SECONDS = 10  # A request that its browser has left holds its place for this long.
_NO_WAIT_PAUSE_SECONDS = 2
_LAST_WORDS_SECONDS = 15
_ENTRIES_AT_ONCE = 40
_PAGES_AT_ONCE = 20
_BYTES_AT_ONCE = 150_000
_MOST_ANSWERS = 10


class _Which(Arguments):
    task: int = Field(ge=1, le=10**9)


# What the browser has, as the last reply gave it.
class _Seen(Arguments):
    edition: str
    page: int = Field(ge=0)
    revision: int = Field(ge=0)
    messages: int = Field(ge=0)
    phase: str


class _Following(_Which):
    seen: _Seen | None = None


class _Earlier(_Which):
    before: int = Field(ge=0)


class _Call(_Which):
    page: int = Field(ge=0)
    id: str


def follow(page: PageRequest) -> Json:
    """Returns the latest part of a task's conversation, or waits for what the browser lacks.

    The reply's `pause` is how long to wait before asking again. It is None once nothing can come.
    """
    wanted = page.body(_Following)

    def look() -> tuple[Transaction, _Seen]:
        view = page.read()
        return view, _now_seen(view, view.require(Task, str(wanted.task)))

    def is_news(found: tuple[Transaction, _Seen]) -> bool:
        return found[1] != wanted.seen or found[1].phase == "over"

    (view, now), could_wait = await_change(page.context, page.host, look, is_news, _WAIT_SECONDS)
    task = view.require(Task, str(wanted.task))
    latest = _latest_of(view, task)
    news = wanted.seen and _since(view, task, wanted.seen, now)
    pause = 0 if could_wait else _NO_WAIT_PAUSE_SECONDS
    is_this_runs = latest.run == task.run and task.state is not State.QUEUED
    return (news or _opening(view, task)) | {
        "seen": now.model_dump(),
        "run": task.run if task.state in (State.RUNNING, State.WAITING) else None,
        "is_waiting": task.state is State.WAITING,
        "is_at_work": task.state is State.RUNNING and is_this_runs and latest.is_open,
        "dropped": _dropped_messages(task),
        "to_dos": [each.model_dump() for each in latest.to_dos if is_this_runs],
        "pause": None if now.phase == "over" else pause,
    }


def earlier(page: PageRequest) -> Json:
    """Returns the part of a task's transcript that comes before a page."""
    wanted, view = page.body(_Earlier), page.read()
    latest = _latest_of(view, view.require(Task, str(wanted.task)))
    return _part_before(view, latest, min(wanted.before, latest.number + 1))


def output(page: PageRequest) -> Json:
    """Returns what one tool call gave the agent."""
    wanted, view = page.body(_Call), page.read()
    found = page_of(view, _latest_of(view, view.require(Task, str(wanted.task))), wanted.page)
    for entry in found.entries if found else ():
        if entry.id == wanted.id:
            return {"text": entry.text}
    raise RingbackError("that output is no longer kept")


OPERATIONS = {"transcript": follow, "transcript-earlier": earlier, "transcript-output": output}


def _latest_of(view: Transaction, task: Task) -> Transcript:
    return view.get(Transcript, task.key) or Transcript(key=task.key)


def _now_seen(view: Transaction, task: Task) -> _Seen:
    """Returns what a browser that is up to date has seen. With a new edition, it starts afresh."""
    latest = _latest_of(view, task)
    phase = f"{task.state} {task.run}"
    if not task.is_unfinished:  # A worker learns that its task was stopped only afterwards.
        is_recent = any(view.now - e.at < _LAST_WORDS_SECONDS for e in events_of(view, task)[-1:])
        phase = "ending" if latest.is_open and is_recent else "over"
    return _Seen(
        edition=f"{latest.began_at} {task.description == FORGOTTEN}",
        page=latest.number,
        revision=latest.revision,
        messages=1 + len(task.followups),
        phase=phase,
    )


def _since(view: Transaction, task: Task, seen: _Seen, now: _Seen) -> Json | None:
    """Returns the messages and entries that a browser lacks, or None if it must start afresh."""
    latest = _latest_of(view, task)
    is_near = max(latest.first_kept, now.page - _PAGES_AT_ONCE) <= seen.page <= now.page
    if seen.edition != now.edition or seen.messages > now.messages or not is_near:
        return None
    pages = list(filter(None, (page_of(view, latest, n) for n in range(seen.page, now.page + 1))))
    if sum(each.closed_bytes for each in pages if each is not latest) > _BYTES_AT_ONCE:
        return None
    entries = _entries_of(view, pages, after=seen.revision)
    return {"entries": entries, "messages": _messages_of(task)[seen.messages :]}


def _opening(view: Transaction, task: Task) -> Json:
    """Returns all of the owner's messages, and the latest part of the transcript."""
    latest = _latest_of(view, task)
    part = _part_before(view, latest, latest.number + 1)
    part["entries"] += _answers_before(view, task, latest)
    return part | {"is_afresh": True, "messages": _messages_of(task)}


def _part_before(view: Transaction, latest: Transcript, before: int) -> Json:
    """Returns a screenful or two of entries from the pages before one, and where those begin."""
    pages: list[Transcript] = []
    first, count, size = before, 0, 0
    while first > max(latest.first_kept, before - _PAGES_AT_ONCE):
        if page := page_of(view, latest, first := first - 1):
            pages.insert(0, page)
            count, size = count + len(page.entries), size + sum(e.size for e in page.entries)
        if count >= _ENTRIES_AT_ONCE or size > _BYTES_AT_ONCE:
            break
    has_more = first > latest.first_kept
    start = {
        "before": first if has_more else None,
        "follows": pages[0].follows if pages and has_more else 0,
        "dropped_up_to": _dropped_up_to(view, latest) if not has_more else None,
    }
    return {"entries": _entries_of(view, pages), "start": start}


def _dropped_up_to(view: Transaction, latest: Transcript) -> float | None:
    """Returns the time of the last entry that was dropped for the sake of room, if any was."""
    first = page_of(view, latest, latest.first_kept) if latest.first_kept else None
    return first.follows if first else None


def _entries_of(view: Transaction, pages: Iterable[Transcript], after: int = 0) -> list[Json]:
    """Returns the latest form of each entry on these pages that was stored after a revision."""
    found = {e.id: (e, page.number) for page in pages for e in page.entries if e.revision > after}
    return [_shown(view, entry) | {"page": number} for entry, number in found.values()]


def _shown(view: Transaction, entry: Entry) -> Json:
    """Returns an entry as the page's scripts take it. A call's output waits to be asked for."""
    shown = entry.model_dump(exclude={"text"})
    if entry.kind in ("words", "remark"):
        return shown | {"spans": styled([Piece(text=entry.text, style="markdown")], view.redact)}
    return shown | {"has_output": bool(entry.text)}


def _messages_of(task: Task) -> list[Json]:
    """Returns the request and each follow-up, with who sent it unless that was the owner."""
    first = "A schedule" if task.schedule else _sender_of(task.origin)
    messages = [(task.description, task.created_at, first)]
    for each in task.followups:
        messages.append(
            (each.text, each.at, "Ringback" if each.is_round else _sender_of(each.origin))
        )
    return [{"text": legible(text), "at": at, "sender": sender} for text, at, sender in messages]


def _dropped_messages(task: Task) -> list[int]:
    """Returns the places, among the messages, of those that a Stop left unfinished.

    A command that needed no work is closed in the same way, so commands are passed over.
    """
    return [
        number
        for number, each in enumerate(task.followups, 1)
        if each.state == "cancelled" and not command_in(each.text, each.origin)
    ]


def _sender_of(origin: Origin | None) -> str:
    if origin and origin.is_api:
        return "The API"
    return "A group chat" if origin and origin.place.is_group else ""


def _answers_before(view: Transaction, task: Task, latest: Transcript) -> list[Json]:
    """Returns the last few answers of runs that left no transcript, as entries."""
    if latest.first_run == 1:
        return []
    answers = (
        each
        for each in view.scan(Utterance, conversation_of(task.id), descending=True)
        if each.speaker == "agent" and not (latest.first_run and each.at >= latest.began_at)
    )
    entries = [
        Entry(id=each.key, run=0, at=each.at, kind="words", text=legible(each.text))
        for each in islice(answers, _MOST_ANSWERS + 1)
    ]
    for each in entries[_MOST_ANSWERS:]:
        each.kind, each.text = "gap", ""
    return [_shown(view, each) for each in entries]

"""Serves the page's lists of tasks: Home, and the list that can be searched and filtered.

Each reads a bounded number of tasks, so it is as quick with thousands as with a few.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Literal

from pydantic import Field

from ringback_handlers.page.request import Operations, PageRequest
from ringback_handlers.page.tasks import outline
from ringback_runtime.actions.action import Arguments
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.public_json import numbers_before
from ringback_runtime.tasks.task import UNDECIDED, UNFINISHED, State, Task
from ringback_runtime.text.terms import terms_in
from ringback_runtime.utterances import Utterance

_AT_A_TIME = 25
_MOST_RESULTS = 10
_MOST_RECENT = 3
_MOST_READ = 300
_MOST_TERMS = 12
_STOPPED = (State.FAILED, State.CANCELLED, State.INTERRUPTED)

_Show = Literal["", "running", "undecided", "done", "stopped"]
_SHOWN: dict[_Show, tuple[tuple[str, ...], Callable[[Task], bool]]] = {
    "": ((*State, UNDECIDED), lambda _task: True),
    "running": (UNFINISHED, lambda task: task.is_unfinished),
    "undecided": ((UNDECIDED,), lambda task: task.is_undecided),
    "done": ((State.DONE, UNDECIDED), lambda task: task.state is State.DONE),
    "stopped": ((*_STOPPED, UNDECIDED), lambda task: task.state in _STOPPED),
}
"""For each choice of tasks, the listings that hold them and the test that picks them out."""


# Which tasks to list.
class _Filter(Arguments):
    words: str = Field("", max_length=200)
    show: _Show = ""
    project: str = Field("", max_length=200)
    before: int | None = Field(None, ge=1)
    """The last page's `next`."""

    def admits(self, task: Task) -> bool:
        return self.project in ("", task.project) and _SHOWN[self.show][1](task)


def show_home(page: PageRequest) -> dict[str, Any]:
    """Returns the results that wait for the owner, the tasks under way, and the latest others."""
    view = page.read()
    undecided = list(islice(view.scan(Task, UNDECIDED, descending=True), _MOST_RESULTS + 1))
    waiting = {task.id: task for task in (*_unread(view), *undecided)}
    results = sorted(waiting.values(), key=lambda task: -task.queued_at)
    recent = islice(_latest_first(view, (State.DONE, *_STOPPED)), _MOST_RESULTS + _MOST_RECENT)
    others = islice((task for task in recent if task.id not in waiting), _MOST_RECENT)
    return {
        "results": [outline(view, task) for task in results[:_MOST_RESULTS]],
        "has_more": len(results) > _MOST_RESULTS,
        "running": [outline(view, task) for task in _latest_first(view, UNFINISHED)],
        "recent": [outline(view, task) for task in others],
    }


def list_tasks(page: PageRequest) -> dict[str, Any]:
    """Returns one page of the tasks that fit, with the `before` of the next page if there is one.

    The first page has those that were started or continued last. The rest go by number, and so
    may repeat some of those.
    """
    view, wanted = page.read(), page.body(_Filter)
    if wanted.words:
        found = list(filter(wanted.admits, _search(view, wanted.words)))
        shown = [outline(view, task) for task in found[: 2 * _AT_A_TIME]]
        return {"tasks": shown, "is_cut": len(found) > len(shown)}
    numbers = numbers_before(view, wanted.before)
    tasks: Iterable[Task] = (view.require(Task, str(each)) for each in numbers)
    if wanted.before is None:
        tasks = _latest_first(view, _SHOWN[wanted.show][0])
    read: set[int] = set()
    shown = []
    for task in tasks:
        if len(shown) == _AT_A_TIME or len(read) == _MOST_READ:
            return {"tasks": shown, "next": 1 + next(n for n in numbers if n not in read)}
        read.add(task.id)
        if wanted.admits(task):
            shown.append(outline(view, task))
    return {"tasks": shown}


def _unread(view: Transaction) -> Iterator[Task]:
    """Yields the latest ended tasks whose results the owner has yet to get."""
    for notice in islice(view.scan(Notice, "result", descending=True), _MOST_RESULTS):
        task = view.get(Task, str(notice.task)) if notice.task and not notice.is_in_chat else None
        if task and not task.is_unfinished:
            yield task


def _latest_first(view: Transaction, listings: Iterable[str]) -> Iterator[Task]:
    """Yields the tasks of these listings: those under way, and then by when each was last asked."""
    scans = (view.scan(Task, listing, descending=True) for listing in listings)
    return heapq.merge(*scans, key=_recency)


def _recency(task: Task) -> tuple[bool, float, int]:
    return not task.is_unfinished, -task.queued_at, -task.id


def _search(view: Transaction, words: str) -> list[Task]:
    """Returns the task with this number, and those in whose conversation all the words were said.

    The index holds whole words, so the latest tasks are also matched by parts of words.
    """
    terms = set(terms_in(words)[:_MOST_TERMS])
    said: dict[int, set[str]] = {}
    for each in view.search(Utterance, sorted(terms), limit=_MOST_READ) if terms else ():
        if each.task:
            said.setdefault(each.task, set()).update(terms.intersection(terms_in(each.text)))
    parts = words.casefold().split()
    latest = islice(view.scan(Task, "all", descending=True), _MOST_READ // 3)
    numbers = chain(
        (number for number, heard in said.items() if heard == terms),
        (task.id for task in latest if all(part in _text_of(task) for part in parts)),
    )
    found = sorted((view.require(Task, str(each)) for each in set(numbers)), key=_recency)
    number = words.casefold().removeprefix("task").strip(" #")
    named = view.get(Task, number) if number.isascii() and number.isdigit() else None
    return [named, *(task for task in found if task is not named)] if named else found


def _text_of(task: Task) -> str:
    followups = (each.text for each in task.followups)
    return " ".join((task.project, task.description, task.summary, *followups)).casefold()


OPERATIONS: Operations = {"home": show_home, "tasks": list_tasks}

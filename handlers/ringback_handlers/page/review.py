"""Serves a task's check, its list of changed files, and each file's lines or pictures.

Only `review` and `check-report` can change their answers. The rest are asked for by version.
"""

from typing import Any

from pydantic import Field

from ringback_handlers.page.request import Operations, PageRequest
from ringback_handlers.reports.changes import Changes, Replaced, check_report, labels_of
from ringback_handlers.reports.colours import colour, without_colours
from ringback_handlers.reports.rows import stretch
from ringback_runtime.actions.action import Arguments
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible

_ROWS_AT_A_TIME = 400


# Which task's review to show.
class _Which(Arguments):
    task: int = Field(ge=1, le=10**9)


# Which page of its list of files, and the version that the browser was told of.
class _WhichPage(_Which):
    page: int = Field(ge=0, le=10**6)
    version: str


# Which file on that page, and from which of its rows.
class _WhichFile(_WhichPage):
    file: str
    start: int = Field(0, ge=0, le=10**9)
    has_colours: bool = False


def show_check(page: PageRequest) -> dict[str, Any]:
    """Returns what a task's check and proof found."""
    view = page.read()
    return check_report(view, view.require(Task, str(page.body(_Which).task)))


def show_review(page: PageRequest) -> dict[str, Any]:
    """Returns the totals of a task's changes, the versions of its list's pages, and the first."""
    changes = _changes(page, page.body(_Which))
    totals = changes.diff.model_dump(include={"files", "added", "removed", "pages"})
    first = _files(changes, 0)
    return totals | {"is_so_far": changes.is_so_far, "notes": changes.notes, "first": first}


def list_files(page: PageRequest) -> dict[str, Any]:
    """Returns one page of the list of a task's changed files."""
    changes = _changes(page, which := page.body(_WhichPage))
    if changes.diff.pages[which.page : which.page + 1] != [which.version]:
        raise Replaced
    return {"files": _files(changes, which.page)}


def show_file(page: PageRequest) -> dict[str, Any]:
    """Returns a file's pictures, or some of its rows and where the next begin."""
    changes = _changes(page, which := page.body(_WhichFile))
    if (file := changes.file(which.page, which.file)).version != which.version:
        raise Replaced
    every = changes.rows(file)
    rows = stretch(every, which.start, _ROWS_AT_A_TIME)
    if which.has_colours:
        colour([(file.path, rows)])
    else:
        without_colours(rows)
    return {
        "pictures": changes.pictures(file),
        "rows": [{"kind": e.kind, "old": e.old, "new": e.new, "tokens": e.tokens} for e in rows],
        "left": max(len(every) - which.start - len(rows), 0),
    }


def _changes(page: PageRequest, which: _Which) -> Changes:
    view = page.read()
    return Changes(view, view.require(Task, str(which.task)))


def _files(changes: Changes, number: int) -> list[dict[str, Any]]:
    """Returns the files on a page of the list, as the browser draws them."""
    return [
        file.model_dump(include={"id", "added", "removed", "version"})
        | {
            "path": visible(file.path),
            "old_path": visible(file.old_path),
            "labels": labels_of(file),
            "notes": list(map(visible, file.notes)),
            "starts_open": changes.starts_open(file),
        }
        for file in changes.page(number)
    ]


OPERATIONS: Operations = {
    "check-report": show_check,
    "review": show_review,
    "review-files": list_files,
    "review-file": show_file,
}

"""Reads a task's changes and its check from the store, as the page and the report show them."""

import base64
import re
from typing import Any

from ringback_handlers.reports.rows import Row, rows_in
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.files import picture_type
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.diffs import (
    ChangedFile,
    CheckOutput,
    Diff,
    DiffPart,
    Status,
    digest_of,
)
from ringback_runtime.tasks.evidence import outcome_in_words
from ringback_runtime.tasks.task import Patch, State, Task
from ringback_runtime.text.literal import visible

_MOST_OPEN, _MOST_LINES_OPEN = 5, 400
_CUT = re.compile(r"\n\[Cut here\. For the rest: [^\n]*\]\Z")
_STATUSES: dict[str, Status] = {
    "new file": "added",
    "deleted file": "removed",
    "rename to": "renamed",
}


class Replaced(RingbackError):
    """Raised when a file or a part is asked for that the task's diff no longer has."""

    def __init__(self) -> None:
        super().__init__("the task's changes are no longer as they were listed")


class Changes:
    """One task's stored diff, in either format."""

    def __init__(self, tx: Transaction, task: Task) -> None:
        self._tx, self._task = tx, task
        self._old: dict[str, DiffPart] = {}
        diff = tx.get(Diff, task.key)
        if diff is None and (patch := tx.get(Patch, task.key)):
            diff, self._old[task.key] = _converted(task, patch.text)
        self._is_stored = diff is not None
        self.diff = diff or Diff(key=task.key, run=task.run)
        self.is_so_far = task.is_unfinished

    @property
    def notes(self) -> list[str]:
        """Sentences on the list as a whole, first of all on why it may not be complete."""
        task, diff, said = self._task, self.diff, []
        is_unread = not self._is_stored and task.run and task.changes is None and not task.review
        if not task.is_unfinished and (diff.is_so_far or diff.run < task.run):
            said.append("This list may lack its last changes, until its machine has read them.")
        elif is_unread and task.state in (State.CANCELLED, State.INTERRUPTED):
            said.append("Its machine has not yet said whether it changed any files.")
        elif not (self._is_stored or task.is_unfinished) and task.has_changes:
            said.append(f"Its changes are not stored here. Try: ringback task diff {task.id}")
        measure = task.evidence and task.evidence.measure
        if measure and measure.files > diff.files and any(each.old_path for each in self.page(0)):
            said.append("A renamed file counts once here, and twice above.")
        return said + list(map(visible, diff.notes))

    def page(self, number: int) -> list[ChangedFile]:
        """Returns the files on one page of the list, counting from zero."""
        keys = self.diff.pages[number : number + 1]
        return self._part(keys[0]).files if keys else []

    def file(self, page: int, file_id: str) -> ChangedFile:
        """Returns the file with this id on a page of the list."""
        if file := next((each for each in self.page(page) if each.id == file_id), None):
            return file
        raise Replaced

    def starts_open(self, file: ChangedFile) -> bool:
        """Returns whether a file is shown unasked, as a few short ones are."""
        is_short = (file.added or 0) + (file.removed or 0) <= _MOST_LINES_OPEN
        is_few = self.diff.files <= _MOST_OPEN
        return bool(file.version and is_few and is_short and not file.is_generated)

    def rows(self, file: ChangedFile) -> list[Row]:
        """Returns all of a file's stored rows, as yet without their tokens."""
        return rows_in(self._part(file.part).hunks[file.id]) if file.part else []

    def pictures(self, file: ChangedFile) -> list[dict[str, str]]:
        """Returns each version of a picture: its label, its media type and its content."""
        found = []
        for label, keys in (("Before", file.before), ("After", file.after)):
            content = "".join(self._part(key).base64 for key in keys)
            if media_type := picture_type(base64.b64decode(content[:64])):
                found.append({"label": label, "type": media_type, "base64": content})
        return found

    def _part(self, key: str) -> DiffPart:
        if part := self._old.get(key) or self._tx.get(DiffPart, key):
            return part
        raise Replaced


def labels_of(file: ChangedFile) -> list[str]:
    """Returns the words that stand beside a file's name: its status, and what sort it is."""
    sort = [] if file.form == "text" else [file.form]
    return [file.status, *sort, *(["generated"] if file.is_generated else [])]


def check_report(tx: Transaction, task: Task) -> dict[str, Any]:
    """Returns how a task's check went, with the failing tests and the output, and its proof."""
    check = task.evidence.check if task.evidence else None
    stored = tx.get(CheckOutput, task.key) if task.check else None
    failures = stored.failures if stored and task.check == "failed" else []
    unnamed = max(check.failing - len(failures), 0) if check and failures else 0
    return {
        "result": task.check,
        "outcome": visible(outcome_in_words(check)) if check else "",
        "failures": [
            {"name": visible(each.name), "output": visible(each.output), "starts_open": not number}
            for number, each in enumerate(failures)
        ],
        "unnamed": f"And {unnamed} more, which the output may name." if unnamed else "",
        "command": visible(stored.command) if stored else "",
        "output": (visible(stored.output) or "It printed nothing.") if stored else "",
        "output_label": "Part of the output of" if stored and stored.is_cut else "The output of",
        "output_starts_open": task.check == "failed" and not any(e.output for e in failures),
        "proof_details": list(map(visible, task.proof.details)),
    }


def _converted(task: Task, patch: str) -> tuple[Diff, DiffPart]:
    """Returns the diff, and its only part, that a patch of data format 1 amounts to."""
    text, cuts = _CUT.subn("", patch)
    part = DiffPart(key=task.key)
    for number, section in enumerate(filter(None, re.split(r"(?m)^(?=diff --git )", text))):
        file, hunks = _old_file(str(number), section)
        if hunks:
            file.part, file.version, part.hunks[file.id] = part.key, digest_of(hunks), hunks
        part.files.append(file)
    diff = Diff(
        key=task.key,
        run=task.run,
        files=len(part.files),
        added=sum(each.added or 0 for each in part.files),
        removed=sum(each.removed or 0 for each in part.files),
        pages=[part.key],
    )
    if cuts and part.files:
        part.files[-1].notes.append("It is cut short, and so are its counts.")
        diff.notes.append(
            "This list is incomplete: an earlier Ringback stored only its start, and Keep commits"
            f" the rest too. For all of it, run: ringback task diff {task.id}"
        )
    return diff, part


def _old_file(file_id: str, section: str) -> tuple[ChangedFile, str]:
    """Reads one file's part of a git patch, and returns the file and its hunks."""
    head, at, rest = section.partition("\n@@")
    heading, *remarks = head.strip("\n").split("\n")
    said = {" ".join(line.split(" ")[:2]): line.split(" ", 2)[-1] for line in remarks}
    same_name = re.fullmatch(r'diff --git "?a/(.*) "?b/\1', heading)
    file = ChangedFile(
        id=file_id,
        path=said.get("rename to") or (same_name[1].removesuffix('"') if same_name else heading),
        old_path=said.get("rename from", ""),
        status=next((_STATUSES[each] for each in said if each in _STATUSES), "edited"),
        form="binary" if "Binary files" in said else "text",
        notes=[line for line in remarks if line.startswith(("Not shown", "new mode"))],
    )
    if at:
        file.added, file.removed = rest.count("\n+"), rest.count("\n-")
    return file, f"@@{rest}" if at else ""

"""Defines the ledger, which is this machine's record of one task's changes across all its runs."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from ringback_local.changes.records import Delta, Differences
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tasks.evidence import Standing

T = TypeVar("T")

LEDGER = "ledger.json"
CONTENTS = "contents.pack"
"""The stored files of an imported ledger, until they have joined the project's store."""
UNTOLD = "untold"
"""The name of a marker file: the ledger may have changed since its standing was published."""


@dataclass
class Undone:
    """What one undo took away, saved so that redo can bring it back."""

    applied: Delta
    waiting: Delta
    unkept: Delta = field(default_factory=Delta)
    was_kept: bool = False
    swept_up: list[str] = field(default_factory=list)


@dataclass
class Pushed:
    """What of a task's work one commit of its pull request holds, by the repository's entries."""

    change: Differences
    run: int
    """The task's last run before the commit was made."""
    tidied: Differences = field(default_factory=dict)
    """The files that hooks rewrote, as the task left them and as they were committed."""
    tangled: list[str] = field(default_factory=list)
    """Files with lines of the owner's in them, which they have said may be published."""


@dataclass
class Ledger:
    """The record of one task's changes: which are waiting, applied, kept or undone."""

    top: str
    """The owner's folder, to which the ledger's paths are relative. An import leaves it empty."""
    waiting: Delta = field(default_factory=Delta)
    """What the task has changed in its copy, and that is not in the owner's folder."""
    applied: Delta = field(default_factory=Delta)
    """What has been done to the owner's folder."""
    unkept: Delta = field(default_factory=Delta)
    """The part of `applied` that has come since the last keep, which keep would commit."""
    undone: list[Undone] = field(default_factory=list)
    """What each undo took away, oldest first. Redo brings back the last."""
    unfinished: Delta | None = None
    """A step that the other fields already count as made. After a kill, it is made again."""
    is_kept: bool = False
    is_unsure: bool = False
    """The task worked in the owner's folder and was killed, so later edits may be mixed in."""
    is_midway: bool = False
    """The task's last run left a merge or rebase unfinished, so its files may hold conflicts."""
    started_from: int | None = None
    """A digest of the owner's files as the task's last run found them."""
    started_with: str = ""
    """The project's settings at that time, such as its check."""
    is_pruned: bool = False
    """The record of the applied changes was dropped to save disk, so they cannot be undone."""
    branch: str | None = None
    """The branch that the task switched to, on which a follow-up starts."""
    commits: list[str] = field(default_factory=list)
    """The commits that the task made, or that Ringback made for it."""
    swept_up: list[str] = field(default_factory=list)
    """Files in which the task's commits hold the owner's own edits. Keep clears the list."""
    marked: list[str] = field(default_factory=list)
    """Files that were given to the agent with conflicts in them."""
    approved: list[str] = field(default_factory=list)
    """Changes to guarded files that the owner has said yes to."""
    lent: list[str] = field(default_factory=list)
    """Credential files that the owner has let the task read."""
    ignored: list[str] = field(default_factory=list)
    """Ignored files and folders that the task changed, which stay in its copy."""
    ignored_since: float = 0
    """When the first run to change any of `ignored` began, by the file system's clock."""
    removed: list[str] = field(default_factory=list)
    """Ignored files that the task removed."""
    kept_commits: list[str] = field(default_factory=list)
    """Those of `commits` that keep made, oldest first."""
    kept_run: int = 0
    """The task's last run before keep's last commit."""
    pushed: dict[str, Pushed] = field(default_factory=dict)
    """The last commit pushed to its pull request, and one whose push may have been cut off."""
    base: str = ""
    """The branch that its pull request was last pushed for."""
    described: list[str] = field(default_factory=list)
    """Digests of the title and description that Ringback last gave its pull request."""
    settled: str | None = None
    """The agent's merge of its pull request with the base, until that has been pushed."""
    refusal: str = ""
    """What the agent is told in its next run, of why its work was not committed or pushed."""

    @property
    def standing(self) -> Standing:
        """Where the task's changes are, in one word: waiting, applied, kept, undone or none."""
        if self.waiting:
            return "waiting"
        if self.applied or self.is_pruned:
            return "kept" if self.is_kept else "applied"
        return "undone" if self.undone else "none"

    def entries(self) -> Iterator[tuple[str, str]]:
        """Yields the path and entry of every stored file that the ledger refers to."""
        deltas = [self.waiting, self.applied, self.unkept, self.unfinished or Delta()]
        for each in self.undone:
            deltas += [each.applied, each.waiting, each.unkept]
        for delta in deltas:
            for path, pair in (*delta.files.items(), *delta.elsewhere.items()):
                yield from ((path, entry) for entry in pair if entry)

    def save(self, folder: Path) -> None:
        # pydantic refuses a name that is not UTF-8.
        replace_file(folder / LEDGER, json.dumps(asdict(self)))


_LEDGER = TypeAdapter(Ledger)


def load_ledger(folder: Path) -> Ledger | None:
    return load(folder / LEDGER, _LEDGER)


def load(path: Path, shape: TypeAdapter[T]) -> T | None:
    """Reads a JSON file as `shape`. Returns None if it is missing, and raises if it is damaged."""
    try:
        return shape.validate_python(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError):
        raise RingbackError(f"{path} is damaged; deleting it costs this task's undo") from None

"""This machine's account of one task's changes, across all its runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from ringback_local.changes.records import Delta
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tasks.evidence import Standing

T = TypeVar("T")

LEDGER = "ledger.json"
UNTOLD = "untold"
"""Beside a ledger that may have changed since the store was told how it stands."""


@dataclass
class Undone:
    """What one undo took away."""

    applied: Delta
    waiting: Delta
    unkept: Delta = field(default_factory=Delta)
    was_kept: bool = False
    swept_up: list[str] = field(default_factory=list)


@dataclass
class Ledger:
    top: str
    """The owner's folder that its paths are relative to."""
    waiting: Delta = field(default_factory=Delta)
    """What the task has changed in its copy, and that is not in the owner's folder."""
    applied: Delta = field(default_factory=Delta)
    """What has been done to the owner's folder."""
    unkept: Delta = field(default_factory=Delta)
    """The part of that which has come since it was last kept, and which keep would commit."""
    undone: list[Undone] = field(default_factory=list)
    """Redo brings back the last."""
    unfinished: Delta | None = None
    """A step that the rest already counts as taken. After a kill, it is taken again."""
    is_kept: bool = False
    is_unsure: bool = False
    """The task worked in the owner's folder and was killed, so later edits may be mixed in."""
    is_midway: bool = False
    """Its last run left a merge or a rebase unfinished, so its files may hold conflicts."""
    started_from: int | None = None
    """A digest of the owner's files as its last run found them."""
    is_pruned: bool = False
    branch: str | None = None
    """The one that it switched to, on which a follow-up starts."""
    commits: list[str] = field(default_factory=list)
    """Those that it made, or that were made for it."""
    swept_up: list[str] = field(default_factory=list)
    """Files in which its commits hold the owner's own edits, until the owner keeps it."""
    marked: list[str] = field(default_factory=list)
    """Files that were given to the agent with conflicts in them."""
    approved: list[str] = field(default_factory=list)
    """Changes to guarded files that the owner has said yes to."""
    lent: list[str] = field(default_factory=list)
    """Credential files that the owner has let it read."""
    ignored: list[str] = field(default_factory=list)
    """Ignored files and folders that it changed, which stay in its copy."""
    ignored_since: float = 0
    """When the run that first changed any of those began, by the file system's clock."""
    removed: list[str] = field(default_factory=list)
    """Ignored files that it removed."""

    @property
    def standing(self) -> Standing:
        if self.waiting:
            return "waiting"
        if self.applied or self.is_pruned:
            return "kept" if self.is_kept else "applied"
        return "undone" if self.undone else "none"

    def save(self, folder: Path) -> None:
        # pydantic refuses a name that is not UTF-8.
        replace_file(folder / LEDGER, json.dumps(asdict(self)))


_LEDGER = TypeAdapter(Ledger)


def load_ledger(folder: Path) -> Ledger | None:
    return load(folder / LEDGER, _LEDGER)


def load(path: Path, shape: TypeAdapter[T]) -> T | None:
    try:
        return shape.validate_python(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError):
        raise RingbackError(f"{path} is damaged; deleting it costs this task's undo") from None

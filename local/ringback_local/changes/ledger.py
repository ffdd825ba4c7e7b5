"""This machine's account of one task's changes to one folder, across all its runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from ringback_local.changes.records import Changes, Head, Snapshot
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file


@dataclass
class Ledger:
    began_at: Head
    changes: Changes = field(default_factory=Changes)
    opened: Snapshot | None = None
    """From before a run that has yet to be seen to end."""
    is_unsure: bool = False
    """A run's end was not seen, so later edits may have been taken for the task's."""
    undo: Changes | None = None
    """What undoing it did, while it stays undone."""
    kept_edits: list[str] = field(default_factory=list)
    """Files whose earlier edits, the owner's own, they have kept along with the task's."""

    def close(self, before: Snapshot, after: Snapshot) -> None:
        if self.undo is not None and (before.files, before.head) != (after.files, after.head):
            self.began_at, self.changes, self.undo = before.head, Changes(), None  # It starts over.
            self.kept_edits = []
        self.changes.add(before, after)
        self.opened = None

    def save(self, path: Path) -> None:
        replace_file(path, json.dumps(asdict(self)))  # pydantic refuses a name that is not UTF-8.


_LEDGER = TypeAdapter(Ledger)


def load_ledger(path: Path) -> Ledger | None:
    try:
        return _LEDGER.validate_python(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError):
        raise RingbackError(f"{path} is damaged; deleting it costs only this task's undo") from None

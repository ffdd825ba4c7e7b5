"""Describes a task's changes, in words and as a diff."""

import re
from collections.abc import Sequence
from pathlib import Path

from ringback_local.changes.records import Differences
from ringback_local.changes.store import Store
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.policy.places import has_credential_name
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.wording import counted, shortened

_MOST_NAMED = 4


def diff(number: int, store: Store, files: Differences, names: Sequence[str]) -> JobResult:
    """Returns a summary of what task `number` changed, with the patch as its detail."""
    if not files:
        return JobResult(f"Task {number} changed no files.")
    lines = store.diff(files, "--shortstat")
    added, removed = (re.search(rf"(\d+) {kind}", lines) for kind in ("insertion", "deletion"))
    words = (
        f"Task {number} changed {some_of(names)}."
        f" {counted(int(added[1]) if added else 0, 'line')} added,"
        f" {removed[1] if removed and int(removed[1]) else 'none'} removed."
    )
    return JobResult(words, patch(store, files))


def patch(store: Store, files: Differences) -> str:
    """Returns the changes as a patch, leaving out files that are named like credentials."""
    shown = {path: each for path, each in files.items() if not has_credential_name(Path(path))}
    return encodable(store.diff(shown, "--patch")) if shown else ""


def in_words(files: Differences) -> str:
    """Returns a sentence that names the files which were edited, added and removed."""
    kinds = {
        "edited": [path for path, (old, new) in files.items() if old and new],
        "added": [path for path, (old, _) in files.items() if not old],
        "removed": [path for path, (_, new) in files.items() if not new],
    }
    said = [f"{verb} {some_of(paths)}" for verb, paths in kinds.items() if paths]
    return f"It {'; '.join(said)}." if said else ""


def some_of(paths: Sequence[str]) -> str:
    """Lists a few paths for a sentence and counts the rest: "a, b, c and 5 other files"."""
    names = [shortened(visible(encodable(path)).replace("\n", " "), 80) for path in paths]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} other files"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))

"""Puts a task's changes into words and a diff."""

import re
from collections.abc import Sequence
from pathlib import Path

from ringback_local.changes.checkout import Checkout
from ringback_runtime.policy.places import has_credential_name
from ringback_runtime.tasks.jobs import Finding
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.wording import counted, shortened

_MOST_NAMED = 4


def diff(checkout: Checkout) -> Finding:
    files, number = checkout.changes_so_far().files, checkout.task.id
    if not files:
        return Finding(f"Task {number} changed no files.")
    shown = {path: each for path, each in files.items() if not has_credential_name(Path(path))}
    lines = checkout.snapshots.diff(files, "--shortstat")
    added, removed = (re.search(rf"(\d+) {kind}", lines) for kind in ("insertion", "deletion"))
    words = (
        f"Task {number} changed {some_of(list(files))}."
        f" {counted(int(added[1]) if added else 0, 'line')} added,"
        f" {removed[1] if removed else 'none'} removed."
    )
    return Finding(words, encodable(checkout.snapshots.diff(shown, "--patch")))


def some_of(paths: Sequence[str]) -> str:
    names = [shortened(visible(encodable(path)).replace("\n", " "), 80) for path in paths]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} other files"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))

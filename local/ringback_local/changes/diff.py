"""Describes a task's changes, in words and as a diff."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ringback_local.changes.records import Delta, Differences, side
from ringback_local.changes.store import Store
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.policy.places import has_credential_name
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.wording import counted, shortened

Naming = Callable[[list[str]], list[str]]
"""Turns a delta's paths into the names by which the owner knows them."""

_MOST_NAMED = 4
_LITERAL = re.compile(r"""=(?:'[^']*'|"[^"$`]*"|(?![./~$`(])[^\s;&|`]+?(?=$|[\s;&|`]|\$\())""")
"""Matches an assigned value, short of a path or of anything that a shell would run."""


def diff(number: int, store: Store, delta: Delta, named: Naming) -> JobResult:
    """Returns a summary of what task `number` changed, with the patch as its detail."""
    more = folders_and_modes_in_words(delta, named)
    if not (files := delta.files):
        what = "file's contents" if delta.modes else "files"
        return JobResult(" ".join([f"Task {number} changed no {what}.", *more]))
    lines = store.diff(files, "--shortstat")
    added, removed = (re.search(rf"(\d+) {kind}", lines) for kind in ("insertion", "deletion"))
    words = (
        f"Task {number} changed {some_of(named(list(files)))}."
        f" {counted(int(added[1]) if added else 0, 'line')} added,"
        f" {removed[1] if removed and int(removed[1]) else 'none'} removed."
    )
    return JobResult(" ".join([words, *more]), patch(store, files))


def patch(store: Store, files: Differences) -> str:
    """Returns the changes as a patch, with only a notice for a file named like a credential.

    The owner must judge an `.envrc`, which runs as them. So its changes are shown, less values.
    """
    shown = {path: each for path, each in files.items() if not has_credential_name(Path(path))}
    parts = [store.diff(shown, "--patch") + "\n"] if shown else []
    for path in sorted(files.keys() - shown.keys()):
        name = visible(encodable(path)).replace("\n", " ")
        parts.append(f"diff --git a/{name} b/{name}\n")
        if Path(path).name.casefold() == ".envrc":
            lines = store.diff({path: files[path]}, "--patch", "--unified=0").split("\n")[1:]
            parts += [_masked(line) + "\n" for line in lines]
        else:
            parts.append(f"Not shown, as it is named like a credential: {name}\n")
    return encodable("".join(parts).removesuffix("\n"))


def _masked(line: str) -> str:
    """Hides the literal values in a line of a patch, and what git quotes in a hunk's head."""
    return _LITERAL.sub("=[hidden]", re.sub(r"^(@@ .*? @@).*", r"\1", line))


def folders_and_modes_in_words(delta: Delta, named: Naming) -> list[str]:
    """Returns sentences on what no patch shows: empty folders, and changes of permissions."""
    said = []
    for verb, which in (("made", 1), ("removed", 0)):
        if names := named(list(side(delta.empty_folders(), which))):
            noun = "folders" if names[1:] else "folder"
            said.append(f"It {verb} the empty {noun} {some_of(names)}.")
    by_mode: dict[int, list[str]] = {}
    for path, (_, mode) in sorted(delta.modes.items()):
        by_mode.setdefault(mode, []).append(path)
    if each_mode := [f"of {some_of(named(paths))} to {mode:o}" for mode, paths in by_mode.items()]:
        said.append(f"It set the permissions {', and '.join(each_mode)}.")
    return said


def in_words(files: Differences, most: int = _MOST_NAMED) -> str:
    """Returns a sentence that names the files which were edited, added and removed."""
    kinds = {
        "edited": [path for path, (old, new) in files.items() if old and new],
        "added": [path for path, (old, _) in files.items() if not old],
        "removed": [path for path, (_, new) in files.items() if not new],
    }
    said = [f"{verb} {some_of(paths, most)}" for verb, paths in kinds.items() if paths]
    return f"It {'; '.join(said)}." if said else ""


def some_of(paths: Sequence[str], most: int = _MOST_NAMED) -> str:
    """Lists a few paths for a sentence and counts the rest: "a, b, c and 5 other files"."""
    names = [shortened(visible(encodable(path)).replace("\n", " "), 80) for path in paths]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1} other files"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))

"""Merges files three ways, for a folder, an index and a commit alike."""

import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ringback_local.changes.git import Git
from ringback_local.changes.permissions import rebased
from ringback_local.changes.records import Delta, Differences, Modes, Moves

Manner = Literal["usual", "close", "marked"]
"""How to merge. `close` also merges edits to neighbouring lines; `marked` writes in conflicts."""

_OURS = "the owner's folder"
MARKER = f"<<<<<<< {_OURS}"

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_CONFLICTS = 127


def merge(
    git: Git, change: Differences, now: Mapping[str, str], manner: Manner = "usual"
) -> tuple[Differences, list[str]]:
    """Merges a change into files that may have changed too, whose entries are `now`.

    Returns the step that leads from `now` to the merged files, and the paths that conflict.
    """
    step: Differences = {}
    conflicts = []
    for path, (base, theirs) in change.items():
        ours = now.get(path)
        merged, is_clean = theirs, ours in (base, theirs)
        if not is_clean and ours and theirs and _is_plain(ours) and _is_plain(theirs):
            merged, is_clean = _merge_file(git, base, ours, theirs, manner)
        if not is_clean:
            conflicts.append(path)
        if merged != ours and (is_clean or manner == "marked"):
            step[path] = (ours, merged)
    return step, conflicts


def joined(git: Git, first: Delta, second: Delta) -> Delta:
    """Combines two successive deltas into one, without what anyone else did between them.

    Files and refs in which that cannot be left out are listed in the result's `tangled`.
    """
    tangled = [*first.tangled, *second.tangled]
    files = _chained(first.files, second.files)
    for path in _interrupted(first.files, second.files):
        (old, left), (found, new) = first.files[path], second.files[path]
        step, conflicts = merge(git, {path: (left, old)}, {path: found} if found else {}, "close")
        if conflicts and old != new:
            files[path] = (old, new)
            tangled += conflicts
        else:  # If the task's own lines are gone, all that it did was to take out another's.
            files[path] = (step.get(path, (None, found))[1], new)
    repositories = dict(first.repositories)
    for folder, later in second.repositories.items():
        earlier = repositories.get(folder, Moves(later.branch))
        tangled += [folder + name for name in _interrupted(earlier.refs, later.refs)]
        refs, index = _chained(earlier.refs, later.refs), _chained(earlier.index, later.index)
        repositories[folder] = Moves(later.branch, refs, index)
    return Delta(
        {path: (old, new) for path, (old, new) in sorted(files.items()) if old != new},
        repositories,
        _chained(first.elsewhere, second.elsewhere),
        second.permissions | first.permissions,
        tangled,
        _chained(first.folders, second.folders),
        _chained_modes(first.modes, second.modes),
        second.attributes | first.attributes,
    )


def _chained_modes(first: Modes, second: Modes) -> Modes:
    """Combines two successive changes of permissions, without what anyone did between them."""
    ends = first | second
    for path in first.keys() & second.keys():
        (old, left), (found, new) = first[path], second[path]
        ends[path] = (rebased(found, left, old), new)
    return {path: (old, new) for path, (old, new) in ends.items() if old != new}


def _chained(first: Differences, second: Differences) -> Differences:
    """Combines two successive changes into each name's first and last value, if they differ."""
    ends = {name: (first.get(name, pair)[0], pair[1]) for name, pair in (first | second).items()}
    return {name: (old, new) for name, (old, new) in ends.items() if old != new}


def _interrupted(first: Differences, second: Differences) -> list[str]:
    """Lists the names that something else changed between the first change and the second."""
    return [name for name in second if name in first and first[name][1] != second[name][0]]


def _is_plain(entry: str) -> bool:
    """Returns whether an entry is a regular file, and not a link or a submodule."""
    return entry.startswith("100")


def _merge_file(
    git: Git, base: str | None, ours: str, theirs: str, manner: Manner
) -> tuple[str, bool]:
    """Merges one file three ways. Returns the merged entry, and whether the merge was clean.

    A conflict that cannot be marked, as in a binary file, gives `theirs`.
    """
    if base and not _is_plain(base):
        return theirs, False
    mode = (ours if base and base[:6] == theirs[:6] else theirs)[:6]
    with TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for file, entry in zip(files, (ours, base, theirs), strict=True):
            with file.open("wb") as content:
                if entry:
                    git.output("cat-file", "blob", entry[7:], into=content)
        labels = ("-L", _OURS, "-L", "before", "-L", "this task")
        status = git.attempt("merge-file", *labels, *map(str, files)).returncode
        if not 0 <= status <= _MOST_CONFLICTS:
            return theirs, False
        if status and base and manner == "close":
            if (text := _merge_closely(git, base[7:], ours[7:], theirs[7:])) is None:
                return theirs, False
            return f"{mode} {git('hash-object', '-w', '--stdin', given=text)}", True
        return f"{mode} {git('hash-object', '-w', '--no-filters', str(files[0]))}", not status


def _merge_closely(git: Git, base: str, *sides: str) -> str | None:
    """Returns the text of `base` with each side's line edits, even where those are adjacent.

    Returns None if both sides change one line or add lines at one place, or if a line with no
    newline would end up before another.
    """
    edits = set()
    for blob in sides:
        lines = _LINE.findall(git.output("cat-file", "blob", blob))
        plainly = ("-U0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff", "--no-textconv")
        for hunk in _HUNK.finditer(git("diff", *plainly, base, blob)):
            at, removed, source, added = (int(each or 1) for each in hunk.groups())
            start = at - 1 if removed else at
            edits.add((start, start + removed, "".join(lines[source - 1 : source - 1 + added])))
    lines, parts, last = _LINE.findall(git.output("cat-file", "blob", base)), [], (-1, 0)
    for start, end, text in sorted(edits):
        if start < last[1] or (start, end) == last:
            return None
        parts += [*lines[last[1] : start], text]
        last = (start, end)
    parts = list(filter(None, [*parts, *lines[last[1] :]]))
    return "".join(parts) if all(each.endswith("\n") for each in parts[:-1]) else None

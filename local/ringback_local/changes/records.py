"""Defines the difference between a folder at two moments: in files, refs and index entries."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Differences = dict[str, tuple[str | None, str | None]]
"""Maps each path or ref to what it holds before and after. None means that it is absent."""


@dataclass
class Moves:
    """The changes to one repository's refs and index."""

    branch: str
    """The checked-out ref, to which the files and the index belong. HEAD if that is detached."""
    refs: Differences = field(default_factory=dict)
    index: Differences = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.refs or self.index)


@dataclass
class Delta:
    """A change to a folder's files and repositories.

    Paths are relative to the top of the outermost repository.
    """

    files: Differences = field(default_factory=dict)
    repositories: dict[str, Moves] = field(default_factory=dict)
    """Each repository's moves, by its folder, such as "vendor/lib/". The outermost is at ""."""
    elsewhere: Differences = field(default_factory=dict)
    """Files that changed on a branch which is not checked out. These are only ever shown."""
    permissions: dict[str, int] = field(default_factory=dict)
    """The permissions of private new files, and of files that were removed or made into links.

    They are recorded here because git forgets who may read a file.
    """
    tangled: list[str] = field(default_factory=list)
    """Files and refs in which someone else's changes cannot be told from these."""

    def __bool__(self) -> bool:
        return bool(self.files or any(self.repositories.values()))

    def reversed(self) -> "Delta":
        """Returns the delta that undoes this one."""
        repositories = {
            folder: Moves(each.branch, swapped(each.refs), swapped(each.index))
            for folder, each in self.repositories.items()
        }
        files, elsewhere = swapped(self.files), swapped(self.elsewhere)
        return replace(self, files=files, repositories=repositories, elsewhere=elsewhere)


def between(before: Mapping[str, str], after: Mapping[str, str]) -> Differences:
    """Returns the names whose values differ between two mappings, each with both values."""
    names = sorted({name for name, _ in before.items() ^ after.items()})
    return {name: (before.get(name), after.get(name)) for name in names}


def swapped(differences: Differences) -> Differences:
    """Returns the differences with before and after exchanged."""
    return {name: (new, old) for name, (old, new) in differences.items()}


def side(differences: Differences, which: int) -> dict[str, str]:
    """Returns what each name held before (0) or after (1), leaving out those that were absent."""
    return {name: held for name, pair in differences.items() if (held := pair[which])}


def short(ref: str) -> str:
    """Returns a ref's name as the owner would say it, such as "main" for "refs/heads/main"."""
    return "a detached HEAD" if ref == "HEAD" else ref.split("/", 2)[-1]

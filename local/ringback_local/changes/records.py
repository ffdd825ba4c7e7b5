"""Defines the difference between a folder at two moments: in files, refs and index entries."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ringback_local.changes.permissions import Attributes

T = TypeVar("T")

Differences = dict[str, tuple[str | None, str | None]]
"""Maps each path or ref to what it holds before and after. None means that it is absent."""
Modes = dict[str, tuple[int, int]]
"""Maps each file or folder to its permissions before and after."""

MADE, GONE = (None, "folder"), ("folder", None)
"""The two things that can happen to a folder."""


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

    Paths are relative to the top of the outermost repository. A folder's ends with a slash.
    """

    files: Differences = field(default_factory=dict)
    repositories: dict[str, Moves] = field(default_factory=dict)
    """Each repository's moves, by its folder, such as "vendor/lib/". The outermost is at ""."""
    elsewhere: Differences = field(default_factory=dict)
    """Files that changed on a branch which is not checked out. These are only ever shown."""
    permissions: dict[str, int] = field(default_factory=dict)
    """The unusual permissions of what is new, and those of what was removed or made into a link.

    They are recorded here because git forgets who may read a file.
    """
    tangled: list[str] = field(default_factory=list)
    """Files and refs in which someone else's changes cannot be told from these."""
    folders: Differences = field(default_factory=dict)
    """The folders that were made or removed."""
    modes: Modes = field(default_factory=dict)
    """The changes of permissions that go beyond making a file executable or not."""
    attributes: dict[str, Attributes] = field(default_factory=dict)
    """The extended attributes of files that were removed or made into links."""
    locked: dict[str, int] = field(default_factory=dict)
    """In a planned step, the permissions of each read-only folder that is unlocked meanwhile."""

    def __bool__(self) -> bool:
        return bool(self.files or self.folders or self.modes or any(self.repositories.values()))

    def reversed(self) -> "Delta":
        """Returns the delta that undoes this one."""
        repositories = {
            folder: Moves(each.branch, swapped(each.refs), swapped(each.index))
            for folder, each in self.repositories.items()
        }
        return replace(
            self,
            files=swapped(self.files),
            repositories=repositories,
            elsewhere=swapped(self.elsewhere),
            folders=swapped(self.folders),
            modes=swapped(self.modes),
        )

    def empty_folders(self) -> Differences:
        """Returns those of `folders` that nothing else in the delta accounts for."""
        above = folders_above([*self.files, *self.folders])
        return {path: each for path, each in self.folders.items() if path not in above}

    def beyond_git(self) -> Differences:
        """Returns the empty folders and changes of permissions, which no commit could hold."""
        modes = {path: (f"100{old:o}", f"100{new:o}") for path, (old, new) in self.modes.items()}
        return self.empty_folders() | modes


def folders_above(paths: Iterable[str]) -> set[str]:
    """Returns every folder that holds one of these files or folders, at any depth, but the top."""
    found: set[str] = set()
    for path in paths:
        while (path := path[: path.rfind("/", 0, -1) + 1]) and path not in found:
            found.add(path)
    return found


def implied_folders(files: Differences) -> Differences:
    """Returns the folders that may come and go with these files, where that was not recorded."""
    return between(*(dict.fromkeys(folders_above(side(files, n)), "folder") for n in (0, 1)))


def between(before: Mapping[str, str], after: Mapping[str, str]) -> Differences:
    """Returns the names whose values differ between two mappings, each with both values."""
    names = sorted({name for name, _ in before.items() ^ after.items()})
    return {name: (before.get(name), after.get(name)) for name in names}


def swapped(differences: Mapping[str, tuple[T, T]]) -> dict[str, tuple[T, T]]:
    """Returns the differences with before and after exchanged."""
    return {name: (new, old) for name, (old, new) in differences.items()}


def side(differences: Differences, which: int) -> dict[str, str]:
    """Returns what each name held before (0) or after (1), leaving out those that were absent."""
    return {name: held for name, pair in differences.items() if (held := pair[which])}


def short(ref: str) -> str:
    """Returns a ref's name as the owner would say it, such as "main" for "refs/heads/main"."""
    return "a detached HEAD" if ref == "HEAD" else ref.split("/", 2)[-1]

"""The difference between a folder at two moments: its files, and its repositories' branches."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Differences = dict[str, tuple[str | None, str | None]]
"""For each path or ref, what it holds before and after. None: it is absent."""


@dataclass
class Moves:
    """What happened in one repository."""

    branch: str
    """The checked-out ref, to which the files and the index belong. HEAD if that is detached."""
    refs: Differences = field(default_factory=dict)
    index: Differences = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.refs or self.index)


@dataclass
class Delta:
    """Paths are relative to the top of the outermost repository."""

    files: Differences = field(default_factory=dict)
    repositories: dict[str, Moves] = field(default_factory=dict)
    """By their folder, such as "vendor/lib/". The outermost is at ""."""
    elsewhere: Differences = field(default_factory=dict)
    """Files that changed on a branch which is not checked out. These are only ever shown."""
    permissions: dict[str, int] = field(default_factory=dict)
    """Of private new files, and those removed or made links, since git forgets who may read one."""
    tangled: list[str] = field(default_factory=list)
    """Files and refs in which someone else's changes cannot be told from these."""

    def __bool__(self) -> bool:
        return bool(self.files or any(self.repositories.values()))

    def reversed(self) -> "Delta":
        repositories = {
            folder: Moves(each.branch, swapped(each.refs), swapped(each.index))
            for folder, each in self.repositories.items()
        }
        files, elsewhere = swapped(self.files), swapped(self.elsewhere)
        return replace(self, files=files, repositories=repositories, elsewhere=elsewhere)


def between(before: Mapping[str, str], after: Mapping[str, str]) -> Differences:
    names = sorted({name for name, _ in before.items() ^ after.items()})
    return {name: (before.get(name), after.get(name)) for name in names}


def swapped(differences: Differences) -> Differences:
    return {name: (new, old) for name, (old, new) in differences.items()}


def side(differences: Differences, which: int) -> dict[str, str]:
    """What was there before (0), or after (1)."""
    return {name: held for name, pair in differences.items() if (held := pair[which])}


def short(ref: str) -> str:
    return "a detached HEAD" if ref == "HEAD" else ref.split("/", 2)[-1]

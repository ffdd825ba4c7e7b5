"""Describes a sandbox by what it holds, which is all that a command in it can see."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from ringback_local.machine.route import Route
from ringback_runtime.policy.places import followed, is_within


class Mount(BaseModel, frozen=True):
    """One path in a sandbox, and whether it is readable, writable or hidden there."""

    path: Path
    kind: Literal["readable", "writable", "hidden"]
    source: Path | None = None
    """What is shown at `path`, if not the machine's own file or folder of that name."""
    seed: Path | None = None
    """A folder whose files a writable mount starts with. It is never written."""


class Sandbox(BaseModel):
    """A description of a sandbox's files, variables, ports and limits.

    Where mounts overlap, the one with the most specific path applies.
    """

    root: Path
    """The run's own folder that is seen as `/`, and so holds its home folder and `/tmp`."""
    home: Path
    mounts: list[Mount] = []
    links: dict[Path, Path] = {}
    """The machine's symbolic links on the way to what is mounted, each with its target."""
    variables: dict[str, str] = {}
    hidden_variables: list[str] = []
    ports: list[int] = []
    """The ports on this machine's loopback that commands may reach."""
    route: Route = Route()
    """How its proxy gets out in turn. No command sees this."""
    sockets: list[Path] = []
    """Folders that hold a Unix socket of Ringback's. Only Seatbelt needs to be told of them."""
    inert: list[Path] = []
    """Mounts in which no link is followed and, on Linux, no file is run."""
    memory_bytes: int
    processes: int

    def showing(self, paths: Iterable[Path]) -> Self:
        """Returns a copy in which these paths, if they exist, are readable by their usual names."""
        mounts, links = list(self.mounts), dict(self.links)
        for path in _outermost_first(_follow(p, links) for p in paths if os.path.exists(p)):  # noqa: PTH110
            around = _innermost(mounts, path)
            if around is None or (around.kind == "hidden" and around.path != path) or around.source:
                mounts = [each for each in mounts if each.path != path]
                mounts.append(Mount(path=path, kind="readable"))
        return self.model_copy(update={"mounts": mounts, "links": links})

    def leading_to(self, paths: Iterable[Path]) -> Self:
        """Returns a copy with the symbolic links on the way to each path, but not what is there."""
        links = dict(self.links)
        for path in paths:
            _follow(path, links)
        return self.model_copy(update={"links": links})

    def hiding(self, paths: Iterable[Path]) -> Self:
        """Returns a copy in which these paths are hidden, with any read-only mount inside them."""
        mounts = list(self.mounts)
        for path in _outermost_first(Path(os.path.realpath(each)) for each in paths):
            mounts = [m for m in mounts if m.kind == "writable" or not is_within(m.path, path)]
            around = _innermost(mounts, path)
            if around and around.kind != "hidden" and not around.source and os.path.lexists(path):
                mounts.append(Mount(path=path, kind="hidden"))
        return self.model_copy(update={"mounts": mounts})

    def adding(self, *mounts: Mount) -> Self:
        """Returns a copy with these mounts, which replace any at the same paths."""
        replaced = {each.path for each in mounts}
        kept = [each for each in self.mounts if each.path not in replaced]
        return self.model_copy(update={"mounts": [*kept, *mounts]})

    def beside(self, root: Path) -> Self:
        """Returns a sandbox with the same view of the machine, but its own root and no caches."""
        shared = [mount for mount in self.mounts if not mount.source]
        other = self.model_copy(update={"root": root, "mounts": shared})
        if other.mount_at(home := other.home):
            other = other.adding(Mount(path=home, kind="writable", source=other.in_root(home)))
        return other

    def mount_at(self, path: Path) -> Mount | None:
        """Returns the innermost mount that holds a path, or None if it is in the run's own root."""
        return _innermost(self.mounts, path)

    def in_root(self, path: Path) -> Path:
        """Returns where a path of the sandbox lies on disk, under the run's own root."""
        return self.root / path.relative_to("/")

    @property
    def in_order(self) -> list[Mount]:
        """The mounts in the order in which to apply them, outermost first."""
        return sorted(self.mounts, key=lambda mount: len(mount.path.parts))


def _outermost_first(paths: Iterable[Path]) -> list[Path]:
    """Sorts paths by depth alone, so that a folder's random name never decides their order."""
    return sorted(dict.fromkeys(paths), key=lambda path: len(path.parts))


def _innermost(mounts: Iterable[Mount], path: Path) -> Mount | None:
    """Returns the most specific of the mounts that hold a path, if any does."""
    name = str(path) + "/"
    around = [each for each in mounts if name.startswith(str(each.path) + "/")]
    return max(around, key=lambda each: len(each.path.parts), default=None)


def _follow(path: Path, links: dict[Path, Path]) -> Path:
    """Resolves a path, and adds each symbolic link that it passes to `links`."""
    real, passed = followed(path)
    links.update(passed)
    return real

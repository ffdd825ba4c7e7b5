"""The parts of a repository that have tools of their own, such as a `web` folder beside Python."""

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.languages import Family, family_of
from ringback_local.workspace.shell import OWN_TOOLS
from ringback_local.workspace.sources import Sources

_MANIFESTS: dict[str, Family] = {
    **dict.fromkeys(("pyproject.toml", "setup.py", "requirements.txt"), "python"),
    "package.json": "javascript",
    "go.mod": "go",
}
_NOT_THE_PROJECT = re.compile(r"(?:^|/)(?:docs?|examples?|fixtures|testdata|tests?|vendor)/")


@dataclass(frozen=True)
class Part:
    folder: str
    family: Family
    sources: Sources = field(compare=False)

    @property
    def files(self) -> list[str]:
        """The names of those at its top."""
        split = map(posixpath.split, self.sources.files)
        return [name for folder, name in split if folder == self.folder]

    def holds(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self.folder)

    def text(self, name: str) -> str:
        return self.sources.text(posixpath.join(self.folder, name))

    def naming(self, tool: str) -> str:
        return f"{tool} in {self.folder}" if self.folder else tool

    def running(self, command: str) -> str:
        entering = f"cd {shlex.quote(f'./{self.folder}')} || exit; {OWN_TOOLS}; "
        return entering * bool(self.folder) + command


def parts_of(workspace: Workspace) -> list[Part]:
    """One for each manifest. A part comes after any that holds it."""
    sources = workspace.sources
    own = (posixpath.split(path) for path in sources.files if not _NOT_THE_PROJECT.search(path))
    found = {(folder, _MANIFESTS[name]) for folder, name in own if name in _MANIFESTS}
    return [Part(folder, family, sources) for folder, family in sorted(found)]


def outermost_parts(workspace: Workspace) -> list[Part]:
    """A few scripts beside a project in another language have no tools of their own."""
    outermost: list[Part] = []
    for part in parts_of(workspace):
        is_inside = any(
            each.family == part.family and each.holds(part.folder) for each in outermost
        )
        if part.family == "go" or not is_inside:  # Go's tools stop at another module.
            outermost.append(part)
    families = sorted(set(filter(None, map(family_of, workspace.sources.files))))
    return outermost or [Part("", each, workspace.sources) for each in families]

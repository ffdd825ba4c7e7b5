"""Finds the parts of a repository with tools of their own, such as a `web` folder beside Python."""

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
    """A sub-project: a folder of the repository, and the language family whose tools run there."""

    folder: str
    family: Family
    sources: Sources = field(compare=False)

    @property
    def files(self) -> list[str]:
        """Returns the names of the files directly in the part's folder."""
        split = map(posixpath.split, self.sources.files)
        return [name for folder, name in split if folder == self.folder]

    def holds(self, path: str) -> bool:
        """Whether a path is in the part's folder, at any depth."""
        return PurePosixPath(path).is_relative_to(self.folder)

    def text(self, name: str) -> str:
        """Returns the text of a file in the part's folder, or "" if it cannot be read."""
        return self.sources.text(posixpath.join(self.folder, name))

    def naming(self, tool: str) -> str:
        """Returns a tool's name for reports, such as "jest in web" for a part below the root."""
        return f"{tool} in {self.folder}" if self.folder else tool

    def running(self, command: str) -> str:
        """Returns a shell line that runs `command` in the part's folder, with its tools on PATH."""
        if not self.folder:
            return command
        return f"cd {shlex.quote(f'./{self.folder}')} || exit; {OWN_TOOLS}; {command}"


def parts_of(workspace: Workspace) -> list[Part]:
    """Returns a part for each folder with a manifest, such as `package.json`, outer ones first."""
    sources = workspace.sources
    own = (posixpath.split(path) for path in sources.files if not _NOT_THE_PROJECT.search(path))
    found = {(folder, _MANIFESTS[name]) for folder, name in own if name in _MANIFESTS}
    return [Part(folder, family, sources) for folder, family in sorted(found)]


def outermost_parts(workspace: Workspace) -> list[Part]:
    """Returns the parts to lint: each Go module, and each part not inside one of its language.

    With no manifest at all, each language gets a part at the root. Otherwise, a few scripts beside
    a project in another language get none.
    """
    outermost: list[Part] = []
    for part in parts_of(workspace):
        is_inside = any(
            each.family == part.family and each.holds(part.folder) for each in outermost
        )
        if part.family == "go" or not is_inside:  # Go's tools stop at another module.
            outermost.append(part)
    families = sorted(set(filter(None, map(family_of, workspace.sources.files))))
    return outermost or [Part("", each, workspace.sources) for each in families]

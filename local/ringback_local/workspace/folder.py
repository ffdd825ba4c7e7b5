"""A repository's `.metaproject` folder.

Every write to it comes through here. None leaves the repository by a link, and nothing is kept
for committing that the scan objects to.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from ringback_local.changes.git import Git
from ringback_local.workspace.formats import (
    CONFIG,
    MANIFEST,
    Config,
    Manifest,
    Module,
    S,
    damaged,
    parsed,
)
from ringback_local.workspace.plain_files import LARGEST_FILE, Unreadable, put, read_plain
from ringback_local.workspace.scan.scanner import Scanner
from ringback_local.workspace.sources import Sources
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE, has_credential_name
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import locking
from ringback_runtime.text.redactor import Redactor

DATA = f"{WORKSPACE}/data"

_LARGEST_DATA = 1 << 30


class Workspace:
    """Paths are from the repository's root. Making one refuses a damaged manifest or config."""

    def __init__(self, git: Git, secrets: Iterable[str] = ()) -> None:
        self.git, self.root = git, git.folder
        # Not with the PIN: an agent chooses much of the text, and could look for the gap.
        self.redact = Redactor(secrets)
        self.manifest = self.load(Manifest, MANIFEST)
        self.config = self.load(Config, CONFIG) or Config()

    @classmethod
    def around(cls, folder: Path, environment: Mapping[str, str]) -> Self:
        """At the top of the repository or of a project. A task could plant one anywhere else."""
        folder, secrets, projects = folder.resolve(), [], []
        if not (top := Git(folder, environment).answer("rev-parse", "--show-toplevel")):
            raise RingbackError("this is not a git repository; go into one, or run: git init")
        with suppress(RingbackError, OSError):  # A sandbox hides the settings.
            settings = Home(environment).settings()
            secrets = list(settings.secrets)
            projects = [each.path.resolve() for each in settings.projects.values()]
        inside = (each for each in (folder, *folder.parents) if each.is_relative_to(top))
        root = next((each for each in inside if each in projects), Path(top))
        return cls(Git(root, environment), secrets)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.git)

    @property
    def scanner(self) -> Scanner:
        return Scanner(self.redact, self.config.scan.allow)

    def has(self, module: Module) -> bool:
        return self.manifest is not None and module in self.manifest.modules

    def require(self, module: Module | None = None) -> None:
        if self.manifest is None:
            raise RingbackError("the project has no workspace; in it, run: ringback workspace.init")
        if module and not self.has(module):
            raise RingbackError(
                f"the workspace's {module} module is off; list it with: ringback workspace.init"
                " --modules"
            )

    def allow(self, module: Module) -> None:
        """For a module that needs no folder, and so works before `init`."""
        if self.manifest:
            self.require(module)

    def place(self, path: str) -> Path:
        """CLAUDE.md is often a link to AGENTS.md, so a link within the project is followed."""
        real = Path(os.path.realpath(self.root / path))
        is_inside = real.is_relative_to(self.root) and ".git" not in real.parts
        strays = path.startswith(WORKSPACE) and real != self.root / path
        if strays or not is_inside or has_credential_name(real):
            raise RingbackError(f"{path} is a link to somewhere else; make it an ordinary file")
        return real

    def content(self, path: str, largest: int = LARGEST_FILE) -> bytes | None:
        if not os.path.lexists(file := self.place(path)):
            return None
        try:
            return read_plain(file, largest)
        except Unreadable as why:
            raise RingbackError(f"{path} {why}") from None

    def text(self, path: str) -> str | None:
        """With plain line endings, however git checked it out."""
        if (content := self.content(path)) is None:
            return None
        try:
            return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise damaged(path, "it is not saved as UTF-8") from None

    def load(self, kind: type[S], path: str) -> S | None:
        text = self.text(path)
        return None if text is None else parsed(kind, text, path)

    def listed(self, folder: str, pattern: str) -> list[str]:
        found = self.place(folder).glob(pattern)
        return sorted(each.relative_to(self.root).as_posix() for each in found)

    def write(self, path: str, text: str, *, is_new_text: bool = True) -> bool:
        """Returns whether that changed anything."""
        if is_new_text:
            self.require_clean(text, path)
        if self.text(path) == text:
            return False
        put(self.place(path), text.encode(errors="replace"))
        return True

    def require_clean(self, text: str, what: str) -> None:
        if len(text.encode(errors="replace")) > LARGEST_FILE:
            raise RingbackError(f"{what} would be over {LARGEST_FILE >> 20} MB")
        if hits := self.scanner.hits(text):
            raise RingbackError(
                f"{what} was not written, because it holds {hits[0].what}; take that out,"
                f" or list it under scan.allow in {CONFIG}"
            )

    def recall(self, name: str) -> bytes | None:
        """From `data/`, all of which can be made again."""
        with suppress(RingbackError):
            return self.content(f"{DATA}/{name}", _LARGEST_DATA) if self.manifest else None
        return None

    def keep(self, name: str, content: bytes) -> Path | None:
        """In `data/`, if that can be written. In a task's sandbox it cannot."""
        with suppress(OSError, RingbackError):
            if self.manifest:
                put(file := self.place(f"{DATA}/{name}"), content)
                return file
        return None

    def locked(self) -> AbstractContextManager[None]:
        """Around reading, deciding and writing."""
        return locking(self.place(WORKSPACE))

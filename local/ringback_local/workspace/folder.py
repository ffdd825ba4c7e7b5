"""Reads and writes a repository's `.metaproject` folder.

Every write to it comes through here. No write leaves the repository by following a link, and no new
text is saved for committing if the scan flags it.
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
    """One repository's `.metaproject` folder, with its manifest, its config and file access.

    Paths are relative to the repository's root. The constructor raises if the manifest or the
    config is damaged.
    """

    def __init__(self, git: Git, secrets: Iterable[str] = (), cache: Path | None = None) -> None:
        """`cache` is a folder to write in place of `data/`, and to read before it."""
        self.git, self.root, self._cache = git, git.folder, cache
        self.redact = Redactor(secrets)
        self.manifest = self.load(Manifest, MANIFEST)
        self.config = self.load(Config, CONFIG) or Config()

    @classmethod
    def around(cls, folder: Path, environment: Mapping[str, str]) -> Self:
        """Opens the workspace of the configured project, or else repository, that holds `folder`.

        It looks only at the top of those, because a task could plant a `.metaproject` anywhere
        else.
        """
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
        """Whether the workspace has been set up and has this module turned on."""
        return self.manifest is not None and module in self.manifest.modules

    def require(self, module: Module | None = None) -> None:
        """Raises unless the workspace has been set up and has `module`, if given, turned on."""
        if self.manifest is None:
            raise RingbackError("the project has no workspace; in it, run: ringback workspace.init")
        if module and not self.has(module):
            raise RingbackError(
                f"the workspace's {module} module is off; list it with: ringback workspace.init"
                " --modules"
            )

    def require_not_off(self, module: Module) -> None:
        """Raises if the workspace has turned `module` off, but not if there is no workspace yet.

        It is for the modules that need no folder, and so work before `init`.
        """
        if self.manifest:
            self.require(module)

    def place(self, path: str) -> Path:
        """Returns the real location of a path, refusing a link that leads somewhere unsafe.

        CLAUDE.md is often a link to AGENTS.md, so a link within the project is followed, unless it
        is in `.metaproject` or leads to `.git` or a file of credentials.
        """
        real = Path(os.path.realpath(self.root / path))
        is_inside = real.is_relative_to(self.root) and ".git" not in real.parts
        is_workspace_link = path.startswith(WORKSPACE) and real != self.root / path
        if is_workspace_link or not is_inside or has_credential_name(real):
            raise RingbackError(f"{path} is a link to somewhere else; make it an ordinary file")
        return real

    def content(self, path: str, largest: int = LARGEST_FILE) -> bytes | None:
        """Returns a file's bytes, or None if there is no such file."""
        if not os.path.lexists(file := self.place(path)):
            return None
        try:
            return read_plain(file, largest)
        except Unreadable as why:
            raise RingbackError(f"{path} {why}") from None

    def text(self, path: str) -> str | None:
        """Returns a file's text, or None if it is absent. Line endings become plain newlines."""
        if (content := self.content(path)) is None:
            return None
        try:
            return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise damaged(path, "it is not saved as UTF-8") from None

    def load(self, kind: type[S], path: str) -> S | None:
        """Parses a JSON file as `kind`, or returns None if there is no such file."""
        text = self.text(path)
        return None if text is None else parsed(kind, text, path)

    def listed(self, folder: str, pattern: str) -> list[str]:
        """Returns the sorted paths in `folder` that match a glob pattern."""
        found = self.place(folder).glob(pattern)
        return sorted(each.relative_to(self.root).as_posix() for each in found)

    def write(self, path: str, text: str, *, is_new_text: bool = True) -> bool:
        """Writes a text file, and returns whether that changed it. New text is scanned first."""
        if is_new_text:
            self.require_clean(text, path)
        if self.text(path) == text:
            return False
        put(self.place(path), text.encode(errors="replace"))
        return True

    def require_clean(self, text: str, what: str) -> None:
        """Raises if `text` is too large or the scan flags it. `what` names it in the error."""
        if len(text.encode(errors="replace")) > LARGEST_FILE:
            raise RingbackError(f"{what} would be over {LARGEST_FILE >> 20} MB")
        if hits := self.scanner.hits(text):
            raise RingbackError(
                f"{what} was not written, because it holds {hits[0].what}; take that out,"
                f" or list it under scan.allow in {CONFIG}"
            )

    def read_cache(self, name: str) -> bytes | None:
        """Reads a file from `data/`, or returns None. Everything there can be made again."""
        with suppress(Unreadable):
            if self._cache:
                return read_plain(self._cache / name, _LARGEST_DATA)
        with suppress(RingbackError):
            return self.content(f"{DATA}/{name}", _LARGEST_DATA) if self.manifest else None
        return None

    def write_cache(self, name: str, content: bytes) -> Path | None:
        """Writes a file in `data/`, and returns its path, or None if it could not be written.

        In a task's sandbox it never can be.
        """
        with suppress(OSError, RingbackError):
            if self.manifest:
                file = self._cache / name if self._cache else self.place(f"{DATA}/{name}")
                put(file, content)
                return file
        return None

    def locked(self) -> AbstractContextManager[None]:
        """Returns the workspace's lock, which is held across reading, deciding and writing."""
        return locking(self.place(WORKSPACE))

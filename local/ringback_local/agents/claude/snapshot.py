"""Copies the owner's instructions, rules, skills, commands, subagents and plugins for one run.

Claude Code loads them from this snapshot, which no task can write, and nothing from the copy or
the home folder. What is the user's goes in beside the project's, so one folder holds it all.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ringback_local.agents.claude import hooks
from ringback_local.agents.claude.settings import Json, enabled_plugins, read_json
from ringback_local.copies.agent_files import imports_of
from ringback_local.copies.trees import copy_file, remove
from ringback_local.copies.view import View
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory

_KINDS = ("skills", "commands", "agents", "rules", "output-styles")
_USERS_WIN = ("skills", "commands")
_SETTINGS = re.compile(r"(?:^|/)(?:\.claude/settings[^/]*\.json|\.mcp\.json)$")
_DECLARES_PROGRAMS = re.compile(r'^(?:plugin|hooks)\.json|"(?:hooks|extensionToLanguage)"\s*:')
_LINKED = ("node_modules", ".venv", "venv")
_LARGEST_COPIED = 1 << 20
_DEEPEST = 12


@dataclass
class Snapshot:
    """One run's snapshot, and the owner's files that it leads to."""

    folder: Path
    places: Places
    plugins: list[Path] = field(default_factory=list)
    linked: list[Path] = field(default_factory=list)
    """The owner's files that must be shown where they are, such as those too big to copy."""

    @property
    def top(self) -> Path:
        """The folder that stands in for the top of the copy."""
        return self.folder / "project"

    @property
    def project(self) -> Path:
        return self.top / self.places.project.relative_to(self.places.top)

    def add_project(self, view: View, *, is_trusted: bool) -> None:
        """Starts the snapshot afresh, with the project's own set-up.

        A link out of the project is followed only if the owner has told Claude Code to trust it.
        """
        remove(self.folder)
        make_directory(self.project)
        for path, real in view.agent_files.items():
            may_follow = is_trusted or real.is_relative_to(view.original)
            if may_follow and not (_SETTINGS.search(path) or self._is_secret(real)):
                self._add_file(real, self.top / path)

    def add_user(self, config: Path, original: Path, notes: Path) -> None:
        """Adds what is the owner's alone: their set-up in `config`, and the project's `notes`.

        Instructions in the folders above the `original` one are theirs too.
        """
        own = self.project / ".claude"
        for kind in _KINDS:
            for source in _entries(config / kind):
                target = own / kind / source.name
                if kind == "rules":
                    target = own / "rules/user" / source.name
                elif kind in _USERS_WIN and not (kind == "commands" and source.is_dir()):
                    remove(target)
                self._add_tree(source, target)
        # A skill may name its scripts by where they are at the desk.
        self.linked += [each for each in _entries(config / "skills") if not self._is_secret(each)]
        self._add_tree(notes, own / "notes")
        names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
        above = (folder / name for folder in reversed(original.parents) for name in names)
        files = [
            config / "CLAUDE.md",
            *above,
            *self._imported_from(config),
            own / "notes/MEMORY.md",
        ]
        local = self.top / "CLAUDE.local.md"
        texts = [*self._with_imports(files), _text_of(local)]
        if any(texts):
            remove(local)
            local.write_text("\n\n".join(filter(None, texts)), "utf-8")

    def add_plugins(self, folders: dict[str, Path]) -> None:
        """Adds each of these plugins, under its own name."""
        for name, source in folders.items():
            target = self.folder / "plugins" / Path(name.partition("@")[0]).name
            self._add_tree(source, target)
            if target.is_dir():
                self.plugins.append(target)

    def _imported_from(self, config: Path) -> Iterator[Path]:
        """Yields the Markdown files in `config` that the project's instructions import.

        No other file outside is followed, since a task can have changed those instructions.
        """
        for file in (self.project / "CLAUDE.md", self.project / "CLAUDE.local.md"):
            for name in imports_of(file):
                path = self.places.forms(name, file.parent)[0]
                if path.is_relative_to(config) and path.suffix == ".md":
                    yield path

    def _with_imports(self, files: list[Path]) -> Iterator[str]:
        """Yields the text of each file, and then of those that it imports, once each."""
        seen: set[Path] = set()
        left = files[::-1]
        while left:
            real = Path(os.path.realpath(file := left.pop()))
            if real in seen or not real.is_file() or self._is_secret(real):
                continue
            seen.add(real)
            yield f"# From {file}\n\n{_text_of(real)}"
            for folder in {file.parent, real.parent}:
                left += (self.places.forms(name, folder)[0] for name in imports_of(real))

    def _add_tree(self, source: Path, target: Path, depth: int = 0) -> None:
        """Copies a file or folder of the owner's, following its links, and replacing nothing."""
        real = Path(os.path.realpath(source)) if depth == 0 or source.is_symlink() else source
        if depth > _DEEPEST or source.name == ".git" or self._is_secret(real):
            return
        if not real.is_dir():
            if real.is_file() and not (_SETTINGS.search(str(source)) or os.path.lexists(target)):
                self._add_file(real, target)
        elif source.name in _LINKED:
            self._link(real, target)
        else:
            for entry in _entries(real):
                self._add_tree(entry, target / entry.name, depth + 1)

    def _add_file(self, source: Path, target: Path) -> None:
        """Copies one file, with any hooks that it declares relayed. One that is gone is skipped."""
        with suppress(FileNotFoundError, NotADirectoryError, FileExistsError, PermissionError):
            if source.stat().st_size > _LARGEST_COPIED and target.suffix not in (".md", ".json"):
                self._link(source, target)
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            if (text := _relayed(source, target.suffix)) is None:
                copy_file(str(source), str(target))
            else:
                target.write_text(text, "utf-8")

    def _link(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            target.symlink_to(source)
            self.linked.append(source)

    def _is_secret(self, path: Path) -> bool:
        return self.places.is_credential(path) or self.places.is_private(path)


def plugin_folders(settings: Json, config: Path, project: Path) -> dict[str, Path]:
    """Returns the folder of each enabled plugin that is installed for this project, by its id."""
    if not (enabled := enabled_plugins(settings)):
        return {}
    installed = read_json(config / "plugins/installed_plugins.json").get("plugins") or {}
    markets = read_json(config / "plugins/known_marketplaces.json")
    folders = {}
    for name in enabled:
        entries = installed.get(name) or []
        for entry in entries if isinstance(entries, list) else [entries]:  # It once kept just one.
            if entry.get("installPath") and project.is_relative_to(entry.get("projectPath") or "/"):
                folders[name] = Path(entry["installPath"])
                match markets.get(name.partition("@")[2]), entry.get("entryDeclarations"):
                    # A plugin from a folder on this machine is loaded from there.
                    case {"source": {"source": "directory", "path": market}}, {
                        "relativeSource": str(inside)
                    }:
                        folders[name] = Path(market, inside)
    return folders


def _relayed(file: Path, suffix: str) -> str | None:
    """Returns a Markdown or JSON file's text with its hooks relayed, or None if unchanged."""
    if suffix == ".md":
        text = _text_of(file)
        return changed if (changed := hooks.with_relayed_header(text)) != text else None
    if suffix == ".json" and _DECLARES_PROGRAMS.search(f"{file.name} {_text_of(file)}"):
        try:
            return json.dumps(hooks.relayed(json.loads(_text_of(file))))
        except (ValueError, RecursionError):
            return "{}"  # Claude Code's own parser might make a hook of it.
    return None


def _text_of(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def _entries(folder: Path) -> list[Path]:
    """Lists a folder, or nothing if it is missing or cannot be read."""
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []

"""Loads tools from their folder, refusing unread any file that someone else could have written.

The folder has NAME.py for each of the owner's tools, and NAME.toml for a tool's settings. A
plugin's code ships with Ringback, so its settings file is all that installs it.
"""

import shlex
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ringback_local.machine.installation import Installation
from ringback_local.tools.declarations import declaration_in, require_name
from ringback_local.tools.plugins.table import PLUGINS, checked, source_of
from ringback_runtime.actions.table import ACTIONS
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.file_ownership import require_only_owner_can_change
from ringback_runtime.settings.text_files import text_in
from ringback_runtime.settings.toml_files import read_toml
from ringback_runtime.tools.toolbox import Declaration

_MOST_TOOLS = 30
_LARGEST_FILE = 200_000


@dataclass(frozen=True)
class Tool:
    """A loaded tool or plugin: its declaration, its source code and its settings."""

    declaration: Declaration
    source: str = field(repr=False)
    settings: dict[str, Any] = field(repr=False)


class Folder:
    """The folder that holds this machine's tools and their settings."""

    def __init__(self, installation: Installation) -> None:
        self.path = installation.data_dir / "tools"
        self._tasks_folders = installation.tasks_folders

    def code_file(self, name: str) -> Path:
        return self.path / f"{name}.py"

    def settings_file(self, name: str) -> Path:
        return self.path / f"{name}.toml"

    def survey(self) -> dict[str, Tool | str]:
        """Loads every tool, and returns by name either the tool or why it cannot be used."""
        names = {file.stem for file in self.path.glob("[!._]*.py")}
        names |= {name for name in PLUGINS if self.settings_file(name).exists()}
        found: dict[str, Tool | str] = {}
        for name in sorted(names):
            try:
                if sum(isinstance(each, Tool) for each in found.values()) >= _MOST_TOOLS:
                    raise RingbackError(f"a machine can have only {_MOST_TOOLS} tools")
                found[name] = self.load(name)
            except RingbackError as error:
                found[name] = str(error)
        return found

    def load(self, name: str) -> Tool:
        """Loads the owner's tool or installed plugin called `name`, or raises with the reason."""
        try:
            if name in PLUGINS and not self.code_file(name).exists():
                return self._plugin(name)
            require_free_name(name)
            source = self._source(self.code_file(name))
            return Tool(declaration_in(source, name), source, self._settings(name))
        except OSError as error:
            raise RingbackError(f"{error.filename} cannot be read: {error.strerror}") from None

    def _plugin(self, name: str) -> Tool:
        """Loads a plugin that ships with Ringback, and validates its settings file."""
        if not self.settings_file(name).exists():
            raise RingbackError(f"it is not installed; run: ringback plugins.install {name}")
        settings, source = self._settings(name), source_of(name)
        declaration = declaration_in(source, name)
        if checked(name, settings, str(self.settings_file(name))).needs_pin:
            declaration = declaration.model_copy(update={"needs_pin": True})
        return Tool(declaration, source, settings)

    def _source(self, file: Path) -> str:
        """Reads a tool's source, refusing a file that is too large or that others could write."""
        self._require_custody(file)
        if file.stat().st_size > _LARGEST_FILE:
            raise RingbackError(f"{file} is over {_LARGEST_FILE // 1000} kB")
        return text_in(file.read_bytes(), file)

    def _settings(self, name: str) -> dict[str, Any]:
        """Reads a tool's TOML settings, refusing a file that others could read or write."""
        self._require_custody(file := self.settings_file(name))
        if file.exists() and file.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
            raise RingbackError(f"others can read {file}; run: chmod 600 {shlex.quote(str(file))}")
        return read_toml(file).unwrap()

    def _require_custody(self, file: Path) -> None:
        """Raises if another user or a task could have written this file or the tools folder."""
        require_only_owner_can_change(file, self._tasks_folders)
        if self.path.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):  # Even if it is sticky.
            folder = shlex.quote(str(self.path))
            raise RingbackError(f"others can write in {self.path}; run: chmod go-w {folder}")


def require_free_name(name: str) -> None:
    """Raises unless `name` is a valid tool name that no built-in action or plugin has."""
    require_name(name)
    if name in ACTIONS or name in PLUGINS:
        raise RingbackError(f"{name} is the name of a built-in action or plugin; choose another")

"""Puts a hook into Claude Code's or Codex's settings, and takes it out again."""

import shlex
import stat
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from ringback_local.desk import hook
from ringback_local.desk.programs import PROMPT, Program
from ringback_local.desk.settings_file import Json, SettingsFile
from ringback_local.machine.installation import Installation
from ringback_local.path_names import name_for
from ringback_local.processes.children import module_command
from ringback_runtime.settings.private_files import FILE_MODE, replace_file

_PROMPT_SECONDS = 7 * 24 * 3600  # The approval's own deadline comes first.
_OTHER_EVENT_SECONDS = 5
_BRIEFING_SECONDS = 20
_BRIEFING = "ringback_local.workspace.desk_hook"
_RELAYING = "ringback_local/desk/hook.py"


@dataclass(frozen=True)
class Hooks:
    """A command to install as a hook, and the events that are to run it."""

    mark: str
    """The text by which this hook's command is told from any other."""
    command: str
    seconds: dict[str, int]
    """The time limit for the command, by the name of each event that runs it."""


class _Original(BaseModel):
    """A record of the settings file as it was before the hook was installed."""

    text: str | None
    had_folder: bool


def socket_path(installation: Installation) -> Path:
    """Returns the path of the hooks' socket, in a folder that the policy and the sandbox bar."""
    return installation.wakeups.directory / "hook.sock"


def hook_command(installation: Installation, program: Program) -> str:
    """Returns the shell command with which a program runs the hook that relays its prompts."""
    words = [sys.executable, "-I", "-S", hook.__file__, program.key, str(socket_path(installation))]
    # With Ringback uninstalled, Python exits with 2, which both programs take for a refusal.
    return f"{shlex.join(words)} 2>/dev/null || true"


def briefing_hook() -> Hooks:
    """Returns the hook that gives an agent the workspace's context when the owner prompts it."""
    command = f"{shlex.join(module_command(_BRIEFING))} 2>/dev/null || true"
    return Hooks(_BRIEFING, command, {"UserPromptSubmit": _BRIEFING_SECONDS})


def _relaying(installation: Installation, program: Program) -> Hooks:
    """Returns the hook that relays a program's prompts to Ringback."""
    seconds = {
        each: _PROMPT_SECONDS if each == PROMPT else _OTHER_EVENT_SECONDS for each in program.events
    }
    return Hooks(_RELAYING, hook_command(installation, program), seconds)


class HookSettings:
    """Installs and removes one of Ringback's hooks in one program's settings file."""

    def __init__(
        self, installation: Installation, program: Program, hooks: Hooks | None = None
    ) -> None:
        """Reads the file, and raises if it cannot be edited safely.

        Without `hooks`, it is for the hook that relays prompts.
        """
        hooks = hooks or _relaying(installation, program)
        self.program = program
        self.file = SettingsFile.read(program.file(installation.environment), hooks.mark)
        self._hooks: dict[str, Json] = {
            event: {"type": "command", "command": hooks.command, "timeout": seconds}
            for event, seconds in hooks.seconds.items()
        }
        name = name_for(self.file.path.resolve())
        if hooks.mark != _RELAYING:
            name += f"-{hooks.mark}"
        self._original = installation.data_dir / "desk" / f"{name}.json"

    @property
    def commands(self) -> set[str]:
        """The commands that this hook's entries in the file run. Empty if it is not installed."""
        return {each["command"] for _, each in self.file.our_hooks()}

    @property
    def is_current(self) -> bool:
        """Whether the file holds exactly the entries that `install` would write."""
        found = list(self.file.our_hooks())
        return len(found) == len(self._hooks) and dict(found) == self._hooks

    def install(self) -> bool:
        """Adds the hook to the file, or updates it, and returns whether anything changed."""
        if self.is_current:
            return False
        if not self.commands:
            original = _Original(text=self.file.text, had_folder=self.file.path.parent.exists())
            replace_file(self._original, original.model_dump_json())
        self._write(self.file.text_of(self.file.with_ours(self._hooks)))
        return True

    def uninstall(self) -> bool:
        """Removes the hook from the file, and returns whether it was there.

        The file gets its original bytes back, unless something else in it has changed since.
        """
        if not self.commands:
            return False
        original = self._original_if_still_true()
        if original is None:
            self._write(self.file.text_of(self.file.without_ours()))
        elif original.text is not None:
            self._write(original.text)
        else:
            self.file.path.resolve().unlink()
            if not original.had_folder:
                with suppress(OSError):  # The program has used it since.
                    self.file.path.parent.rmdir()
        self._original.unlink(missing_ok=True)
        return True

    def _original_if_still_true(self) -> _Original | None:
        """Returns the saved original, or None if more than the hook has changed since."""
        with suppress(OSError, ValueError):
            original = _Original.model_validate_json(self._original.read_bytes())
            before = SettingsFile.parse(self.file.path, original.text, self.file.mark)
            if before.with_ours(self._hooks) == self.file.with_ours(self._hooks):
                return original
        return None

    def _write(self, text: str) -> None:
        """Replaces the settings file's text, and keeps its permissions."""
        path = self.file.path
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else FILE_MODE
        replace_file(path, text)
        path.chmod(mode)

"""The programs that take the hook, and where each keeps its hooks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

PROMPT, NEW_TURN = "PermissionRequest", "UserPromptSubmit"


@dataclass(frozen=True)
class Program:
    """Claude Code or Codex: where it keeps its hooks, and which events Ringback hooks."""

    key: Literal["claude", "codex"]
    name: str
    folder_variable: str
    file_name: str
    events: tuple[str, ...]

    def folder(self, environment: Mapping[str, str]) -> Path:
        """Returns the program's configuration folder, such as `~/.claude`."""
        moved = environment.get(self.folder_variable)
        return Path(moved or Path(environment.get("HOME") or Path.home(), f".{self.key}"))

    def file(self, environment: Mapping[str, str]) -> Path:
        """Returns the settings file that holds the program's hooks."""
        return self.folder(environment) / self.file_name


# Claude Code does not tell a waiting hook of a yes on the screen, so later events have to.
CLAUDE = Program(
    "claude",
    "Claude Code",
    "CLAUDE_CONFIG_DIR",
    "settings.json",
    (PROMPT, "PostToolUse", "PostToolUseFailure", NEW_TURN, "Stop", "StopFailure", "Notification"),
)
CODEX = Program("codex", "Codex", "CODEX_HOME", "hooks.json", (PROMPT, NEW_TURN, "Stop"))
PROGRAMS = {program.key: program for program in (CLAUDE, CODEX)}

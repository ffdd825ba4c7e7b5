"""Finds where the owner's Claude Code and Codex keep their files, which a variable can move."""

from collections.abc import Mapping
from pathlib import Path


def home_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())


def claude_folder(environment: Mapping[str, str]) -> Path:
    """Returns the folder of Claude Code's settings, plugins and conversations."""
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home_folder(environment) / ".claude")


def claude_state_file(environment: Mapping[str, str]) -> Path:
    """Returns `.claude.json`, in which Claude Code records the owner's answers and MCP servers."""
    return Path(environment.get("CLAUDE_CONFIG_DIR") or home_folder(environment), ".claude.json")


def codex_folder(environment: Mapping[str, str]) -> Path:
    """Returns the folder of Codex's settings, plugins and conversations."""
    return Path(environment.get("CODEX_HOME") or home_folder(environment) / ".codex")

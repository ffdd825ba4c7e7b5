"""Finds the folders in which the owner's Claude Code and Codex keep files, and reads those."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any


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


def read_table(file: Path) -> dict[str, Any]:
    """Returns what a JSON or TOML file holds, or nothing if the agent could not use it either."""
    try:
        text = file.read_text("utf-8-sig") if file.is_file() else ""  # A pipe would never end.
        values = tomllib.loads(text) if file.suffix == ".toml" else json.loads(text)
    except (OSError, ValueError, RecursionError):
        return {}
    return values if isinstance(values, dict) else {}


def table_in(values: dict[str, Any], key: str) -> dict[str, Any]:
    """Returns the table under a key, or an empty one if anything else is there."""
    return table if isinstance(table := values.get(key), dict) else {}

"""Reads the owner's Claude Code settings, and chooses those that a task's Claude Code is given.

It never loads the files itself. They can name programs that would run beside its sign-in, and the
project's could be the task's own work.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ringback_local.agents.claude.hooks import relayed
from ringback_local.machine.agent_folders import table_in
from ringback_local.machine.claude_desk import local_settings
from ringback_local.machine.lent_files import is_secret_name
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.credentials import find_credentials

Json = dict[str, Any]

_PASSED_ON = {
    *("model", "fallbackModel", "availableModels", "modelOverrides", "modelSettings", "agent"),
    *("effortLevel", "alwaysThinkingEnabled", "autoCompactEnabled", "autoCompactWindow"),
    *("outputStyle", "language", "respectGitignore"),
    *("hooks", "disableAllHooks", "skillOverrides", "disableSkillShellExecution"),
    *("claudeMdExcludes", "pluginConfigs"),
}
_TUNING = re.compile(
    r"BASH_(DEFAULT|MAX)_\w+|MAX_(THINKING|MCP_OUTPUT)_TOKENS|MCP_(TOOL_)?TIMEOUT|API_TIMEOUT_MS"
    r"|DISABLE_(AUTO_COMPACT|PROMPT_CACHING\w*)|CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
    r"|CLAUDE_CODE_(EFFORT_LEVEL|MAX_OUTPUT_TOKENS|SUBAGENT_MODEL|AUTO_COMPACT_WINDOW)"
)
_NOT_FOR_COMMANDS = re.compile(
    r"(ANTHROPIC|AWS|AZURE|CLAUDE|CLOUD|GOOGLE|OTEL|RINGBACK|VERTEX)_\w+|\w+_PROXY|HOME|PATH|TMPDIR"
    r"|STARTED_BY_RINGBACK",
    re.IGNORECASE,
)
_FROM_ITS_FILE = re.compile(r"^(Read|Edit|Write)\(/(?!/)")


def read(config: Path, project: Path, seen_as: Path, *, is_shared: bool) -> Json:
    """Returns the owner's user, project and local settings, merged as Claude Code merges them.

    `project` is the owner's folder, and `seen_as` its path in the copy. A shared task has only the
    project's own settings, and the rest's `deny` rules.
    """
    merged: Json = {}
    files = (
        (config / "settings.json", config, False),
        (project / ".claude/settings.json", seen_as, True),
        *((file, seen_as, False) for file in local_settings(project)),
    )
    for file, root, is_projects in files:
        values = _without_nulls(read_json(file))
        permissions = values["permissions"] = table_in(values, "permissions")
        permissions["deny"] = list(_from_root(permissions.get("deny"), root))
        if is_shared and not is_projects:
            values = {"permissions": {"deny": permissions["deny"]}}
        merged = _merged(merged, values)
    return merged


def read_json(file: Path) -> Json:
    """Returns the object in one of Claude Code's files, which is empty if there is no such file.

    One that cannot be read is an error, since it may hold a `deny` rule.
    """
    try:
        values = json.loads(file.read_text("utf-8-sig").strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise RingbackError(f"{file} cannot be read ({error}), so correct it") from None
    if not isinstance(values, dict):
        raise RingbackError(f"{file} is not a JSON object, so correct it")
    return values


def for_task(settings: Json, top: Path, private: Iterable[Path], *, has_sandbox: bool) -> Json:
    """Returns the settings that Claude Code is given, which keep its tools out of `private` too.

    Of the `allow` rules it has only those for commands. They let a skill run its inline commands,
    which the policy still rates. It loads no instructions from above the copy's `top`.
    """
    given: Json = relayed({name: settings[name] for name in _PASSED_ON & settings.keys()})
    allowed = _texts(settings["permissions"].get("allow"))
    closed = (f"Read(/{path}{inside})" for path in private for inside in ("", "/**"))
    given["permissions"] = {
        "allow": [rule for rule in allowed if rule.startswith("Bash")],
        "deny": [*settings["permissions"]["deny"], *closed],
    }
    above = (folder / name for folder in top.parents for name in ("*.md", ".claude/**"))
    given["claudeMdExcludes"] = [*_texts(given.get("claudeMdExcludes")), *map(str, above)]
    options = table_in(given, "pluginConfigs")
    given["pluginConfigs"] = {f"{name.partition('@')[0]}@inline": options[name] for name in options}
    return given if has_sandbox else given | {"disableAllHooks": True}


def tuning_variables(settings: Json) -> dict[str, str]:
    """Returns those of the settings' `env` that only tune Claude Code, such as its time limits."""
    return {name: value for name, value in _variables(settings) if _TUNING.fullmatch(name)}


def variables_for_commands(settings: Json) -> dict[str, str]:
    """Returns those of the settings' `env` that commands and hooks get, which is no secret."""
    return {
        name: value
        for name, value in _variables(settings)
        if not (_NOT_FOR_COMMANDS.fullmatch(name) or is_secret_name(name))
        and not find_credentials(f"{name}={value}")
    }


def attribution_in_words(settings: Json) -> str:
    """Returns an instruction on how the owner has commits signed off, or "" if they have not said.

    Claude Code gives its own only along with a git status, which it cannot get in a task.
    """
    lines = table_in(settings, "attribution").get("commit")
    return f"End each commit message with:\n{lines}\n" if lines else ""


def enabled_plugins(settings: Json) -> list[str]:
    """Returns the id of each plugin that is switched on, such as `review@company`."""
    return [name for name, is_on in table_in(settings, "enabledPlugins").items() if is_on]


def _variables(settings: Json) -> Iterator[tuple[str, str]]:
    for name, value in table_in(settings, "env").items():
        if name.isidentifier():
            yield name, (value if isinstance(value, str) else json.dumps(value))


def _from_root(rules: object, root: Path) -> Iterator[str]:
    """Yields permission rules with each `/path`, which starts at its file's root, made absolute."""
    for rule in _texts(rules):
        yield _FROM_ITS_FILE.sub(lambda found: f"{found[1]}(/{root}/", rule)


def _without_nulls(values: Any) -> Any:
    """Returns settings less each `null`, which Claude Code would refuse, and which sets nothing."""
    if isinstance(values, dict):
        return {name: _without_nulls(each) for name, each in values.items() if each is not None}
    if isinstance(values, list):
        return [_without_nulls(each) for each in values if each is not None]
    return values


def _texts(value: object) -> list[str]:
    """Returns the strings in a list, or a lone string as a list of one."""
    listed = value if isinstance(value, list) else [value]
    return [each for each in listed if isinstance(each, str)]


def _merged(lower: Any, higher: Any) -> Any:
    """Merges two settings: objects key by key, lists end to end, and otherwise the higher wins.

    A value of the wrong type does not wipe out an object or a list.
    """
    if isinstance(lower, dict) and isinstance(higher, dict):
        return lower | {name: _merged(lower.get(name), value) for name, value in higher.items()}
    if isinstance(lower, list) and isinstance(higher, list):
        return lower + [each for each in higher if each not in lower]
    return lower if isinstance(lower, dict | list) else higher

"""Says which files of the owner's folder a task may change only with a yes that names them.

They are those that an agent, an editor or git acts on as the owner, unasked, and the scripts that
such files run, with the code of an MCP server that has secrets.
A group's task also needs a yes for agents' instructions, and outside its project.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from ringback_local.changes.records import Differences
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.mcp_servers.code import guarded_code
from ringback_runtime.policy.places import AGENT_FOLDERS, WORKSPACE

_GUARDED = (
    *(*AGENT_FOLDERS, WORKSPACE, ".cursor", ".mcp.json", ".claude.json", "opencode.json*"),
    *(".agents", ".windsurf", ".aider.conf.yml"),
    *(".husky", ".githooks", ".pre-commit-config.y*ml", "lefthook*.*ml", ".lefthook*"),
    *(".lintstagedrc*", "lint-staged.config.*", ".lfsconfig"),
    *(".envrc", "mise.toml", "mise.*.toml", ".mise*", ".config/mise*", "mise/config*.toml"),
    *(".vscode", ".idea", "*.code-workspace", ".zed", ".devcontainer*", ".cargo/config*"),
    *(".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".dir-locals*.el", ".helix"),
)
_INSTRUCTIONS = (
    *("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md"),
    *(".cursorrules", ".windsurfrules", ".clinerules", "copilot-instructions.md"),
)
_CALLERS = (
    *(".husky/*", ".githooks/*", ".pre-commit-config.y*ml", "lefthook*.*ml", ".lefthook*"),
    *(".lintstagedrc*", ".envrc", ".mcp.json", ".claude/settings*.json", ".cursor/*.json"),
    *(".codex/config.toml", ".codex/hooks.json", ".gemini/settings.json", "opencode.json*"),
)
"""The guarded files that name commands, which run by themselves."""
_HOOKS_LOG = re.compile(
    r"(?:^|/)(\.claude|\.codex)/(?:(?:hooks/)?[^/]+\.log|logs/.+\.(?:log|jsonl?|txt))\Z"
)
"""Where hooks keep their logs in an agent's folder. The agent loads nothing from there."""
_RUNNER = re.compile(
    r"(?:.*/)?(?:\.|source(?:_env\w*)?|(?:ba|da|z)?sh|python[\d.]*|node|tsx|ts-node|bun|ruby|perl"
    r"|php|run)"
)
# A comment, one of Claude Code's permissions, or the start of a path that a shell works out.
_NOT_WORDS = re.compile(
    r'(?:^|\s)#.*|"\w+\(.*?\)"|(?:\$\([^()]*\)|\$\{[^}]*\}|\$\w+)\\?"?/', re.MULTILINE
)
_WORD = re.compile(r"[\w@+./-]+")
_RUNNABLE_MODES = ("100755", "120000")
_MOST_READ = 1 << 18


def guarded(changes: TaskChanges, files: Differences) -> dict[str, str]:
    """Picks out the changed files that need the owner's yes, such as hooks and settings.

    Each path maps to the string that would record approval of its new content.
    """
    if not files:
        return {}
    top, hooks = changes.folder.top, _hooks(changes)
    roots = [*changes.installation.places(top).installed, *hooks]
    names = (*_GUARDED, *_INSTRUCTIONS) if changes.is_groups else _GUARDED
    named = _named_by_callers(changes, hooks)
    served = {Path(str(each).casefold()) for each in guarded_code(changes.installation, top)}
    ways = {folder for each in served for folder in each.parents}  # One could become a link.

    def is_guarded(path: str) -> bool:
        parts = path.casefold().split("/")
        is_program = any(each and each.startswith(_RUNNABLE_MODES) for each in files[path])
        if not is_program and (log := _HOOKS_LOG.search(path)):
            parts.remove(log[1])
        parts += ["/".join(pair) for pair in pairwise(parts)]
        is_named = any(_fits(part, name) for part in parts for name in names)
        is_run = top / path in named and (named[top / path] or is_program)
        is_inside = any((top / path).is_relative_to(root) for root in roots)
        folded = Path(str(top / path).casefold())
        is_served = not served.isdisjoint((folded, *folded.parents))
        is_served |= folded in ways and any(
            (each or "").startswith("120000") for each in files[path]
        )
        is_run |= is_served
        return is_named or is_run or is_inside or is_beside_groups_project(changes, path)

    return {path: f"{new} {path}" for path, (_, new) in files.items() if is_guarded(path)}


def is_beside_groups_project(changes: TaskChanges, path: str) -> bool:
    """Returns whether a group's task has changed this path outside its project's own folder."""
    return changes.is_groups and not (changes.folder.top / path).is_relative_to(changes.path)


def _fits(part: str, pattern: str) -> bool:
    return ("/" in part) == ("/" in pattern) and fnmatchcase(part, pattern)


def _hooks(changes: TaskChanges) -> list[Path]:
    """Returns the real paths of git's hooks folder and of each hook in it.

    The owner may have put the folder elsewhere, and a hook may be a link.
    """
    if (history := changes.folder.history("")) is None:
        return []
    return [Path(os.path.realpath(each)) for each in (history.hooks, *history.hooks.glob("*"))]


def _named_by_callers(changes: TaskChanges, hooks: list[Path]) -> dict[Path, bool]:
    """Finds the paths that the owner's hooks and settings name, and whether each is surely run.

    Shell scripts that they run are read too. A file that is only linted or tested is not run.
    """
    folders = {changes.folder.top, changes.path}
    left = [each for each in hooks if each.suffix != ".sample"]
    left += [file for folder in folders for name in _CALLERS for file in folder.glob(name)]
    named: dict[Path, bool] = {}
    read = set()
    while left:
        if (caller := left.pop()) in read:
            continue
        read.add(caller)
        for word, is_run in _words_in(caller):
            for path in {Path(os.path.normpath(each / word)) for each in (*folders, caller.parent)}:
                named[path] = is_run or named.get(path, False)
                is_script = path.suffix in ("", ".sh", ".bash") and path.is_relative_to(
                    changes.folder.top
                )
                if is_script and (is_run or os.access(path, os.X_OK)):
                    left.append(path)
    return named


def _words_in(file: Path) -> Iterator[tuple[str, bool]]:
    """Yields the words of a script or settings file, each with whether an interpreter precedes."""
    text = ""
    with suppress(OSError):
        if file.is_file():
            with file.open(errors="replace") as opened:
                text = _NOT_WORDS.sub(" ", opened.read(_MOST_READ))
    words = [each for each in _WORD.findall(text) if each[0] != "-" and each != "args"]
    for before, word in pairwise(["", *words]):
        yield word, bool(_RUNNER.fullmatch(before))

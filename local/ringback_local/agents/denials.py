"""Makes the owner's `Read` and `Edit` deny rules hold for commands too.

Claude Code applies them to its file tools, and to plain commands such as `cat`. At the desk the
owner sees any other command first. In a task they do not, so the sandbox must stop it. The
paths that Codex's settings deny are put as the same rules.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import BASH, Shell
from ringback_local.copies.agent_files import AGENT_FILE
from ringback_local.copies.credential_files import INSTALLED
from ringback_local.copies.trees import paths_in
from ringback_local.copies.view import View
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.errors import RingbackError

_OUT_OF_GITS_SIGHT = """\
for path; do (
  cd "${path%/*}" && name=${path##*/} && inside=$(git rev-parse --show-prefix) || exit
  git ls-files -z -- ":(literal)$name" | git update-index -z --skip-worktree --stdin
  list=$(git rev-parse --git-path info/exclude) && mkdir -p "${list%/*}" &&
    printf '\\n/%s\\n' "$inside$name" | sed 's/[][*?\\\\]/\\\\&/g' >> "$list"
) done"""
_RULE = re.compile(r"(Read|Edit)\((.+)\)")
# Owners deny these to save tokens, and no build or test runs without them.
_NEEDED_BY_TOOLS = GitIgnoreSpec.from_lines(
    [
        *(*INSTALLED, ".git", "vendor", "build", "dist", "out", "target", "coverage", ".next"),
        *("__pycache__", ".*cache", "*.pyc", "*.lock", "*.lockb", "*-lock.*", "go.sum"),
    ]
)
_MOST_PATHS = 1000


def denied(sandbox: Sandbox, rules: list[str], view: View, readable: Iterable[Path]) -> Sandbox:
    """Returns the sandbox with what the rules forbid to read hidden, and to edit read-only.

    What the owner has listed as `readable` for the project's commands stays.
    """
    patterns = {tool: _patterns(tool, rules, view, sandbox.home) for tool in ("Read", "Edit")}
    kept = set(readable)
    hidden = [path for path in _matching(patterns["Read"], view) if path not in kept]
    fixed = [path for path in _matching(patterns["Edit"], view) if path not in hidden]
    if len(hidden) + len(fixed) > _MOST_PATHS:
        raise RingbackError(
            f"your agent's deny rules name over {_MOST_PATHS:,} files, so name their folders"
        )
    fixed = [path for path in fixed if not any(map(path.is_relative_to, hidden))]
    outside = (Path(each.removesuffix("/**")) for each in patterns["Read"])
    return sandbox.adding(
        *(Mount(path=path, kind="hidden") for path in hidden),
        *(Mount(path=path, kind="readable") for path in fixed),
    ).hiding(path for path in outside if _is_beside(path, view))


def unreadable(rules: list[str], view: View, home: Path) -> list[Path]:
    """Lists the files and folders of the copy that the rules forbid to read."""
    return list(_matching(_patterns("Read", rules, view, home), view))


def without_denied(rules: list[str], view: View, home: Path) -> View:
    """Returns the view less each denied file that the project's instructions import or link to.

    A task can write such an import, and the next run would be given the file.
    """
    spec = _in_copy(_patterns("Read", rules, view, home), view)

    def is_denied(real: Path) -> bool:
        path = os.path.relpath(real, view.original)
        return spec.match_file(path) and not AGENT_FILE.search(path)

    files = {path: real for path, real in view.agent_files.items() if not is_denied(real)}
    return view.model_copy(update={"agent_files": files})


async def hide_from_git(shell: Shell, start: Start) -> None:
    """Has the copy's git pass over the hidden paths, or the agent might commit them as deleted."""
    if not (start.sandbox and start.view):
        return
    hidden = (mount.path for mount in start.sandbox.mounts if mount.kind == "hidden")
    if paths := [str(path) for path in hidden if start.view.top in path.parents]:
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            words = [*BASH, _OUT_OF_GITS_SIGHT, "bash", *paths]
            await shell.execute(words, [nothing.fileno()] * 3, {}, sandboxed=True, may_write=True)


def _patterns(tool: str, rules: list[str], view: View, home: Path) -> list[str]:
    """Lists the absolute pattern of each rule for one tool."""
    found = map(_RULE.fullmatch, rules)
    return [_absolute(each[2], view, home) for each in found if each and each[1] == tool]


def _absolute(pattern: str, view: View, home: Path) -> str:
    """Returns a rule's pattern from the root, with the owner's folder as the task sees it."""
    if pattern.startswith("//"):
        whole = pattern[1:]
    elif pattern.startswith("~/"):
        whole = f"{home}{pattern[1:]}"
    elif "/" in pattern.rstrip("/"):
        whole = os.path.normpath(f"{view.project}/{pattern}")
    else:
        whole = f"{view.project}/**/{pattern}"
    if whole.startswith(f"{view.original}/"):
        return f"{view.top}{whole.removeprefix(str(view.original))}"
    return whole


def _is_beside(path: Path, view: View) -> bool:
    """Returns whether a path is neither in the copy nor a folder that holds it."""
    return not (path.is_relative_to(view.top) or view.top.is_relative_to(path))


def _in_copy(patterns: list[str], view: View) -> GitIgnoreSpec:
    """Returns those of the patterns that concern the copy, for matching paths from its top."""
    inside = [each.removeprefix(str(view.top)) for each in patterns]
    inside = [p for p, whole in zip(inside, patterns, strict=True) if p != whole or p[:3] == "/**"]
    try:
        return GitIgnoreSpec.from_lines(p.removesuffix("/**") for p in inside if p.strip("/*"))
    except ValueError as error:
        raise RingbackError(f"a deny rule cannot be used ({error}), so correct it") from None


def _matching(patterns: list[str], view: View) -> Iterator[Path]:
    """Yields the outermost of the owner's files and folders that match, and are in the copy."""
    spec, folders = _in_copy(patterns, view), []
    if not spec.patterns:
        return

    def enters(folder: str) -> bool:
        if _NEEDED_BY_TOOLS.match_file(folder):
            return False
        if is_denied := spec.match_file(folder):
            folders.append(folder)
        return not is_denied

    files = spec.match_files(paths_in(view.original, enters).files)
    for path in (*folders, *_NEEDED_BY_TOOLS.match_files(map(str, files), negate=True)):
        owners, tasks = view.original / path, view.reach(view.top / path)
        is_plain = not _passes_a_link(Path(path), view)
        if is_plain and tasks.exists() and tasks.is_dir() == owners.is_dir():
            yield view.top / path


def _passes_a_link(path: Path, view: View) -> bool:
    """Returns whether a path in the copy is a link or lies behind one, so cannot be mounted."""
    return any(view.reach(view.top / step).is_symlink() for step in (path, *path.parents))

"""Brings a task's waiting changes into the owner's folder."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ringback_local.changes.diff import some_of
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import MARKER
from ringback_local.changes.records import Delta, Differences, short
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import AGENT_FOLDERS, WORKSPACE

# Names of files and folders that an agent, an editor or git acts on as the owner, unasked.
_GUARDED = (
    *(*AGENT_FOLDERS, WORKSPACE, ".cursor", ".mcp.json", ".claude.json", "opencode.json*"),
    *(".husky", ".githooks", ".pre-commit-config.y*ml", "lefthook*.*ml", ".lefthook*"),
    *(".lintstagedrc*", "lint-staged.config.*", "mise.toml", ".mise.toml"),
    *(".vscode", ".idea", ".envrc", ".lfsconfig"),
)


class Conflict(RingbackError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"it conflicts with changes made meanwhile to {some_of(names)}")


def bring_home(account: TaskChanges, ledger: Ledger, *, on_any_branch: bool = False) -> list[str]:
    """Gives sentences on what happened to branches. If it raises, nothing has changed."""
    if ledger.is_midway:
        raise RingbackError("it left a merge or rebase unfinished; reply to have it finish")
    if guarded := account.named(list(unapproved(account, ledger))):
        raise RingbackError(
            f"it changes {some_of(guarded)}, which can run as you; reply to it, and I will ask"
        )
    if not on_any_branch and (left := _branch_left(account, ledger.waiting)):
        raise RingbackError(f"it worked on {short(left)}, and you have since switched branch")
    plan = account.folder.plan(ledger.waiting)
    if conflicts := plan.conflicts or still_marked(account, ledger):
        raise Conflict(account.named(conflicts))
    if plan.step:
        ledger.unkept = account.joined(ledger.unkept, plan.step)
        ledger.applied, ledger.is_kept = account.joined(ledger.applied, plan.step), False
    if settled := account.named(ledger.marked):
        plan.notes.append(f"It settled its conflict in {some_of(settled)}.")
    ledger.waiting, ledger.marked = Delta(), []
    account.take(plan.step, ledger)
    return plan.notes


def unapproved(account: TaskChanges, ledger: Ledger) -> dict[str, str]:
    """The guarded files among those waiting, each with what a yes to it is recorded as."""
    return {
        path: mark
        for path, mark in guarded(account, dict(_arriving(account, ledger.waiting))).items()
        if mark not in ledger.approved
    }


def guarded(account: TaskChanges, files: Differences) -> dict[str, str]:
    if not files:
        return {}
    top = account.folder.top
    roots = [*account.installation.places(top).installed, *_hooks(account)]

    def is_guarded(path: str) -> bool:
        parts = path.casefold().split("/")
        is_named = any(fnmatchcase(part, name) for part in parts for name in _GUARDED)
        return is_named or any((top / path).is_relative_to(root) for root in roots)

    return {path: f"{new} {path}" for path, (_, new) in files.items() if is_guarded(path)}


def _arriving(
    account: TaskChanges, delta: Delta
) -> Iterator[tuple[str, tuple[str | None, str | None]]]:
    """A commit or the index can hold a file that the folder does not, until the next checkout."""
    for folder, moves in delta.repositories.items():
        old, new = moves.refs.get(moves.branch, (None, None))
        history = account.folder.history(folder)
        committed = history.changed(old, new) if history and new else {}
        yield from ((folder + path, each) for path, each in (moves.index | committed).items())
    yield from (delta.elsewhere | delta.files).items()


def _hooks(account: TaskChanges) -> list[Path]:
    """Git's folder of hooks, wherever the owner has put it, and what links in it lead to."""
    if (history := account.folder.history("")) is None:
        return []
    return [Path(os.path.realpath(each)) for each in (history.hooks, *history.hooks.glob("*"))]


def _branch_left(account: TaskChanges, delta: Delta) -> str | None:
    history, moves = account.folder.history(""), delta.repositories.get("")
    has_left = delta.files and history and moves is not None and history.branch() != moves.branch
    return moves.branch if has_left and moves is not None else None


def still_marked(account: TaskChanges, ledger: Ledger) -> list[str]:
    """The conflicts whose markers, or owner's version, the agent has left in its copy."""
    entries = {path: new for path, (_, new) in ledger.waiting.files.items() if new}
    return [
        path
        for path in ledger.marked
        if owners_version(path) in entries or has_marker(account, entries.get(path))
    ]


def has_marker(account: TaskChanges, entry: str | None) -> bool:
    text = account.store.git("cat-file", "blob", entry[7:]) if entry else ""
    return f"\n{MARKER}" in f"\n{text}"


def owners_version(path: str) -> str:
    """The file that stands for markers where there can be none, as in a binary or removed file."""
    return f"{path.replace('/', '--')[-60:]}.owners-version"

"""Puts a task's earlier work into a fresh copy, and tells its agent how that fitted.

It is still safe to run git in the copy here, since nothing of the task's has run in it yet.
"""

import os
from pathlib import Path

from ringback_local.changes.apply import has_marker, owners_version, still_marked
from ringback_local.changes.folder import Folder, Plan
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Delta, between, short
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.copies.trees import make_way, remove


def resume(
    changes: TaskChanges, fresh: Folder, ledger: Ledger, change: Delta
) -> tuple[list[str], list[str]]:
    """Applies a task's earlier `change` to a fresh copy, and returns to the task's branch.

    Returns sentences for the agent, and the files in which it has conflicts to settle.
    """
    news, conflicts = [ledger.refusal] if ledger.refusal else [], []
    if change:
        plan = _reapply(changes, fresh, change)
        conflicts = sorted({*plan.conflicts, *still_marked(changes, ledger)})
        news += [f"Of your earlier work, Ringback says: {each}" for each in plan.notes]
    if ledger.is_midway:
        news.append(
            "You left a merge or rebase unfinished. Git has forgotten it, and the files are as"
            " you left them. Finish the work, and leave no conflict markers."
        )
    if names := changes.named(conflicts):
        news.append(
            "The owner has changed the same files as you. Settle the conflicts in these first,"
            f" keeping what both meant: {', '.join(names)}. Each has conflict markers,"
            " or else a file named after it and ending in .owners-version at the top of the"
            " repository. Remove that file once you have taken it into account."
        )
    if ledger.branch and (history := fresh.history("")) and history.branch() != ledger.branch:
        require_safe_git(changes.installation, changes.folder.top)
        if history.git.answer("switch", "--quiet", "--", short(ledger.branch)) is None:
            news.append(f"You are no longer on {short(ledger.branch)}.")
    return news, conflicts


def _reapply(changes: TaskChanges, fresh: Folder, change: Delta) -> Plan:
    """Applies a change to a fresh copy, leaving both sides of each conflict for the agent."""
    tree, clashes = fresh.top, fresh.plan_files(change).conflicts
    owners = fresh.store.take(tree, clashes)
    removed = [path for path in clashes if not os.path.lexists(tree / path)]
    for path in clashes:
        make_way(tree, str(Path(path).parent))
        if (file := tree / path).is_dir() and not file.is_symlink():
            remove(file)
    plan = fresh.plan(change, "marked")
    fresh.prepare(plan.step)
    fresh.carry_out(plan.step)
    now = fresh.store.take(tree, clashes)
    unmarked = (path for path in owners if not has_marker(changes, now.get(path)))
    fresh.carry_out(Delta(between({}, {owners_version(path): owners[path] for path in unmarked})))
    for path in removed:
        remove(file := tree / owners_version(path))
        file.write_text("The owner has removed this file.\n")
    plan.conflicts += clashes
    return plan

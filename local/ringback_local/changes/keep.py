"""Keeps a task's changes by committing them.

Only the task's own lines are committed, even in files that the owner has edited too.
"""

from ringback_local.changes.apply import apply_waiting
from ringback_local.changes.diff import some_of
from ringback_local.changes.format_1 import remove_worktree
from ringback_local.changes.git import Entries
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import merge
from ringback_local.changes.records import (
    Delta,
    Differences,
    Moves,
    between,
    folders_above,
    short,
    side,
    swapped,
)
from ringback_local.changes.store import Store
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.changes.undo import UNSURE, require_changes, require_nothing_under_way
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised, shortened


def keep(changes: TaskChanges) -> JobResult:
    """Applies a task's waiting changes, commits its uncommitted ones, and says what happened."""
    number, history = changes.task.id, changes.folder.history("")
    with changes.opened() as ledger:
        require_changes(ledger)
        if history:
            require_safe_git(changes.installation, changes.folder.top)
            require_nothing_under_way(history)
            _require_merged(changes, history, ledger)
        was_waiting, was_applied = bool(ledger.waiting), bool(ledger.applied)
        notes = apply_waiting(changes, ledger, on_any_branch=True) if was_waiting else []
        try:
            step, mixed = plan_commits(changes, ledger)
            notes += _taken_back(changes, ledger, step)
        except RingbackError as error:
            though = ", though its changes are now in your folder" if was_waiting else ""
            raise RingbackError(f"{error}{though}") from None
        if mixed := sorted({*mixed, *ledger.swept_up}):
            notes.append(
                f"That includes your own earlier edits to {some_of(changes.named(mixed))}."
            )
        if history and ledger.unkept.beyond_git():
            notes.append("Git cannot commit empty folders or permissions, so those are only here.")
        commit(changes, ledger, step)
        if ledger.is_unsure:
            notes.append(f"{UNSURE}.")
        notes += remove_worktree(changes)
    if was_applied and not ledger.applied:
        words = f"Task {number} took back its earlier changes, so it had nothing left to commit."
    elif not ledger.applied:
        words = f"Task {number} had nothing left to apply or commit."
    elif history is None:
        words = f"Task {number}'s changes are in your folder, which has no repository to commit to."
    elif not (ledger.applied.files or any(ledger.applied.repositories.values())):
        words = f"Task {number}'s changes are in your folder."
    elif step or (was_waiting and ledger.applied.files):
        how = "merged into" if was_waiting else "committed to"
        words = f"Task {number} is {how} {short(history.branch())}."
    else:
        where = f" to {short(ledger.branch)}" if ledger.branch else ""
        when = "now" if was_waiting else "already"
        words = f"Task {number}'s changes are {when} committed{where}."
    return JobResult(" ".join([words, *notes]))


def _taken_back(changes: TaskChanges, ledger: Ledger, step: Delta) -> list[str]:
    """Returns a note naming the task's changes that the owner has restored or stashed.

    It raises instead if that leaves nothing to keep.
    """
    unkept = ledger.unkept
    if not (gone := list(changes.folder.plan_files(Delta(unkept.files)).step.files)):
        return []
    words = f"its changes to {some_of(changes.named(gone))} are no longer in your folder"
    if not (step or any(each.refs for each in unkept.repositories.values())):
        raise RingbackError(words)
    return [f"{capitalised(words)}."]


def commit(changes: TaskChanges, ledger: Ledger, step: Delta) -> None:
    """Carries out a step from `plan_commits`, and records the task as kept."""
    ledger.applied, ledger.unkept = changes.joined(ledger.applied, step), Delta()
    ledger.is_kept, ledger.swept_up = True, []
    changes.take(step, ledger)


def plan_commits(changes: TaskChanges, ledger: Ledger) -> tuple[Delta, list[str]]:
    """Makes commits of the task's uncommitted changes, without moving any branch yet.

    Returns the step that moves the branches to them, and the files in which the owner's edits could
    not be left out.
    """
    folder, unkept = changes.folder, ledger.unkept
    by_repository: dict[str, Differences] = {each: {} for each in ("", *unkept.repositories)}
    for path, pair in unkept.files.items():
        inside = folder.repository_of(path)
        by_repository.setdefault(inside, {})[path.removeprefix(inside)] = pair
    step, mixed = Delta(), []
    tips: dict[str, str] = {}
    for inside in sorted(by_repository, key=len, reverse=True):  # A submodule before its holder.
        if (history := folder.history(inside)) is None:
            continue
        require_nothing_under_way(history)
        branch, head = history.branch(), history.refs().get("HEAD")
        files, moves = history.files_at(head), unkept.repositories.get(inside, Moves(branch))
        change, whole = _uncommitted(changes, inside, by_repository[inside], moves, files)
        mixed += [inside + path for path in whole]
        for inner, tip in tips.items():
            if (entry := files.get(name := inner.removeprefix(inside)[:-1])) and entry != tip:
                change[name] = (entry, tip)
        if made := _own_lines(history, change, files):
            tip = history.commit([head] if head else [], made, title_of(changes.task))
            staged = history.git.staged()
            # What the task staged itself gives way to its last version. The owner's stays staged.
            change |= {p: (new, made[p][1]) for p, (_, new) in moves.index.items() if p in made}
            index = _own_lines(history, {path: change[path] for path in made}, staged)
            index |= _displaced(staged, index)
            step.repositories[inside] = Moves(branch, {branch: (head, tip)}, index)
            ledger.commits.append(tip)
            head = tip
        if made or moves.refs:
            tips[inside] = f"{SUBMODULE}{head}"
    return step, mixed


def commit_leftovers(
    store: Store, history: History, changed: Differences, began: str | None, tip: str, title: str
) -> tuple[str, list[str]]:
    """Commits on top of `tip` what a task left uncommitted, without moving any branch.

    Returns the new tip, and the files in which the owner's edits could not be left out.
    """
    files = history.files_at(tip)
    change = _as_committed(store, history, changed, tip)
    change = {path: (old, new) for path, (old, new) in change.items() if new != files.get(path)}
    change, mixed = _after_commits(history, change, began, tip)
    made = _own_lines(history, change, files)
    mixed += merge(history.wide, change, files, "close")[1]
    return history.commit([tip], made, title) if made else tip, mixed


def title_of(task: Task) -> str:
    """Returns a task's description, cut to one line for a commit or a pull request."""
    return capitalised(shortened(" ".join(task.description.replace("\0", "").split()), 72))


def _require_merged(changes: TaskChanges, history: History, ledger: Ledger) -> None:
    """Raises if the index has an unresolved conflict in one of the task's files.

    `git stash pop` can leave conflicts with no merge under way. Undo could not restore them.
    """
    if paths := sorted(history.git.unmerged() & {*ledger.waiting.files, *ledger.unkept.files}):
        raise RingbackError(f"git has an unsettled conflict in {some_of(changes.named(paths))}")


def _as_committed(
    store: Store, history: History, change: Differences, onto: str | None
) -> Differences:
    """Converts both sides of a change from the store's entries to those of a commit."""
    return between(*(history.as_committed(store, side(change, n), onto) for n in (0, 1)))


def _uncommitted(
    changes: TaskChanges, inside: str, changed: Differences, moves: Moves, committed: Entries
) -> tuple[Differences, list[str]]:
    """Returns what is left to commit in one repository, and the files with the owner's edits.

    Those are earlier edits that cannot be left out. It raises if later edits are in the way.
    """
    history, store = changes.folder.history(inside), changes.store
    assert history
    head = history.refs().get("HEAD")
    now = history.as_committed(store, store.take(history.git.folder, changed), head)
    change = {  # The owner may have taken some back, or committed it.
        path: (old, new)
        for path, (old, new) in _as_committed(store, history, changed, head).items()
        if now.get(path) not in (old, committed.get(path))
    }
    change, mixed = _after_commits(history, change, *moves.refs.get(moves.branch, (None, None)))
    edited = merge(history.wide, swapped(change), now, "close")[1]
    mixed += merge(history.wide, change, committed, "close")[1]
    if edited := [inside + path for path in {*edited, *mixed} if now.get(path) != change[path][1]]:
        raise RingbackError(f"there are later edits to {some_of(changes.named(sorted(edited)))}")
    return change, mixed


def _after_commits(
    history: History, change: Differences, first: str | None, last: str | None
) -> tuple[Differences, list[str]]:
    """Leaves out of a change the part that the commits from `first` to `last` already hold.

    It also returns the files in which those commits are mixed with the owner's edits.
    """
    committed = history.changed(first, last) if last and change else {}
    committed = {path: each for path, each in committed.items() if path in change}
    step, mixed = merge(history.wide, committed, side(change, 0), "close")
    starts = {path: new for path, (_, new) in (step | {p: committed[p] for p in mixed}).items()}
    return {path: (starts.get(path, old), new) for path, (old, new) in change.items()}, mixed


def _displaced(staged: Entries, index: Differences) -> Differences:
    """Returns the removal of each staged file that `index` puts a folder or a file in place of.

    Git drops such a file from the index by itself, and undo must know of that.
    """
    folders = {each[:-1] for each in folders_above(side(index, 1))}
    inside = tuple(f"{path}/" for path, (old, new) in index.items() if new and not old)
    return {
        path: (entry, None)
        for path, entry in staged.items()
        if path in folders or path.startswith(inside)
    }


def _own_lines(history: History, change: Differences, onto: dict[str, str]) -> Differences:
    """Returns the step that makes only a change's own line edits to the files in `onto`.

    A file whose lines cannot be separated is taken whole.
    """
    step, conflicts = merge(history.wide, change, onto, "close")
    return step | {path: (onto.get(path), change[path][1]) for path in conflicts}

"""Commits a task's own lines and no others, even in files that the owner has edited too."""

from pathlib import PurePosixPath

from ringback_local.changes.apply import bring_home
from ringback_local.changes.diff import some_of
from ringback_local.changes.format_1 import remove_worktree
from ringback_local.changes.git import Entries
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import merge
from ringback_local.changes.records import Delta, Differences, Moves, between, short, side, swapped
from ringback_local.changes.store import Store
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.changes.undo import UNSURE, require_changes, require_nothing_under_way
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised, shortened


def keep(account: TaskChanges) -> JobResult:
    number, history = account.task.id, account.folder.history("")
    with account.opened() as ledger:
        require_changes(ledger)
        if history:
            require_safe_git(account.installation, account.folder.top)
            require_nothing_under_way(history)
            _require_merged(account, history, ledger)
        was_waiting = bool(ledger.waiting)
        notes = bring_home(account, ledger, on_any_branch=True) if was_waiting else []
        try:
            step, mixed = plan_commits(account, ledger)
            notes += _taken_back(account, ledger, step)
        except RingbackError as error:
            raise RingbackError(
                f"{error}{', though its changes are now in your folder' * was_waiting}"
            ) from None
        if mixed := sorted({*mixed, *ledger.swept_up}):
            notes.append(
                f"That includes your own earlier edits to {some_of(account.named(mixed))}."
            )
        commit(account, ledger, step)
        notes += [f"{UNSURE}."] * ledger.is_unsure + remove_worktree(account)
    if not ledger.applied:
        words = f"Task {number} had nothing left to apply or commit."
    elif history is None:
        words = f"Task {number}'s changes are in your folder, which has no repository to commit to."
    elif step or (was_waiting and ledger.applied.files):
        how = "merged into" if was_waiting else "committed to"
        words = f"Task {number} is {how} {short(history.branch())}."
    else:
        where = f" to {short(ledger.branch)}" if ledger.branch else ""
        when = "now" if was_waiting else "already"
        words = f"Task {number}'s changes are {when} committed{where}."
    return JobResult(" ".join([words, *notes]))


def _taken_back(account: TaskChanges, ledger: Ledger, step: Delta) -> list[str]:
    """Names the changes that the owner has restored or stashed, and refuses if none is left."""
    unkept = ledger.unkept
    if not (gone := list(account.folder.plan_files(Delta(unkept.files)).step.files)):
        return []
    words = f"its changes to {some_of(account.named(gone))} are no longer in your folder"
    if not (step or any(each.refs for each in unkept.repositories.values())):
        raise RingbackError(words)
    return [f"{capitalised(words)}."]


def commit(account: TaskChanges, ledger: Ledger, step: Delta) -> None:
    ledger.applied, ledger.unkept = account.joined(ledger.applied, step), Delta()
    ledger.is_kept, ledger.swept_up = True, []
    account.take(step, ledger)


def plan_commits(account: TaskChanges, ledger: Ledger) -> tuple[Delta, list[str]]:
    """Gives the step, and the files in which the owner's edits cannot be left out of it."""
    folder, unkept = account.folder, ledger.unkept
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
        change, whole = _uncommitted(account, inside, by_repository[inside], moves, files)
        mixed += [inside + path for path in whole]
        for inner, tip in tips.items():
            if (entry := files.get(name := inner.removeprefix(inside)[:-1])) and entry != tip:
                change[name] = (entry, tip)
        if made := _own_lines(history, change, files):
            tip = history.commit([head] if head else [], made, title_of(account.task))
            staged = history.git.staged()
            # What the task staged itself gives way to its last version. The owner's stays staged.
            change |= {p: (new, made[p][1]) for p, (_, new) in moves.index.items() if p in made}
            index = _own_lines(history, {path: change[path] for path in made}, staged)
            index |= _displaced(staged, index)
            step.repositories[inside] = Moves(branch, {branch: (head, tip)}, index)
            ledger.commits.append(head := tip)
        if made or moves.refs:
            tips[inside] = f"{SUBMODULE}{head}"
    return step, mixed


def commit_leftovers(
    store: Store, history: History, changed: Differences, began: str | None, tip: str, title: str
) -> tuple[str, list[str]]:
    """Commits to another branch what a task left uncommitted there. Also gives the mixed files."""
    files = history.files_at(tip)
    change = _as_committed(store, history, changed, tip)
    change = {path: (old, new) for path, (old, new) in change.items() if new != files.get(path)}
    change, mixed = _after_commits(history, change, began, tip)
    made = _own_lines(history, change, files)
    mixed += merge(history.wide, change, files, "close")[1]
    return history.commit([tip], made, title) if made else tip, mixed


def title_of(task: Task) -> str:
    return capitalised(shortened(" ".join(task.description.replace("\0", "").split()), 72))


def _require_merged(account: TaskChanges, history: History, ledger: Ledger) -> None:
    """`git stash pop` can leave conflicts with no merge under way. Undo could not restore them."""
    if paths := sorted(history.git.unmerged() & {*ledger.waiting.files, *ledger.unkept.files}):
        raise RingbackError(f"git has an unsettled conflict in {some_of(account.named(paths))}")


def _as_committed(
    store: Store, history: History, change: Differences, onto: str | None
) -> Differences:
    return between(*(history.as_committed(store, side(change, n), onto) for n in (0, 1)))


def _uncommitted(
    account: TaskChanges, inside: str, changed: Differences, moves: Moves, committed: Entries
) -> tuple[Differences, list[str]]:
    """What is left to commit in one repository, and where that takes the owner's edits too."""
    history, store = account.folder.history(inside), account.store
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
        raise RingbackError(f"there are later edits to {some_of(account.named(sorted(edited)))}")
    return change, mixed


def _after_commits(
    history: History, change: Differences, first: str | None, last: str | None
) -> tuple[Differences, list[str]]:
    """Leaves out of a change the part that the task's commits already hold."""
    committed = history.changed(first, last) if last and change else {}
    committed = {path: each for path, each in committed.items() if path in change}
    step, mixed = merge(history.wide, committed, side(change, 0), "close")
    starts = {path: new for path, (_, new) in (step | {p: committed[p] for p in mixed}).items()}
    return {path: (starts.get(path, old), new) for path, (old, new) in change.items()}, mixed


def _displaced(staged: Entries, index: Differences) -> Differences:
    """Git drops a file from the index when a folder takes its place. Undo must know of that."""
    folders = {str(each) for path in side(index, 1) for each in PurePosixPath(path).parents}
    return {path: (staged[path], None) for path in folders & staged.keys()}


def _own_lines(history: History, change: Differences, onto: dict[str, str]) -> Differences:
    """A file whose lines cannot be parted is taken whole."""
    step, conflicts = merge(history.wide, change, onto, "close")
    return step | {path: (onto.get(path), change[path][1]) for path in conflicts}

"""Keeps a task's changes by committing them.

Only the task's own lines are committed, even in files that the owner has edited too, and only once
the repository's hooks have passed them.
"""

from typing import Protocol

from ringback_local.changes.apply import apply_waiting
from ringback_local.changes.diff import some_of
from ringback_local.changes.format_1 import remove_worktree
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.messages import Messages
from ringback_local.changes.own_lines import displaced, own_lines, uncommitted
from ringback_local.changes.records import (
    Delta,
    Differences,
    Moves,
    short,
    side,
)
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.changes.undo import UNSURE, require_changes, require_nothing_under_way
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.commit_message import split
from ringback_runtime.text.wording import capitalised

_MOST_TRIES = 3
_BUSY = "your folder kept changing meanwhile; try again"


class Committer(Protocol):
    """Finishes the draft of a commit: runs the repository's hooks on it, and signs it."""

    def are_due(self, history: History) -> bool: ...

    def commit(self, inside: str, branch: str, draft: str) -> str: ...


class _Unjudged(Exception):
    """Raised with a repository, a branch and the draft of a commit that hooks have yet to see."""


class _Commits:
    """Makes keep's commits. Hooks run with the project unlocked, so their verdicts are saved."""

    def __init__(self, changes: TaskChanges, committer: Committer) -> None:
        self._changes, self._committer = changes, committer
        self._judged: dict[tuple[str, ...], str] = {}
        self.subject = ""
        """The subject of the last commit, which is the outermost repository's."""
        self.notes: list[str] = []

    def make(self, ledger: Ledger, inside: str, head: str | None, step: Differences) -> str:
        """Returns a commit of `step` on top of `head`. It raises `_Unjudged` if hooks are due."""
        history = self._history(inside)
        messages = Messages(self._changes, history)
        is_first = not (ledger.kept_run and _tips(ledger))
        words = messages.first(step) if is_first else messages.further(step, ledger.kept_run)
        draft = history.commit([head] if head else [], step, words)
        if not self._committer.are_due(history):
            made = self._committer.commit(inside, history.branch(), draft)
        elif not (made := self._judged.get(self._key(inside, draft), "")):
            raise _Unjudged(inside, history.branch(), draft)
        self.subject = split(history.message(made))[0]
        return made

    def judge(self, inside: str, branch: str, draft: str) -> None:
        """Runs hooks on a draft. What they rewrite joins the task's applied changes."""
        changes, history = self._changes, self._history(inside)
        made = self._committer.commit(inside, branch, draft)
        self._judged[self._key(inside, made)] = made
        if not (tidied := history.changed(draft, made)):
            return
        files: Differences = {}
        for path, pair in tidied.items():
            old, new = (e and changes.store.take_from(history.wide, e, path) for e in pair)
            files[inside + path] = (old, new)
        names = some_of(changes.named(files))
        with changes.opened() as ledger:
            if ledger.waiting:
                raise RingbackError(_BUSY)
            ledger.waiting = Delta(files)
            try:
                apply_waiting(changes, ledger)
            except RingbackError as error:
                ledger.waiting = Delta()
                raise RingbackError(f"a git hook rewrites {names}, and {error}") from None
        self.notes.append(f"A git hook rewrote {names}, in your folder too.")

    def _key(self, inside: str, commit: str) -> tuple[str, ...]:
        history = self._history(inside)
        return inside, history.tree(commit), *history.parents(commit)

    def _history(self, inside: str) -> History:
        history = self._changes.folder.history(inside)
        assert history
        return history


def keep(changes: TaskChanges, committer: Committer) -> JobResult:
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
    commits = _Commits(changes, committer)
    try:
        step, more = _commit(changes, commits)
    except RingbackError as error:
        if was_waiting:
            error.args = (f"{error}, though its changes are now in your folder",)
        raise
    ledger = changes.ledger()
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
        called = f', as "{commits.subject}"' if step else ""
        words = f"Task {number} is {how} {short(history.branch())}{called}."
    else:
        where = f" to {short(ledger.branch)}" if ledger.branch else ""
        when = "now" if was_waiting else "already"
        words = f"Task {number}'s changes are {when} committed{where}."
    unsigned = note_if_unsigned(changes, history) if history and step else []
    return JobResult(" ".join([words, *notes, *commits.notes, *unsigned, *more]))


def note_if_unsigned(changes: TaskChanges, history: History) -> list[str]:
    """Returns a note, in a list, if the owner's commits are signed and this task's are not."""
    is_unsigned = changes.is_groups and history.is_signed
    return ["It is not signed, as a group had a say in it."] if is_unsigned else []


def reword(changes: TaskChanges, committer: Committer, message: str) -> str:
    """Gives the commit that keep last made another message, if it may. Returns a sentence on it."""
    history, ledger = changes.folder.history(""), changes.ledger()
    if not (history and (kept := [each for each in _tips(ledger) if each in ledger.kept_commits])):
        return ""
    old, branch = kept[0], history.branch()
    if history.message(old) == message:
        return ""
    if history.refs().get(branch) != old or history.is_midway():
        return "Its commit keeps its message, because your branch has moved on."
    if not history.git("rev-list", "-1", old, "--not", "--remotes"):
        return "Its commit keeps its message, because it was pushed."
    require_safe_git(changes.installation, changes.folder.top)
    tree, parents = history.tree(old), history.parents(old)
    options = [word for each in parents for word in ("-p", each)]
    made = committer.commit("", branch, history.wide("commit-tree", *options, tree, given=message))
    if history.tree(made) != tree:  # Only the message was asked for.
        made = history.finished(tree, parents, history.message(made))
    step = Delta(repositories={"": Moves(branch, {branch: (old, made)})})
    with changes.opened() as ledger:
        if history.refs().get(branch) != old:
            raise RingbackError(_BUSY)
        ledger.applied = changes.joined(ledger.applied, step)
        ledger.commits.append(made)
        ledger.kept_commits.append(made)
        changes.take(step, ledger)
    return f"Its commit on {short(branch)} has the new message."


def _tips(ledger: Ledger) -> list[str]:
    """Returns the commits to which the task has moved the outermost repository's refs."""
    return list(side(ledger.applied.repositories.get("", Moves("HEAD")).refs, 1).values())


def _commit(changes: TaskChanges, commits: _Commits) -> tuple[Delta, list[str]]:
    """Commits the task's uncommitted changes, and returns that step with notes for the owner."""
    for _ in range(_MOST_TRIES + len(changes.ledger().unkept.repositories)):
        try:
            with changes.opened() as ledger:
                return _commit_if_judged(changes, ledger, commits)
        except _Unjudged as unjudged:
            commits.judge(*unjudged.args)
    raise RingbackError(_BUSY)


def _commit_if_judged(
    changes: TaskChanges, ledger: Ledger, commits: _Commits
) -> tuple[Delta, list[str]]:
    """Does the work of `_commit`, unless it raises `_Unjudged`, which changes nothing."""
    if ledger.waiting:
        raise RingbackError(_BUSY)
    step, mixed = _plan_commits(changes, ledger, commits)
    notes = _taken_back(changes, ledger, step)
    if mixed := sorted({*mixed, *ledger.swept_up}):
        notes.append(f"That includes your own earlier edits to {some_of(changes.named(mixed))}.")
    if changes.folder.history("") and ledger.unkept.beyond_git():
        notes.append("Git cannot commit empty folders or permissions, so those are only here.")
    ledger.applied, ledger.unkept = changes.joined(ledger.applied, step), Delta()
    ledger.is_kept, ledger.swept_up, ledger.refusal = True, [], ""
    ledger.kept_run = changes.task.run
    changes.take(step, ledger)
    if ledger.is_unsure:
        notes.append(f"{UNSURE}.")
    return step, notes + remove_worktree(changes)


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


def _plan_commits(
    changes: TaskChanges, ledger: Ledger, commits: _Commits
) -> tuple[Delta, list[str]]:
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
        change, whole = uncommitted(changes, inside, by_repository[inside], moves, files)
        mixed += [inside + path for path in whole]
        for inner, tip in tips.items():
            if (entry := files.get(name := inner.removeprefix(inside)[:-1])) and entry != tip:
                change[name] = (entry, tip)
        if made := own_lines(history, change, files):
            tip = commits.make(ledger, inside, head, made)
            staged = history.git.staged()
            # What the task staged itself gives way to its last version. The owner's stays staged.
            change |= {p: (new, made[p][1]) for p, (_, new) in moves.index.items() if p in made}
            index = own_lines(history, {path: change[path] for path in made}, staged)
            index |= displaced(staged, index)
            step.repositories[inside] = Moves(branch, {branch: (head, tip)}, index)
            ledger.commits.append(tip)
            ledger.kept_commits.append(tip)
            head = tip
        if made or moves.refs:
            tips[inside] = f"{SUBMODULE}{head}"
    return step, mixed


def _require_merged(changes: TaskChanges, history: History, ledger: Ledger) -> None:
    """Raises if the index has an unresolved conflict in one of the task's files.

    `git stash pop` can leave conflicts with no merge under way. Undo could not restore them.
    """
    if paths := sorted(history.git.unmerged() & {*ledger.waiting.files, *ledger.unkept.files}):
        raise RingbackError(f"git has an unsettled conflict in {some_of(changes.named(paths))}")

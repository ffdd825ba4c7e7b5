"""Pushes a task's commits to a branch of their own, and opens a pull request through `gh`."""

import re

from ringback_local.changes.diff import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.history import History
from ringback_local.changes.keep import commit, commit_leftovers, plan_commits, title_of
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Moves, short
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.changes.undo import UNSURE, require_changes
from ringback_local.machine.github import gh
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.runs import note_pushed
from ringback_runtime.tasks.wording import findings
from ringback_runtime.text.wording import counted

_WORKFLOWS = (".github/workflows/", ".github/actions/")


class BranchMoved(RingbackError):
    """Raised when the task's branch at the remote has a commit that Ringback did not push."""

    def __init__(self) -> None:
        super().__init__("someone else has pushed to its branch")


class WorkflowChanged(RingbackError):
    """Raised when a push would change what GitHub Actions runs, and that was not allowed."""

    def __init__(self, paths: list[str]) -> None:
        super().__init__(f"it changes {some_of(paths)}, which GitHub would run")
        self.paths = paths


def push_update(changes: TaskChanges, *, may_change_workflows: bool) -> bool:
    """Pushes the work that a task's pull request lacks, and returns whether there was any."""
    history, opened = changes.folder.history(""), changes.task.pull_request
    assert history
    assert opened
    git, branch = history.git, changes.folder.task_branch
    require_safe_git(changes.installation, changes.folder.top)
    remote = remote_of(git, opened.base)
    if git("ls-remote", "--", remote, branch).split()[:1] != [opened.pushed]:
        raise BranchMoved
    with changes.opened() as ledger:
        tip = _commit(changes, history, ledger)
    if tip == opened.pushed:
        return False
    paths = [each for each in history.changed(opened.pushed, tip) if each.startswith(_WORKFLOWS)]
    if paths and not may_change_workflows:
        raise WorkflowChanged(paths)
    history.receive([tip])
    git("push", "--no-verify", "--no-follow-tags", "--", remote, f"{tip}:{branch}")
    pushed = opened.model_copy(update={"pushed": tip})
    changes.installation.context().transact(lambda tx: note_pushed(tx, changes.task.key, pushed))
    return True


def open_pull_request(changes: TaskChanges) -> JobResult:
    """Commits a task's work, pushes it to the task's branch, and opens a pull request."""
    if (history := changes.folder.history("")) is None:
        raise RingbackError("its folder is not a git repository")
    git, ledger = history.git, changes.ledger()
    require_changes(ledger)
    require_safe_git(changes.installation, changes.folder.top)
    moves = changes.joined(ledger.applied, ledger.waiting).repositories.get("", Moves("HEAD"))
    base = short(moves.branch)
    remote = remote_of(git, base)
    repository = git("config", f"remote.{remote}.url")
    _gh(changes, "repo", "view", repository, "--json=name")  # Before anything is published.
    with changes.opened() as ledger:
        tip = _commit(changes, history, ledger)
    pushed_base = history.refs().get(f"refs/remotes/{remote}/{base}")
    if pushed_base and history.contains(pushed_base, tip):
        raise RingbackError(f"it is already on {base} at {remote}")
    history.receive([tip])
    others = set(git("rev-list", tip, "--not", "--remotes").split()).difference(ledger.commits)
    quietly = ("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
    git("push", *quietly, "--", remote, f"{tip}:{changes.folder.task_branch}")
    link = _create(changes, repository, base if pushed_base else None)
    opened = PullRequest(url=link, base=base, pushed=tip)
    changes.installation.context().transact(lambda tx: note_pushed(tx, changes.task.key, opened))
    words = f"Pull request {link.rpartition('/')[2]} is open for task {changes.task.id}."
    if others:
        words += (
            f" It also holds {counted(len(others), 'other commit').lower()}, not pushed before."
        )
    return JobResult(words, link, is_link=True)


def _commit(changes: TaskChanges, history: History, ledger: Ledger) -> str:
    """Commits what the task left uncommitted, and returns the commit that holds all its work.

    Waiting changes go on waiting.
    """
    if ledger.waiting:
        return _commit_waiting(changes, history, ledger)
    step, mixed = plan_commits(changes, ledger)
    if ledger.is_unsure and step:
        raise RingbackError(f"{UNSURE}; keep it first")
    _require_unmixed(changes, [*mixed, *ledger.swept_up])
    commit(changes, ledger, step)
    moves = ledger.applied.repositories.get("", Moves("HEAD"))
    return moves.refs.get(ledger.branch or moves.branch, (None, None))[1] or history.refs()["HEAD"]


def _commit_waiting(changes: TaskChanges, history: History, ledger: Ledger) -> str:
    """Returns a commit of the waiting changes, made without touching the owner's folder.

    The commit joins the waiting changes, so that a follow-up builds on what was pushed.
    """
    waiting = ledger.waiting
    moves = waiting.repositories.setdefault("", Moves(history.branch()))
    branch = ledger.branch or moves.branch
    now = history.refs().get(branch)
    old, tip = moves.refs.get(branch, (now, now))
    if tip is None:
        raise RingbackError("its repository has no commit; keep it first")
    if any(map(changes.folder.repository_of, waiting.files)) or ledger.applied.files:
        raise RingbackError("not all of it can be committed while it waits; keep it first")
    title = title_of(changes.task)
    made, mixed = commit_leftovers(changes.store, history, waiting.files, old, tip, title)
    _require_unmixed(changes, [*mixed, *ledger.swept_up])
    if made != tip:
        moves.refs[branch], moves.index = (old, made), history.changed(old, made)
        ledger.commits.append(made)
    return made


def _require_unmixed(changes: TaskChanges, mixed: list[str]) -> None:
    """Raises if there are any `mixed` files, since a push would publish the owner's edits."""
    if names := changes.named(sorted(set(mixed))):
        raise RingbackError(f"it would publish your own edits to {some_of(names)}; keep it first")


def remote_of(git: Git, base: str) -> str:
    """Returns the remote of the branch `base`, or else origin, or else the first remote."""
    remotes = git("remote").split()
    for name in (git.answer("config", f"branch.{base}.remote"), "origin", *remotes):
        if name in remotes:
            return name
    raise RingbackError("its repository has no remote")


def _create(changes: TaskChanges, repository: str, base: str | None) -> str:
    """Opens the task's pull request with `gh`, or finds the existing one, and returns its URL."""
    task = changes.task
    head = short(changes.folder.task_branch)
    options = [f"--repo={repository}", f"--head={head}", "--body-file=-"]
    options += [f"--title={title_of(task)}", *([f"--base={base}"] if base else [])]
    # In a code block, so that the agent's words mention nobody and close no issue.
    claim = f"The agent says:\n\n    {' '.join(task.summary.split())}"
    try:
        said = _gh(changes, "pr", "create", *options, given=f"{findings(task)}\n\n{claim}\n")
    except RingbackError as error:
        if "already exists" not in (said := str(error)):
            raise
    if (link := re.search(r"https?://\S+/pull/\d+", said)) is None:
        raise RingbackError("gh gave no link to it")
    return link[0]


def _gh(changes: TaskChanges, *arguments: str, given: str = "") -> str:
    """Runs `gh` as the owner, and returns its output."""
    return gh(changes.installation, changes.folder.environment, *arguments, given=given)

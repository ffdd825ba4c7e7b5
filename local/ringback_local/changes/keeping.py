"""Commits a task's changes and no others, and merges its worktree."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.changes.checkout import Checkout
from ringback_local.changes.describing import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.mixing import earlier_edits
from ringback_local.changes.snapshots import head_of
from ringback_local.changes.undoing import UNSURE, require_nothing_under_way, require_unedited
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE, has_credential_name
from ringback_runtime.tasks.jobs import Finding
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised, counted, shortened


def keep(checkout: Checkout) -> Finding:
    ledger, number = ready_ledger(checkout), checkout.task.id
    uncommitted = uncommitted_paths(checkout, ledger)
    if checkout.is_worktree:
        return _keep_worktree(checkout, ledger, uncommitted)
    mixed = earlier_edits(checkout, ledger, uncommitted)
    commit(checkout, ledger, uncommitted)
    ledger = checkout.ledger()
    ledger.kept_edits += mixed
    checkout.save(ledger)
    remark = f" That includes your own earlier edits to {some_of(mixed)}." if mixed else ""
    if not uncommitted:
        return Finding(f"Task {number}'s changes are already committed.{remark}")
    remark += f" {UNSURE}." if ledger.is_unsure else ""
    return Finding(f"Task {number} is committed to {_branch_name(checkout.git)}.{remark}")


def _keep_worktree(checkout: Checkout, ledger: Ledger, uncommitted: list[str]) -> Finding:
    if left := [path for path in checkout.untracked() if path not in uncommitted]:
        raise RingbackError(f"removing its worktree would lose {some_of(left)}; move or delete it")
    commit(checkout, ledger, uncommitted)
    _require_workspace_untouched(checkout)
    main = checkout.in_main().git
    brought = len(main("rev-list", str(ledger.began_at.commit), "^HEAD").split())
    _merge(checkout)
    words = f"Task {checkout.task.id} is merged into {_branch_name(main)}."
    if brought:
        words += f" That also brought in {counted(brought, 'commit').lower()} that it started from."
    return Finding(words)


def _require_workspace_untouched(checkout: Checkout) -> None:
    """A task cannot write those files, but it can make a commit that does."""
    git, owners = checkout.git, str(head_of(checkout.in_main().git).commit)
    for base in (git.answer("merge-base", "--all", owners, "HEAD") or "").split():
        if git("diff-tree", "-r", base, "HEAD", "--", f":(icase){WORKSPACE}"):
            raise RingbackError(f"its commits change {WORKSPACE}; look at {checkout.branch} first")


def ready_ledger(checkout: Checkout) -> Ledger:
    ledger = checkout.ledger()
    if ledger.undo is not None:
        raise RingbackError("it is undone; redo brings it back")
    if not ledger.changes:
        raise RingbackError("it changed nothing")
    checkout.require_safe_git()
    return ledger


def uncommitted_paths(checkout: Checkout, ledger: Ledger) -> list[str]:
    """In a worktree that is everything, since it is about to be removed."""
    git = checkout.git
    paths = list(ledger.changes.files)
    if checkout.is_worktree:
        paths += [
            each for each in checkout.untracked() if not has_credential_name(git.folder / each)
        ]
        # S marks a file that a sparse checkout leaves out, which has not been deleted.
        paths += [each[2:] for each in git.names("ls-files", "--cached", "-t") if each[0] != "S"]
    committed, whole = _tree_with(git, []), _tree_with(git, paths)
    return git.names("diff-tree", "-r", "--name-only", "--relative", committed, whole)


def commit(checkout: Checkout, ledger: Ledger, paths: list[str]) -> None:
    """What else is staged stays staged, and out of the commit."""
    if not paths:
        return
    git = checkout.git
    require_nothing_under_way(git)
    if not checkout.is_worktree:
        now = checkout.snapshots.take(also=ledger.changes.files)
        require_unedited(ledger.changes, now, may_be_back=False)
    with checkout.recording():
        parent = head_of(git).commit
        parents = ("-p", parent) if parent else ()
        made = git("commit-tree", *parents, _tree_with(git, paths), given=title_of(checkout.task))
        git.stage_files(paths)
        git("update-ref", "-m", "ringback: keep", "HEAD", made, parent or "")


def title_of(task: Task) -> str:
    return capitalised(shortened(" ".join(task.description.replace("\0", "").split()), 72))


def _merge(checkout: Checkout) -> None:
    """Afterwards the task's changes are those of the merge, so undo takes that back."""
    main, tip = checkout.in_main(), str(head_of(checkout.git).commit)
    with main.require_turn():
        require_nothing_under_way(main.git)
        with main.recording():
            _merge_or_abort(main.git, tip, f"Merge {checkout.branch}")
        checkout.remove_worktree()


def _merge_or_abort(git: Git, tip: str, message: str) -> None:
    options = ("--ff", "--no-autostash", "--no-overwrite-ignore", "--no-gpg-sign", "--no-edit")
    try:
        git("merge", *options, "--commit", "--no-squash", f"--message={message}", tip)
    except RingbackError:
        if git.answer("rev-parse", "--verify", "MERGE_HEAD") is None:
            raise
        conflicts = sorted({line.partition("\t")[2] for line in git.names("ls-files", "-u")})
        git("merge", "--abort")
        if not conflicts:
            raise
        raise RingbackError(f"it conflicts with later commits, in {some_of(conflicts)}") from None


def _tree_with(git: Git, paths: list[str]) -> str:
    """The last commit's tree, with these files as they are now."""
    with TemporaryDirectory() as folder:
        apart = git.with_index(Path(folder, "index"))
        apart("read-tree", head_of(git).commit or "--empty")
        apart.stage_files(paths)
        return apart("write-tree")


def _branch_name(git: Git) -> str:
    return git.answer("symbolic-ref", "--short", "HEAD") or "a detached HEAD"

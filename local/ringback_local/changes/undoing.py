"""Undo, and undoing that. Either does all or nothing, and never overwrites a later edit."""

from ringback_local.changes.checkout import Checkout
from ringback_local.changes.describing import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.records import Changes, Differences, Head, Snapshot
from ringback_local.changes.snapshots import is_midway
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.jobs import Finding
from ringback_runtime.text.wording import counted

UNSURE = "Ringback was killed while it ran, so later edits may be mixed in"


def undo(checkout: Checkout) -> Finding:
    ledger, task = checkout.ledger(), checkout.task
    if ledger.undo is not None:
        raise RingbackError("it is already undone; redo brings it back")
    if not ledger.changes:
        raise RingbackError("it changed nothing")
    if ledger.is_unsure:
        raise RingbackError(UNSURE)
    ledger.undo, remark = _reverse(checkout, ledger.changes)
    checkout.save(ledger)
    files = counted(len(ledger.undo.files), "file")
    return Finding(f"Task {task.id} is undone. {files} went back.{remark} Redo brings it back.")


def redo(checkout: Checkout) -> Finding:
    ledger = checkout.ledger()
    if ledger.undo is None:
        raise RingbackError("it is not undone")
    _, remark = _reverse(checkout, ledger.undo)
    ledger.undo = None
    checkout.save(ledger)
    return Finding(f"Task {checkout.task.id}'s changes are back.{remark}")


def require_unedited(changes: Changes, now: Snapshot, *, may_be_back: bool) -> None:
    edited = [
        path
        for path, (old, new) in changes.files.items()
        if path in changes.tangled
        or (path in now.unseen and path not in now.files)
        or now.files.get(path) not in ((old, new) if may_be_back else (new,))
    ]
    if edited:
        raise RingbackError(f"there are later edits to {some_of(edited)}")


def require_nothing_under_way(git: Git) -> None:
    if is_midway(git):
        raise RingbackError("a merge or rebase is under way there")


def _reverse(checkout: Checkout, changes: Changes) -> tuple[Changes, str]:
    """Returns what it did, and a sentence if the commits had to stay."""
    git, snapshots = checkout.git, checkout.snapshots
    # The next commit would finish a merge whose changes had been taken out.
    require_nothing_under_way(git)
    now = snapshots.take(also=changes.files)
    require_unedited(changes, now, may_be_back=True)
    obstacle = _why_commits_stay(git, changes, now.head)
    files = _still_as_left(changes.files, now.files)
    index = {} if obstacle else _still_as_left(changes.index, now.index)
    done = Changes(files=_swapped(files), index=_swapped(index))
    # The index first, since another git may have it locked.
    git.stage({path: old for path, (old, _) in index.items()})
    try:
        snapshots.put_back(files)
    except RingbackError:
        git.stage({path: new for path, (_, new) in index.items()})
        raise
    if changes.heads and not obstacle:
        _move_head(git, now.head, changes.heads[0])
        done.heads = (now.head, changes.heads[0])
    return (
        done,
        f" The commits stay, because {obstacle}, so this is uncommitted." if obstacle else "",
    )


def _why_commits_stay(git: Git, changes: Changes, now: Head) -> str | None:
    if changes.heads is None:
        return None
    first, last = changes.heads
    if now != last or changes.are_commits_tangled:
        return "there are later ones"
    if first.commit is None or last.commit is None:
        return "they are the repository's first"
    if changes.ends_a_merge:
        return "they finish a merge or rebase that was under way"
    compared = ("diff-tree", "-r", "--name-only", first.commit, last.commit)
    if len(git.names(*compared)) != len(git.names(*compared, "--relative")):
        return "they change files outside the project"
    if first.branch != last.branch:
        is_as_left = not first.branch or git.answer("rev-parse", first.branch) == first.commit
        return None if is_as_left else "there are later ones"
    dropped = ("rev-list", last.commit, f"^{first.commit}")
    return None if git(*dropped) == git(*dropped, "--not", "--remotes") else "they were pushed"


def _move_head(git: Git, now: Head, to: Head) -> None:
    if to.branch and to.branch != now.branch:
        git("symbolic-ref", "-m", "ringback", "HEAD", to.branch)
    else:
        detaching = () if to.branch else ("--no-deref",)
        git("update-ref", "-m", "ringback", *detaching, "HEAD", str(to.commit), str(now.commit))


def _still_as_left(differences: Differences, now: dict[str, str]) -> Differences:
    return {path: (old, new) for path, (old, new) in differences.items() if now.get(path) == new}


def _swapped(differences: Differences) -> Differences:
    return {path: (new, old) for path, (old, new) in differences.items()}

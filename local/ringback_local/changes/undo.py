"""Undoes and redoes a task's changes. Each is all or nothing, and never overwrites a later edit."""

from ringback_local.changes.diff import some_of
from ringback_local.changes.folder import Plan
from ringback_local.changes.history import History
from ringback_local.changes.ledger import Ledger, Undone
from ringback_local.changes.records import Delta, Moves, short, swapped
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.text.wording import counted

UNSURE = "Ringback was killed while it ran, so later edits may be mixed in"


def undo(changes: TaskChanges) -> JobResult:
    """Takes a task's changes out of the owner's folder, and sets aside any that were waiting."""
    with changes.opened() as ledger:
        if ledger.standing == "undone":
            raise RingbackError("it is already undone; redo brings it back")
        require_changes(ledger)
        if ledger.is_unsure:
            raise RingbackError(UNSURE)
        plan = _plan_undo(changes, ledger.applied)
        has_commits = any(ledger.applied.repositories.values())
        if has_commits and plan.notes and not (plan.step or ledger.waiting):
            raise RingbackError("all that is left of it is commits, and those have to stay")
        said = []
        if ledger.applied:
            changed = plan.step.files | plan.step.beyond_git()
            folders = sum(path.endswith("/") for path in changed)
            more = f" and {counted(folders, 'folder').lower()}" if folders else ""
            said.append(f"{counted(len(changed) - folders, 'file')}{more} went back.")
        if ledger.waiting:
            said.append("What was waiting is set aside.")
        if ledger.is_pruned:
            said.append("Its earlier changes stay, as my record of them was pruned.")
        back = plan.step.reversed() or ledger.applied  # The owner may have taken it all back.
        undone = Undone(back, ledger.waiting, ledger.unkept, ledger.is_kept, ledger.swept_up)
        ledger.undone.append(undone)
        ledger.applied, ledger.waiting, ledger.unkept = Delta(), Delta(), Delta()
        ledger.is_kept, ledger.branch, ledger.marked, ledger.swept_up = False, None, [], []
        changes.take(plan.step, ledger)
    opening = f"Task {changes.task.id} is undone."
    return JobResult(" ".join([opening, *said, *plan.notes, "Redo brings it back."]))


def redo(changes: TaskChanges) -> JobResult:
    """Brings back the changes that the task's last undo took away."""
    with changes.opened() as ledger:
        if not ledger.undone:
            raise RingbackError("it is not undone")
        undone = ledger.undone.pop()
        plan = changes.folder.plan(undone.applied)
        _require_unedited(changes, plan.conflicts)
        waiting = changes.joined(undone.waiting, ledger.waiting)
        if waiting.tangled:
            raise RingbackError(
                "its later changes are to the same places; undo or keep those first"
            )
        ledger.unkept = changes.joined(ledger.unkept, undone.unkept)
        ledger.swept_up += undone.swept_up
        ledger.is_kept = undone.was_kept and (ledger.is_kept or not ledger.applied)
        ledger.applied, ledger.waiting = changes.joined(ledger.applied, plan.step), waiting
        changes.take(plan.step, ledger)
    how = ", and wait for keep" if undone.waiting else ""
    return JobResult(" ".join([f"Task {changes.task.id}'s changes are back{how}.", *plan.notes]))


def require_changes(ledger: Ledger) -> None:
    """Raises, with the reason, unless the task has applied or waiting changes."""
    if ledger.standing == "none":
        but = " but ignored files" if ledger.ignored else ""
        raise RingbackError(f"it changed nothing{but}")
    if not (ledger.applied or ledger.waiting):
        raise RingbackError(
            "it is undone; redo brings it back"
            if ledger.standing == "undone"
            else "my record of its changes was pruned, to stay under copies_limit_gb"
        )


def require_nothing_under_way(history: History) -> None:
    """Raises if the repository is in the middle of a merge, a rebase or the like."""
    if history.is_midway():
        raise RingbackError("a merge or rebase is under way there")


def _require_unedited(changes: TaskChanges, edited: list[str]) -> None:
    """Raises if any files are listed in `edited`, naming them as having later edits."""
    if edited:
        raise RingbackError(f"there are later edits to {some_of(changes.named(edited))}")


def _plan_undo(changes: TaskChanges, applied: Delta) -> Plan:
    """Plans the reverse of the applied changes. Raises if later edits are in the way.

    Commits that cannot safely be taken back stay, and the plan's notes say why.
    """
    plan = changes.folder.plan_files(applied.reversed())
    _require_unedited(changes, sorted({*plan.conflicts, *applied.files.keys() & applied.tangled}))
    for folder, moves in applied.repositories.items():
        if (history := changes.folder.history(folder)) is None:
            continue
        # The next commit would finish a merge whose changes had been taken out.
        require_nothing_under_way(history)
        step = plan.step.repositories[folder] = Moves(history.branch())
        if step.branch != moves.branch and len(plan.step.files) < len(applied.files):
            raise RingbackError(f"its changes are on {short(moves.branch)}; switch back to it")
        refs, busy = history.refs(), history.checked_out() - {moves.branch}
        has_index = step.branch == moves.branch
        for name, (old, new) in moves.refs.items():
            if refs.get(name) == old:
                continue
            if refs.get(name) != new:
                why: str | None = "there are later ones"
            elif folder + name in applied.tangled:
                why = "they are mixed with others"
            elif name in busy or (name == moves.branch and not has_index):
                why = "you have switched branch"
            else:
                why = "they were pushed" if _is_pushed(history, old, new) else None
            if why:
                has_index &= name != moves.branch
                plan.notes.append(
                    f"The commits stay, because {why}, so this is uncommitted."
                    if name == step.branch == moves.branch
                    else f"The commits on {short(name)} stay, because {why}."
                )
            else:
                step.refs[name] = (new, old)
                if name != step.branch:
                    plan.notes.append(f"I {'put back' if old else 'removed'} {short(name)}.")
        if has_index and moves.index:
            staged, back = history.git.staged(), swapped(moves.index)
            step.index = {path: each for path, each in back.items() if staged.get(path) == each[0]}
    return plan


def _is_pushed(history: History, old: str | None, new: str | None) -> bool:
    """Returns whether any commit after `old`, up to `new`, is on a remote-tracking branch."""
    if not (old and new):
        return False
    dropped = ("rev-list", new, f"^{old}")
    return history.wide(*dropped) != history.wide(*dropped, "--not", "--remotes")

"""Undo, and undoing that. Either does all or nothing, and never overwrites a later edit."""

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


def undo(account: TaskChanges) -> JobResult:
    with account.opened() as ledger:
        if ledger.standing == "undone":
            raise RingbackError("it is already undone; redo brings it back")
        require_changes(ledger)
        if ledger.is_unsure:
            raise RingbackError(UNSURE)
        plan = _plan_undo(account, ledger.applied)
        if plan.notes and not (plan.step or ledger.waiting):
            raise RingbackError("all that is left of it is commits, and those have to stay")
        said = [f"{counted(len(plan.step.files), 'file')} went back."] * bool(ledger.applied)
        said += ["What was waiting is set aside."] * bool(ledger.waiting)
        said += ["Its earlier changes stay, as my record of them was pruned."] * ledger.is_pruned
        back = plan.step.reversed() or ledger.applied  # The owner may have taken it all back.
        undone = Undone(back, ledger.waiting, ledger.unkept, ledger.is_kept, ledger.swept_up)
        ledger.undone.append(undone)
        ledger.applied, ledger.waiting, ledger.unkept = Delta(), Delta(), Delta()
        ledger.is_kept, ledger.branch, ledger.marked, ledger.swept_up = False, None, [], []
        account.take(plan.step, ledger)
    opening = f"Task {account.task.id} is undone."
    return JobResult(" ".join([opening, *said, *plan.notes, "Redo brings it back."]))


def redo(account: TaskChanges) -> JobResult:
    with account.opened() as ledger:
        if not ledger.undone:
            raise RingbackError("it is not undone")
        undone = ledger.undone.pop()
        plan = account.folder.plan(undone.applied)
        _require_unedited(account, plan.conflicts)
        waiting = account.joined(undone.waiting, ledger.waiting)
        if waiting.tangled:
            raise RingbackError(
                "its later changes are to the same places; undo or keep those first"
            )
        ledger.unkept = account.joined(ledger.unkept, undone.unkept)
        ledger.swept_up += undone.swept_up
        ledger.is_kept = undone.was_kept and (ledger.is_kept or not ledger.applied)
        ledger.applied, ledger.waiting = account.joined(ledger.applied, plan.step), waiting
        account.take(plan.step, ledger)
    how = ", and wait for keep" if undone.waiting else ""
    return JobResult(" ".join([f"Task {account.task.id}'s changes are back{how}.", *plan.notes]))


def require_changes(ledger: Ledger) -> None:
    if ledger.standing == "none":
        raise RingbackError("it changed nothing" + " but ignored files" * bool(ledger.ignored))
    if not (ledger.applied or ledger.waiting):
        raise RingbackError(
            "it is undone; redo brings it back"
            if ledger.standing == "undone"
            else "my record of its changes was pruned, to stay under copies_limit_gb"
        )


def require_nothing_under_way(history: History) -> None:
    if history.is_midway():
        raise RingbackError("a merge or rebase is under way there")


def _require_unedited(account: TaskChanges, edited: list[str]) -> None:
    if edited:
        raise RingbackError(f"there are later edits to {some_of(account.named(edited))}")


def _plan_undo(account: TaskChanges, applied: Delta) -> Plan:
    plan = account.folder.plan_files(applied.reversed())
    _require_unedited(account, sorted({*plan.conflicts, *applied.files.keys() & applied.tangled}))
    for folder, moves in applied.repositories.items():
        if (history := account.folder.history(folder)) is None:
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
    if not (old and new):
        return False
    dropped = ("rev-list", new, f"^{old}")
    return history.wide(*dropped) != history.wide(*dropped, "--not", "--remotes")

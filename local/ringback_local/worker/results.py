"""Applies a finished run's changes if that is allowed, and reports what became of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ringback_local.agents.protocol import Decision
from ringback_local.changes.apply import Conflict, apply_waiting, unapproved
from ringback_local.changes.diff import folders_and_modes_in_words, in_words, some_of
from ringback_local.changes.guarded_paths import is_beside_groups_project
from ringback_local.changes.ledger import UNTOLD, Ledger
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.changed_files import ChangedFiles
from ringback_local.checks.failures import NOTHING_BUT_IGNORED_CHANGED, NOTHING_CHANGED
from ringback_local.copies.copy import Copy, survey_owners_folder
from ringback_local.worker.diffs import AT_ONCE, publish_diff
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.evidence import Evidence, Reach
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.text.literal import encodable

Decide = Callable[[Request], Decision]


def conclude(copy: Copy, outcome: Outcome, decide: Decide, reach: Reach | None = None) -> Outcome:
    """Applies a finished run's changes if it may, and returns the outcome with evidence on them.

    If they cannot be applied they go on waiting, and the evidence says why.
    """
    changes, ledger = copy.changes, copy.changes.ledger()
    check = outcome.evidence.check if outcome.evidence else None
    if check == NOTHING_CHANGED and ledger.ignored:
        check = NOTHING_BUT_IGNORED_CHANGED
    whole, notes = changes.whole(ledger, ledger.waiting), list(copy.notes)
    others = [path for path in whole.modes if not path.endswith("/") and path not in whole.files]
    found = ChangedFiles(changes, whole.files).measure(len(others))
    redact = changes.installation.context().redact
    if outcome.state is State.DONE and ledger.waiting:
        try:
            notes += _apply(copy, decide, was_checked=bool(check and check.result))
        except Killed:
            raise
        except RingbackError as error:
            found.obstacle = redact(f"I applied nothing, because {error}.")
            found.has_conflict = isinstance(error, Conflict)
    notes += left_behind(changes, ledger)
    edits = in_words(dict(zip(changes.named(whole.files), whole.files.values(), strict=True)))
    said = [edits, *folders_and_modes_in_words(whole, changes.named)]
    found.named = redact(" ".join(said).strip())
    found.reach, found.notes = reach, redact(" ".join(notes))
    is_news = outcome.state is State.DONE or check or found.named or notes
    evidence = Evidence(
        check=check, proof=outcome.evidence and outcome.evidence.proof, measure=found
    )
    return replace(outcome, evidence=evidence if is_news else None)


def publish_changes(changes: TaskChanges, *, with_diff: bool = True) -> None:
    """Tells the store whether a task's changes are waiting, applied, kept or undone.

    Only this machine knows that. If `with_diff`, their diff is brought up to date too.
    """
    if with_diff:
        publish_diff(changes)
    _note_standing(changes)
    (changes.files / UNTOLD).unlink(missing_ok=True)


def publish_at_once(changes: TaskChanges) -> bool:
    """Does as `publish_changes`, but stores only the first lines of a large diff.

    Returns whether it left any out, in which case `publish_changes` must follow.
    """
    has_more = publish_diff(changes, AT_ONCE)
    _note_standing(changes)
    if not has_more:
        (changes.files / UNTOLD).unlink(missing_ok=True)
    return has_more


def _note_standing(changes: TaskChanges) -> None:
    note = partial(runs.note_changes, key=changes.task.key, standing=changes.ledger().standing)
    changes.installation.context().transact(note)


def note_if_folder_changed(changes: TaskChanges) -> list[str]:
    """Returns a warning, in a list, if the owner's folder has changed since the last run began."""
    ledger = changes.ledger()
    if ledger.started_from in (None, survey_owners_folder(changes, ledger).digest):
        return []
    return ["Your folder has changed meanwhile, so the check saw its earlier state."]


def _apply(copy: Copy, decide: Decide, *, was_checked: bool) -> list[str]:
    """Merges the run's changes into the owner's folder, and returns notes for the owner.

    Guarded files need approval first. With `worktrees`, the changes then go on waiting for keep.
    """
    changes, task = copy.changes, copy.changes.task
    if changes.installation.context().read().require(Task, task.key).is_planning:
        raise RingbackError("its plan is not approved")
    _require_approval(changes, decide)
    if changes.project.worktrees:
        return []
    folder_notes = []
    if was_checked and not copy.found.still_holds(changes.folder.top):
        folder_notes = note_if_folder_changed(changes)
    claim = runs.Claim(task.key, task.run)
    changes.installation.context().transact(partial(runs.note_applying, claim=claim))
    with changes.opened() as ledger:
        return apply_waiting(changes, ledger) + folder_notes


def left_behind(changes: TaskChanges, ledger: Ledger) -> Iterator[str]:
    """Yields sentences on what stays in the task's copy, and the owner's edits in its commits."""
    if swept_up := changes.named(sorted(set(ledger.swept_up))):
        yield f"Its commits include your own uncommitted edits to {some_of(swept_up)}."
    names = changes.named(ledger.ignored)
    if repositories := [each for each in names if Path(each).name == ".git"]:
        yield f"A repository that it made stays in its copy: {some_of(repositories)}."
    if names := [each for each in names if each not in repositories]:
        yield f"Its changes to ignored files stay in its copy: {some_of(names)}."
        yield f'To have them, send "ignored {changes.task.id}".'


def _require_approval(changes: TaskChanges, decide: Decide) -> None:
    """Asks the owner about waiting files that could run as them, and raises unless allowed."""
    if not (guarded := unapproved(changes, changes.ledger())):
        return
    names = changes.named(list(guarded))
    is_beside = any(is_beside_groups_project(changes, each) for each in guarded)
    detail = "Not all are in the group's project." if is_beside else ""
    publish_diff(changes)  # The owner may want to read them first.
    if not decide(Request(kind="apply", subject=encodable("\n".join(names)), detail=detail)).allow:
        raise RingbackError(f"it changes {some_of(names)}, which you have not allowed")
    with changes.opened() as ledger:
        ledger.approved += guarded.values()

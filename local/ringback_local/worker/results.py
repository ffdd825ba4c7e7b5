"""Brings a finished run's changes home if they may come, and says what became of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ringback_local.agents.protocol import Decision
from ringback_local.changes.apply import Conflict, bring_home, unapproved
from ringback_local.changes.diff import in_words, patch, some_of
from ringback_local.changes.ledger import UNTOLD, Ledger
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.changed_files import measure
from ringback_local.copies.copy import Copy, look_at
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.evidence import Evidence, Reach
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.task import State
from ringback_runtime.text.literal import encodable

Decide = Callable[[Request], Decision]


def conclude(copy: Copy, outcome: Outcome, decide: Decide, reach: Reach | None = None) -> Outcome:
    account, ledger = copy.account, copy.account.ledger()
    check = outcome.evidence.check if outcome.evidence else None
    files, notes = account.changed_files(ledger, ledger.waiting), list(copy.notes)
    found = measure(names := account.named(files), account.project.check)
    redact = account.task.redactor(account.installation.context().redact)
    if outcome.state is State.DONE and ledger.waiting:
        try:
            notes += _apply(copy, decide, was_checked=bool(check and check.result))
        except RingbackError as error:
            found.obstacle = redact(f"I applied nothing, because {error}.")
            found.has_conflict = isinstance(error, Conflict)
    notes += left_behind(account, ledger)
    found.named = redact(in_words(dict(zip(names, files.values(), strict=True))))
    found.reach, found.notes = reach, redact(" ".join(notes))
    is_news = outcome.state is State.DONE or check or files or notes
    return replace(outcome, evidence=Evidence(check=check, measure=found) if is_news else None)


def publish_changes(account: TaskChanges, *, with_diff: bool = False) -> None:
    """Tells the store where a task's changes are, which only this machine knows."""
    ledger = account.ledger()
    diff = patch(account.store, account.changed_files(ledger)) if with_diff else None
    note = partial(runs.note_changes, key=account.task.key, standing=ledger.standing, diff=diff)
    account.installation.context().transact(note)
    (account.files / UNTOLD).unlink(missing_ok=True)


def note_if_moved_on(account: TaskChanges, expected: Iterable[str] = ()) -> list[str]:
    ledger = account.ledger()
    has_moved_on = ledger.started_from not in (None, look_at(account, ledger, expected).digest)
    return ["Your folder has changed meanwhile, so the check saw its earlier state."] * has_moved_on


def _apply(copy: Copy, decide: Decide, *, was_checked: bool) -> list[str]:
    account, task = copy.account, copy.account.task
    _require_approval(account, decide)
    if account.project.worktrees:
        return []
    moved_on = note_if_moved_on(account, copy.mirror.files) if was_checked else []
    runs.held(account.installation.context().read(), runs.Claim(task.key, task.run))
    with account.opened() as ledger:
        return bring_home(account, ledger) + moved_on


def left_behind(account: TaskChanges, ledger: Ledger) -> Iterator[str]:
    if swept_up := account.named(sorted(set(ledger.swept_up))):
        yield f"Its commits include your own uncommitted edits to {some_of(swept_up)}."
    names = account.named(ledger.ignored)
    if repositories := [each for each in names if Path(each).name == ".git"]:
        yield f"A repository that it made stays in its copy: {some_of(repositories)}."
    if names := [each for each in names if each not in repositories]:
        yield f"Its changes to ignored files stay in its copy: {some_of(names)}."
        yield f'To have them, send "ignored {account.task.id}".'


def _require_approval(account: TaskChanges, decide: Decide) -> None:
    if not (guarded := unapproved(account, account.ledger())):
        return
    names = account.named(list(guarded))
    if not decide(Request(kind="apply", subject=encodable("\n".join(names)))).allow:
        raise RingbackError(f"it changes {some_of(names)}, which you have not allowed")
    with account.opened() as ledger:
        ledger.approved += guarded.values()

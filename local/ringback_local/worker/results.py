"""Brings a finished run's changes home if they may come, and says what became of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ringback_local.agents.protocol import Decision
from ringback_local.changes import describing
from ringback_local.changes.account import Account
from ringback_local.changes.arrival import Conflict, bring_home, unapproved
from ringback_local.changes.describing import some_of
from ringback_local.checks.measuring import measure
from ringback_local.copies.copy import Copy
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.evidence import Evidence, Reach
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.task import State
from ringback_runtime.text.literal import encodable

Decide = Callable[[Request], Decision]

_MOVED_ON = "Your folder changed meanwhile, so the check saw its earlier state."


def conclude(copy: Copy, outcome: Outcome, decide: Decide, reach: Reach | None = None) -> Outcome:
    account, task = copy.account, copy.account.task
    check = outcome.evidence.check if outcome.evidence else None
    notes, has_conflict = list(copy.notes), False
    files = account.changed_files(ledger := account.ledger(), ledger.waiting)
    if outcome.state is State.DONE and ledger.waiting:
        try:
            _require_approval(account, decide)
            if copy.is_unfinished:
                raise RingbackError("it left a merge or rebase unfinished")
            if not account.project.worktrees:
                has_moved_on = check and check.result and copy.has_owner_moved_on(ledger)
                runs.held(account.installation.context().read(), runs.Claim(task.key, task.run))
                with account.opened() as ledger:
                    notes += [*bring_home(account, ledger), *[_MOVED_ON] * bool(has_moved_on)]
        except RingbackError as error:
            notes.append(f"I applied nothing, because {error}.")
            has_conflict, ledger = isinstance(error, Conflict), account.ledger()
    if ledger.swept_up:
        swept_up = some_of(account.named(sorted(set(ledger.swept_up))))
        notes.append(f"Its commits include your own uncommitted edits to {swept_up}.")
    if ledger.ignored:
        names = account.named(ledger.ignored)
        notes.append(f"Its changes to ignored files stay in its copy: {some_of(names)}.")
        notes.append(f'To have them, send "ignored {task.id}".')
    redact = task.redactor(account.installation.context().redact)
    found = measure(names := account.named(files), account.project.check)
    found.named = redact(describing.in_words(dict(zip(names, files.values(), strict=True))))
    found.reach, found.notes, found.has_conflict = reach, redact(" ".join(notes)), has_conflict
    is_news = outcome.state is State.DONE or check or files or notes
    return replace(outcome, evidence=Evidence(check=check, measure=found) if is_news else None)


def publish_changes(account: Account, *, with_diff: bool = False) -> None:
    """Tells the store where a task's changes are, which only this machine knows."""
    ledger = account.ledger()
    diff = describing.patch(account.store, account.changed_files(ledger)) if with_diff else None
    note = partial(runs.note_changes, key=account.task.key, standing=ledger.standing, diff=diff)
    account.installation.context().transact(note)


def _require_approval(account: Account, decide: Decide) -> None:
    if not (guarded := unapproved(account, account.ledger())):
        return
    names = account.named(list(guarded))
    if not decide(Request(kind="apply", subject=encodable("\n".join(names)))).allow:
        raise RingbackError(f"it changes {some_of(names)}, which you have not allowed")
    with account.opened() as ledger:
        ledger.approved += guarded.values()

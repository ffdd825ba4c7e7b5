"""Tracks grants, which are commands that the owner has allowed for the rest of a task.

A grant is an allowed approval whose `granted_until` is still to come, so there can be none without
a verdict. It belongs to one effort, so it needs no undoing when that ends.
"""

from collections.abc import Iterator, Sequence

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.approvals.approval import Approval, are_disabled
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import UNFINISHED, Task


def live_grants(tx: Transaction) -> Iterator[Approval]:
    """Yields the unexpired grants whose task is still going. In a lockdown there are none."""
    for grant in tx.scan(Approval, "granted"):
        tasks = (task for state in UNFINISHED for task in tx.scan(Task, state))
        effort = next((task.effort for task in tasks if task.id == grant.task), None)
        is_going = effort and grant.run >= effort.first_run
        if is_going and (grant.granted_until or 0) > tx.now and not is_locked_down(tx):
            yield grant


def use_verdict(
    tx: Transaction, task: Task, request: Request, rating: Rating, commits: Sequence[str]
) -> Approval | None:
    """Uses up the yes that a task was given while it was parked, if that covers this request.

    It covers the very request that the owner saw, once, and only if that has become no riskier.
    """
    if not (task.effort and task.effort.verdict):
        return None
    approval = tx.require(Approval, task.effort.verdict)
    is_same = approval.request == request and approval.commits == tuple(commits)
    if approval.covers_tool:  # The agent may word its input differently now.
        is_same = (request.kind, request.subject) == ("mcp", approval.request.subject)
    is_no_riskier = rating.level in (Level.ASK, approval.rating.level)
    if not (approval.state == "allowed" and is_same and is_no_riskier):
        return None
    task.effort.verdict = None
    tx.put(task)
    return approval


def use_grant(tx: Transaction, task: int, request: Request, rating: Rating) -> bool:
    """Returns whether a grant allows this request without asking, and audits the use if so.

    A command that has become riskier since it was granted is asked about again.
    """
    for grant in live_grants(tx):
        is_same = (grant.task, grant.request) == (task, request)
        if is_same and rating.level in (Level.ASK, grant.rating.level) and not are_disabled(tx):
            tx.require(Approval, grant.key)  # So that the commit cannot cross a revocation.
            grant.audit(tx, "unasked", f"task {task}", f"{request.subject}\n(by this grant)")
            return True
    return False


def revoke(tx: Transaction, grant: Approval, by: str) -> None:
    """Ends a grant now, and records in the audit log who ended it."""
    grant.granted_until = None
    tx.put(grant)
    grant.audit(tx, "revoked", by)

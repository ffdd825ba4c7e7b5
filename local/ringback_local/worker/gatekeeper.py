"""Decides one driver's requests, one at a time and in order, asking the owner when it must.

While one request waits the rest wait behind it, so the project stays as the owner pictures it.
"""

import logging
from collections import deque
from collections.abc import Collection, Iterator
from functools import partial

from ringback_local.agents.instructions import owners_answers, owners_no
from ringback_local.agents.policy import rating_of
from ringback_local.agents.protocol import Ask, Decision
from ringback_local.machine.installation import Installation
from ringback_local.worker.slots import Slots
from ringback_runtime import audit
from ringback_runtime.approvals.approval import Approval, asked_in_turn, latest, why_unshowable
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.grants import use_grant, use_verdict
from ringback_runtime.text.wording import shortened

log = logging.getLogger(__name__)

_LONGEST_AUDITED = 20_000
_ONLY_READS = Rating(level=Level.DENY, rule="review", reason="a review can only read the project")


class Gatekeeper:
    """A queue of one driver's requests, each allowed or refused by the policy or the owner."""

    def __init__(
        self,
        installation: Installation,
        claim: runs.Claim,
        slots: Slots,
        project: str,
        places: Places,
    ) -> None:
        self._installation = installation
        self._claim = claim
        self._slots = slots
        self._project = project
        self._places = places
        self._asks: deque[Ask] = deque()
        self._withdrawn: set[int] = set()
        self._level_asked = Level.ASK  # Kept here, since others may write to the store.
        self._told_of_wait: str | None = None
        self.is_waiting = False
        self.last_allowed: Request | None = None
        """The latest request that needed no approval, and so may be shown anywhere."""

    def receive(self, ask: Ask) -> None:
        """Queues a request, to be decided by `decisions`."""
        self._asks.append(ask)

    def withdraw(self, ask_id: int) -> None:
        """Marks a request as no longer wanted, so that it does not wait for the owner."""
        self._withdrawn.add(ask_id)

    def withdraw_all_but(self, kept: Collection[int]) -> None:
        """Withdraws every queued request whose id is not in `kept`."""
        self._withdrawn |= {ask.id for ask in self._asks if ask.id not in kept}

    def decisions(self) -> Iterator[tuple[Request, Decision]]:
        """Yields queued requests with their decisions, in order, until one has to wait."""
        while self._asks:
            ask = self._asks[0]
            waited = self.is_waiting
            decision = self._collect_verdict(ask) if waited else self._consider(ask)
            if decision is None:
                return
            self._asks.popleft()
            yield ask.request, decision.model_copy(update={"waited": waited})

    def stop_waiting(self) -> None:
        """Ends the task's wait for the owner, when the driver has gone and the run goes on."""
        if self.is_waiting:
            self._installation.context().transact(lambda tx: runs.carry_on(tx, self._claim))

    def _consider(self, ask: Ask) -> Decision | None:
        """Decides a new request by the policy and grants, or asks the owner and returns None.

        A task that waits for the owner gives up its slot.
        """
        context, request = self._installation.context(), ask.request
        rating = self._rate(request)
        log.debug(
            "task %s: %s is %s (%s)", self._claim.task, request.kind, rating.level, rating.rule
        )
        if ask.following and not all(each.kind == "question" for each in (request, *ask.following)):
            return _refusal(ask, "Only questions can be asked as a set.")
        if rating.level is Level.DENY:
            self._audit("forbidden", request, rating)
            return _refusal(ask, f"Ringback's policy forbids this, because {rating.reason}.")
        if rating.level is Level.ALLOW:
            self.last_allowed = request
            if request.kind == "command" and not request.sandboxed:
                self._audit("unasked", request, rating)
            return Decision(id=ask.id, allow=True)
        if decision := context.transact(partial(self._already_allowed, ask=ask, rating=rating)):
            return decision
        if ask.id in self._withdrawn:
            return _refusal(ask, "The request was withdrawn.")
        if problem := why_unshowable(context.read(), request, *ask.following):
            return _refusal(ask, f"This needs the owner's approval, but {problem}.")
        context.transact(
            lambda tx: runs.wait_for_owner(
                tx, self._claim, request, rating, ask.commits, ask.following
            )
        )
        log.info("task %s is waiting for the owner", self._claim.task)
        self.is_waiting, self._level_asked = True, rating.level
        self._slots.give_back(self._claim.task)
        return None

    def _collect_verdict(self, ask: Ask) -> Decision | None:
        """Returns the decision on a request that was put to the owner, or None if it must wait.

        It waits for the owner's answer, and then for a free slot.
        """
        context = self._installation.context()
        view = context.read()
        code = runs.held(view, self._claim).approval or ""
        if latest(view, code).state == "pending" and ask.id not in self._withdrawn:
            return None
        limit = context.settings.max_concurrent_tasks
        if not self._slots.take(self._claim.task, limit, answered=True):
            if self._told_of_wait != code:
                context.transact(lambda tx: runs.wait_for_slot(tx, self._claim))
                self._told_of_wait = code
            return None
        # Hours may have passed, and what the same words would do may have changed.
        is_same = self._rate(ask.request).level in (Level.ALLOW, Level.ASK, self._level_asked)
        decision = context.transact(partial(self._carry_on, ask=ask, is_same=is_same))
        self.is_waiting = False
        return decision

    def _carry_on(self, tx: Transaction, ask: Ask, *, is_same: bool) -> Decision:
        """Ends the task's wait, and turns the owner's verdict into a decision.

        A yes counts only for this very request, and only if `is_same`: its rating has not risen.
        """
        approval = runs.carry_on(tx, self._claim)
        if approval and ask.request.options and approval.request == ask.request:
            return _answers(tx, ask, approval)
        if not approval or approval.state != "allowed" or approval.request != ask.request:
            return _refusal(ask, owners_no(approval.reason if approval else ""))
        if not is_same:
            approval.audit(tx, "outcome", "Ringback", "Refused, as its rating had risen.")
            return _refusal(ask, "Things changed while the owner was deciding. Ask again.")
        return self._go_ahead(tx, ask, approval)

    def _already_allowed(self, tx: Transaction, ask: Ask, rating: Rating) -> Decision | None:
        """Allows a request that an earlier yes from the owner covers, or else returns None."""
        task, request = runs.held(tx, self._claim), ask.request
        if approval := use_verdict(tx, task, request, rating, ask.commits):
            return self._go_ahead(tx, ask, approval)
        is_granted = (request.kind, request.subject) in runs.effort_of(task).granted
        if request.kind == "mcp" and rating.level is Level.ASK:
            is_granted = request.subject in task.allowed_tools
        if is_granted or use_grant(tx, task.id, request, rating):
            return Decision(id=ask.id, allow=True)
        return None

    def _go_ahead(self, tx: Transaction, ask: Ask, approval: Approval) -> Decision:
        """Allows a request on the owner's yes. A domain, file or MCP tool then stays allowed."""
        if ask.request.options:
            return _answers(tx, ask, approval)
        approval.audit(tx, "outcome", "Ringback", "The agent was let go ahead.")
        if ask.request.kind in ("network", "read"):
            task = runs.held(tx, self._claim)
            runs.effort_of(task).granted.append((ask.request.kind, ask.request.subject))
            tx.put(task)
        if approval.covers_tool:
            task = runs.held(tx, self._claim)
            task.allowed_tools.append(ask.request.subject)
            tx.put(task)
        return Decision(id=ask.id, allow=True)

    def _audit(self, event: audit.Event, request: Request, rating: Rating) -> None:
        """Writes a request, redacted, and its rating to the audit log."""
        context, task = self._installation.context(), int(self._claim.task)
        subject = shortened(context.redact(request.subject), _LONGEST_AUDITED)
        detail = f"{request.kind}: {subject}\n{rating.in_words}"
        context.transact(lambda tx: audit.record(tx, event, f"task {task}", detail, task=task))

    def _rate(self, request: Request) -> Rating:
        """Returns the policy's rating of a request, as things are now."""
        task = runs.held(self._installation.context().read(), self._claim)
        if task.review:
            return self._rate_for_review(request)
        # Trust does not approve a plan that the owner is waiting to see.
        is_owners = not (task.involves_others or (task.is_planning and request.kind == "plan"))
        # The project is the one that the run began in, since others may write to the store.
        return rating_of(
            self._installation, request, self._places, self._project, is_owners=is_owners
        )

    def _rate_for_review(self, request: Request) -> Rating:
        """Forbids a reviewer all but what reads, and what any task may read unasked.

        Its sandbox shows the copy read-only, so a command in there only reads.
        """
        if request.kind == "read" or (request.kind == "command" and request.sandboxed):
            rating = rating_of(
                self._installation, request, self._places, self._project, is_owners=False
            )
            if rating.level in (Level.ALLOW, Level.DENY):
                return rating
        return _ONLY_READS


def _answers(tx: Transaction, ask: Ask, first: Approval) -> Decision:
    """Returns the decision that carries the owner's answers to a question, or to a set of them."""
    approvals = asked_in_turn(tx, first.key)
    words, replies = owners_answers(approvals), tuple(each.reply for each in approvals)
    is_whole = approvals[-1].state in ("allowed", "denied") and len(replies) > len(ask.following)
    if not (is_whole and any(replies)):
        return _refusal(ask, words)
    first.audit(tx, "outcome", "Ringback", "The agent was let go ahead.")
    return Decision(id=ask.id, allow=True, replies=replies, reason=words)


def _refusal(ask: Ask, reason: str) -> Decision:
    return Decision(id=ask.id, allow=False, reason=reason)

"""Defines the approval record, and the switch that turns remote verdicts off."""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.access.origin import Origin
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.audit import Event, record
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction

Ending = Literal["allowed", "denied", "expired", "withdrawn"]

# No vowels, so that a code spells nothing, and no l, which reads as 1.
CODE_LETTERS = "bcdfghjkmnpqrstvwxz"
FOR_TASK = "task"
"""The word that follows a yes and its code to allow a command for the rest of the task."""
GRANT_SECONDS = 3600
_TRUST_TO_ALLOW = {Level.ASK: Trust.DIALLED, Level.CONFIRM: Trust.PIN}
_LARGEST_REQUEST = 50_000
_SWITCH = "remote"


class Desk(BaseModel):
    """A coding agent that the owner started by hand, and the machine that it runs on."""

    program: str
    machine: str | None = None


class Approval(Record):
    """An agent's request, question or plan that is put to the owner, and how it was settled.

    Its key is a five-letter code that is never used again.
    """

    kind = "approval"
    wakes = (Topic.WORKER, Topic.CALLS, Topic.NEWS)

    task: int | None = None
    run: int = 0
    desk: Desk | None = None
    """The program that asks, if the owner started it by hand. `task` is then None."""
    project: str
    request: Request
    rating: Rating
    commits: tuple[str, ...] = ()
    """For a push, the commits that would be pushed."""
    expires_at: float
    state: Literal["pending"] | Ending = "pending"
    closed_at: float | None = None
    choice: int | None = None
    """For a question, the index of the first option chosen."""
    other_choices: tuple[int, ...] = ()
    ticked: tuple[int, ...] = ()
    """For a question that takes several options, those picked so far."""
    following: tuple[Request, ...] = ()
    """The rest of a task's set of questions. Each is asked once the one before is answered."""
    next_code: str | None = None
    """The approval that was opened for the first of those."""
    reason: Prose = ""
    """The owner's own words for the agent: why they denied it, or their answer to a question."""
    held_until: float = 0
    """Until when a desk's denial waits for a reason, since its agent can be told nothing later."""
    withdrawn_because: str = ""
    copies: dict[str, str] = {}
    """For each chat that it was put to, the post that holds its buttons."""
    allowed_in_chat_by: Origin | None = None
    """Who has read the request in a chat and said yes, so that only the PIN is missing."""
    wants_grant: bool = False
    """Whether the yes given in a chat was for the rest of the task."""
    granted_until: float | None = None

    @property
    def asker(self) -> str:
        """The name of what is asking: a desk program's name, or "task" and its number."""
        return self.desk.program if self.desk else f"task {self.task}"

    @property
    def can_be_granted(self) -> bool:
        """Whether it can be allowed for the rest of the task, as only a task's command can."""
        return self.desk is None and self.request.kind == "command"

    @property
    def is_for_pull_request(self) -> bool:
        """Whether Ringback asks it between runs, to push or to merge, so that no agent waits."""
        return self.request.kind in ("workflows", "merge")

    @property
    def covers_tool(self) -> bool:
        """Whether a yes allows an MCP tool for the whole task. A `confirm` covers one call."""
        return self.request.kind == "mcp" and self.rating.level is Level.ASK

    @property
    def reply(self) -> Reply:
        """The owner's answer, if it is a question that they have answered."""
        first = () if self.choice is None else (self.choice,)
        return Reply(chosen=(*first, *self.other_choices), words=self.reason)

    def listings(self) -> dict[str, float]:
        if self.state == "pending":
            return {"pending": self.expires_at}
        return {"granted": self.granted_until} if self.granted_until else {}

    def audit(
        self,
        tx: Transaction,
        event: Event,
        who: str,
        detail: str = "",
        *,
        quotes: str | None = None,
    ) -> None:
        """Adds an entry about this approval to the audit trail."""
        record(tx, event, who, detail, task=self.task, approval=self.key, quotes=quotes)

    def is_open(self, now: float) -> bool:
        """Returns whether it can still be answered. Its timer may not have marked it expired."""
        return self.state == "pending" and self.expires_at > now

    def can_be_allowed_at(self, trust: Trust) -> bool:
        """Returns whether `trust` is enough to allow a request with this rating."""
        needed = _TRUST_TO_ALLOW.get(self.rating.level)
        return needed is not None and trust >= needed


class Disabled(Record):
    """A marker record that turns remote verdicts off for as long as it exists."""

    kind = "approvals_disabled"


def asked_in_turn(tx: Transaction, code: str) -> list[Approval]:
    """Returns an approval and, for a set of questions, those that have been opened after it."""
    approvals = [tx.require(Approval, code)]
    while following := approvals[-1].next_code:
        approvals.append(tx.require(Approval, following))
    return approvals


def latest(tx: Transaction, code: str) -> Approval:
    """Returns the approval that a task waits on. For a set, the task has only the first's code."""
    return asked_in_turn(tx, code)[-1]


def next_in_set(tx: Transaction, answered: Approval) -> Approval | None:
    """Returns the question of the same set that waits to be answered next, if there is one.

    A task's are opened in turn. A desk's are all opened in one commit, so they expire together.
    """
    if answered.next_code:
        return tx.require(Approval, answered.next_code)
    if not (answered.desk and answered.request.out_of):
        return None
    shared = {"desk", "project", "expires_at"}
    waiting = (
        each
        for each in tx.scan(Approval, "pending")
        if each.model_dump(include=shared) == answered.model_dump(include=shared)
        and each.key != answered.key
    )
    return min(waiting, key=lambda each: each.request.number, default=None)


def why_unshowable(tx: Transaction, *requests: Request) -> str | None:
    """Returns why requests cannot be shown to the owner exactly as they are, or None if they can.

    A request that cannot be shown cannot be approved.
    """
    texts = [text for request in requests for text in request.texts]
    if sum(map(len, texts)) > _LARGEST_REQUEST:
        return "it is too long to show to the owner"
    if any(tx.redact(text) != text for text in texts):
        return "it contains a credential, so it cannot be shown to the owner"
    return None


def are_disabled(tx: Transaction) -> bool:
    """Returns whether remote verdicts are switched off."""
    return tx.get(Disabled, _SWITCH) is not None


def set_disabled(tx: Transaction, disabled: bool, by: str) -> None:
    """Switches remote verdicts off or on, and records who did so in the audit trail."""
    record(tx, "switched", by, f"remote verdicts {'off' if disabled else 'on'}")
    if disabled:
        tx.put(Disabled(key=_SWITCH))
    else:
        tx.delete(Disabled, _SWITCH)

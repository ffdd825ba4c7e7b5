"""Defines a task, its states, and the changes of state that are allowed."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import chain
from typing import Literal

from pydantic import BaseModel

from ringback_runtime.access.origin import Enclosure, Origin, Place
from ringback_runtime.delivery.notices import notice_key
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.evidence import Evidence, Standing
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.review import Review

LONGEST_INSTRUCTION = 20_000

_QUESTION_WORD = re.compile(r"\W*(?:what|why|how|which|who|explain)\b", re.I)
_POLITE_ORDER = re.compile(r"\b(?:(?:can|could|would|will) you|please)\b", re.I)


# Where a task is in its life. A docstring here would change the API's description.
class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


UNFINISHED = (State.QUEUED, State.RUNNING, State.WAITING)
UNDECIDED = "undecided"
"""The listing that an ended task is in, in place of its state's, while it `is_undecided`."""
_ENDINGS = {State.FAILED, State.CANCELLED, State.INTERRUPTED}

# A move that is not here is refused. Going back to the queue starts a new run.
MOVES = {
    State.QUEUED: {State.RUNNING, State.CANCELLED},
    State.RUNNING: {State.WAITING, State.DONE, State.QUEUED, *_ENDINGS},
    State.WAITING: {State.RUNNING, State.QUEUED, *_ENDINGS},
    State.DONE: {State.QUEUED},
    State.FAILED: {State.QUEUED},
    State.CANCELLED: {State.QUEUED},
    State.INTERRUPTED: {State.QUEUED, State.CANCELLED},
}


class Followup(BaseModel):
    """A further message that was sent to a task after its first request."""

    text: Prose
    at: float
    state: Literal["new", "begun", "done", "cancelled"] = "new"
    """How far the message has got. `begun`: its run was cut short, so some of it may be done."""
    origin: Origin | None = None
    enclosures: list[Enclosure] = []
    """Others' words that Ringback sends with it, such as a review's findings."""
    is_round: bool = False
    """Whether Ringback sent it, to have the task's pull request mended."""
    advice: Prose = ""
    """What Ringback tells the agent with it, which the owner need not be shown."""


class Effort(BaseModel):
    """What a task has used and been allowed since the owner last started or resumed it.

    That is one run, unless a setback made the task carry on by itself in another.
    """

    first_run: int
    usd: float = 0
    tokens: int = 0
    """The tokens for which the agent gave no price."""
    seconds: float = 0
    granted: list[tuple[str, str]] = []
    """The kind and subject of each domain and file that the owner has allowed."""
    outside: list[Prose] = []
    """The commands that were allowed outside the sandbox, and are not known to have ended."""
    has_model_answered: bool = False
    has_applied: bool = False
    """Whether its changes may have been merged into the owner's folder already."""
    cuts: int = 0
    """How often a restart or a crash has cut it short."""
    waits: int = 0
    """How often it has found its model unavailable."""
    outages: list[str] = []
    """The kinds of cause for which it has."""
    not_before: float = 0
    is_parked: bool = False
    """Whether its processes were stopped while its request waits for the owner."""
    verdict: str | None = None
    """The code of the approval that was settled while it was parked, until that has been used."""
    is_round: bool = False
    """Whether it is a round for a pull request, and so began with the earlier rounds' spending."""

    @property
    def is_first(self) -> bool:
        return self.first_run == 1


class EarlierAgent(BaseModel):
    """An agent that handed a task over, and the session that it had for it."""

    name: str
    session: str | None


class Ending(BaseModel):
    """How a task last ended, which it goes back to if its next run does no work."""

    state: State
    summary: Prose
    evidence: Evidence | None
    is_owed: bool
    """Whether the owner had yet to be told."""


class Task(Record):
    """One piece of work that an agent was asked to do in a project, across all of its runs."""

    kind = "task"
    wakes = (Topic.WORKER,)

    project: str
    description: Prose
    agent: str
    model: Prose | None = None
    earlier_model: Prose | None = None
    """The model to go back to, if the service refuses the one that the owner changed to."""
    earlier_agents: list[EarlierAgent] = []
    created_at: float
    queued_at: float
    call: str | None = None
    """The key of the phone call that asked for the task."""
    origin: Origin | None = None
    """The chat message or API request that asked for the task."""
    chat: Place | None = None
    """The chat in which the task's progress and result are shown."""
    is_private: bool | None = None
    """Whether the group or API that started the task is shut out of it. See `audience.py`."""
    progress: str | None = None
    """The key of the post that shows the task's progress."""
    schedule: int | None = None
    """The id of the schedule that started the task."""
    unheard: list[int] = []
    """Earlier tasks of its schedule whose unheard failures or changes its result must name."""
    texts_back: bool = False
    rings_back: bool = False
    number: str | None = None
    """The phone number to ring about the task. None means the owner's number."""
    note: Prose = ""
    """What the owner wants to be reminded of with the result."""

    state: State = State.QUEUED
    run: int = 0
    """The number of the latest run. A worker's writes are refused unless they name it."""
    machine: str | None = None
    """In a deployment, the machine that last ran the task."""
    approval: str | None = None
    session: str | None = None
    forked_from: int | None = None
    shares_session: bool = False
    """Whether the agent's session is still that of the task that this one was forked from."""
    desk_session: str | None = None
    """The id of the owner's desk session that the task was forked from. It is never `session`."""
    waits_for_desk: bool = False
    """Whether it is queued because that session is in the middle of a turn."""
    is_planning: bool = False
    """Whether the agent may change nothing until the owner has approved its plan."""
    review: Review | None = None
    """Set if the task is a second opinion on another's change."""
    reviews: list[int] = []
    """The tasks that have reviewed this one, oldest first."""
    attached_session: str | None = None
    """The session that was last opened at the desk. A run forks it, and never adds to it."""
    followups: list[Followup] = []
    allowed_tools: list[str] = []
    """The MCP tools that the owner has allowed for the whole task."""
    failed_servers: list[str] = []
    """The MCP servers whose failure to start the owner has been told of."""
    summary: Prose = ""
    evidence: Evidence | None = None
    changes: Standing | None = None
    """Where the task's changes are, or None until its machine has said."""
    changes_moved_at: float = 0
    """When `changes` last became what it is."""
    wants_decision: bool = False
    """Set when the task is asked for or continued, until the owner clears its result from Home."""
    issue: int | None = None
    """The GitHub issue of the project's repository that the task was asked to resolve."""
    pull_request: PullRequest | None = None
    last_ending: Ending | None = None
    """Set from when an ended task is resumed until its agent has finished any work."""
    effort: Effort | None = None
    """None before the task starts and after it ends."""
    resets_at: float | None = None
    """An unused field, kept because stored data has it."""
    cost_usd: float = 0
    session_usd: float = 0
    """What the agent's program last gave as the cost of its whole session."""

    @property
    def id(self) -> int:
        return int(self.key)

    @property
    def agents(self) -> list[str]:
        """The names of the agents that have had the task, in order."""
        return [*(each.name for each in self.earlier_agents), self.agent]

    @property
    def result_subject(self) -> str:
        """The subject of the notice of this run's result, as "task.run".

        Each run's result is a notice of its own, so hearing one never counts for the next.
        """
        return f"{self.key}.{self.run}"

    @property
    def result_notice(self) -> str:
        """The key of the notice that delivers this run's result."""
        return notice_key("result", self.result_subject)

    @property
    def pull_request_notice(self) -> str:
        """The key of the notice that says that the task's pull request is green, or stuck."""
        return notice_key("result", f"{self.key}.pull_request")

    @property
    def ends_with_round(self) -> bool:
        """Whether its latest message is Ringback's own, so that nobody awaits that run's result."""
        return bool(self.followups) and self.followups[-1].is_round

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    @property
    def session_at_desk(self) -> str | None:
        """The session at the owner's desk that the task's next run must fork, if any."""
        if self.session is None:
            return None if self.earlier_agents else self.desk_session
        return self.session if self.session == self.attached_session else None

    @property
    def is_carrying_on(self) -> bool:
        """Whether Ringback began the latest run by itself, after a setback."""
        return self.effort is not None and self.run > self.effort.first_run

    @property
    def is_question(self) -> bool:
        """Whether the task's latest message looks like a question.

        That decides only when it gets its turn, and whether unchanged work is checked again.
        """
        words = self.followups[-1].text if self.followups else self.description
        has_mark = words.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}"))
        return bool(_QUESTION_WORD.match(words) or (has_mark and not _POLITE_ORDER.search(words)))

    @property
    def check(self) -> str | None:
        """The result of the project's check, "passed" or "failed", or None if it did not run."""
        return self.evidence.check.result if self.evidence and self.evidence.check else None

    @property
    def proof(self) -> Proof:
        """What Ringback found out about the task's tests, which is empty if no check ran."""
        return (self.evidence and self.evidence.proof) or Proof()

    @property
    def standing(self) -> Standing:
        """Where the task's changes are. Until its machine has said, this goes by the evidence."""
        measure = self.evidence and self.evidence.measure
        return self.changes or ("applied" if measure and measure.files else "none")

    @property
    def has_changes(self) -> bool:
        return self.standing != "none"

    @property
    def is_undecided(self) -> bool:
        """Whether the task has ended with something for the owner to keep, merge or take up."""
        if self.is_unfinished or not self.wants_decision or self.standing == "undone":
            return False
        if (opened := self.pull_request) and opened.state != "closed":
            return opened.state == "open" and opened.course not in ("pending", "mending")
        is_cut_short = self.state in (State.FAILED, State.INTERRUPTED) and not self.has_changes
        return is_cut_short or self.standing in ("waiting", "applied")

    @property
    def open_followups(self) -> list[Followup]:
        """The follow-ups that are neither done nor cancelled."""
        return [followup for followup in self.followups if followup.state in ("new", "begun")]

    @property
    def origins(self) -> list[Origin]:
        """The chat messages and API requests that started the task or followed it up."""
        return list(filter(None, (self.origin, *(each.origin for each in self.followups))))

    @property
    def files(self) -> list[str]:
        """The file store's keys of all the files that were sent with the task's messages."""
        return [key for origin in self.origins for key in origin.files]

    @property
    def involves_others(self) -> bool:
        """Whether a group chat, or whoever holds the API's token, has sent the task a message."""
        return any(origin.place.is_group or origin.is_api for origin in self.origins)

    def listings(self) -> dict[str, float]:
        return {"all": self.id, UNDECIDED if self.is_undecided else self.state: self.queued_at}

    def move(self, state: State) -> None:
        """Changes the task's state, or raises if `MOVES` does not allow that change."""
        if state not in MOVES[self.state]:
            raise RingbackError(f"task {self.id} is {self.state}, so it cannot become {state}")
        self.state = state


class Report(Record):
    """The agent's written account of a task. It is large, so it is stored apart from the task."""

    kind = "report"

    text: Prose


class Patch(Record):
    """A task's diff as data format 1 stored it, cut at 80,000 characters. It is only read."""

    kind = "patch"

    text: Prose


def held_tasks(tx: Transaction) -> Iterator[Task]:
    """Yields the tasks that a worker holds: those running, and those waiting for the owner."""
    return chain(tx.scan(Task, State.RUNNING), tx.scan(Task, State.WAITING))

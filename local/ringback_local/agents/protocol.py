"""Defines the messages that the worker and an agent's driver exchange, as lines of JSON.

A driver has no access to the store and no message that carries a verdict: it can only ask. Closing
its standard input tells it to stop.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter

from ringback_local.copies.view import View
from ringback_local.machine.route import Route
from ringback_local.mcp_servers.server import Server
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks.progress import ToDo, Window
from ringback_runtime.tasks.slash_commands import SlashCommand
from ringback_runtime.text.literal import encodable

LARGEST_MESSAGE = 16_000_000
"""The size limit on one message from an agent's program to its driver."""
TOO_LARGE = f"it sent a message over {LARGEST_MESSAGE // 10**6} million characters"

LONGEST_TEXT = 200_000
"""The length at which a driver cuts off a text for the worker."""


def _cleaned(text: object) -> object:
    """Truncates a string and makes it safe to encode. Any other value is returned unchanged."""
    return encodable(text[:LONGEST_TEXT]) if isinstance(text, str) else text


Text = Annotated[str, BeforeValidator(_cleaned)]


class ServerLaunch(BaseModel):
    """How a driver is to start one MCP server."""

    server: Server
    words: list[str] = Field([], repr=False)
    variables: dict[str, str] = Field({}, repr=False)
    folder: Path | None = None
    """Where it starts, or None if it runs as the task's commands do, in their sandbox."""


class Start(BaseModel):
    """The worker's first message to a driver, which describes the run."""

    type: Literal["start"] = "start"
    project: Path
    run_folder: Path
    """A temporary folder for this run. The driver removes it if the worker is killed."""
    prompt: str
    """It is empty if the agent is opened early. A `Prompt` then follows."""
    command: SlashCommand | None = None
    """The slash command that the prompt's message is, for an agent that runs it itself."""
    instructions: str = ""
    session: str | None = None
    forks: bool = False
    """True if the session is another task's, so it must be copied and left as it is."""
    history: Path | None = None
    """A file of earlier messages with which a new session begins, for an agent that cannot fork."""
    kept_apart: Path | None = None
    """For a group's or the API's task, where the agent keeps what it would share with others."""
    is_shared: bool = False
    """True if a group or the API has a say in the task. It gets only the project's set-up."""
    plans: bool = False
    """True if the agent may change nothing until the owner has approved its plan."""
    model: str | None = None
    budget_usd: float = 0
    session_usd: float = 0
    """What the session has been reported to cost so far."""
    program: Path | None = None
    key: str | None = Field(None, repr=False)
    """The model's API key. It stays in the driver, and is in no process's environment."""
    route: Route = Route()
    """The owner's proxy and certificates, whose passwords also stay in the driver."""
    view: View | None = None
    """The task's copy, which the driver enters before it does anything else."""
    sandbox: Sandbox | None
    places: Places | None = None
    """The folders as the policy sees them, for a driver that opens files itself."""
    servers: list[ServerLaunch] = []
    options: dict[str, Any] = {}
    """Settings that one agent's `launch` module passes to its own driver."""


class Prompt(BaseModel):
    """The first message for an agent that was opened before there was one."""

    type: Literal["prompt"] = "prompt"
    text: str
    command: SlashCommand | None = None


class Followup(BaseModel):
    """A further message for the agent, sent while it works."""

    type: Literal["followup"] = "followup"
    text: str


class Steering(BaseModel):
    """Tells the driver that the owner has changed the task's model or plan mode."""

    type: Literal["steering"] = "steering"
    model: str | None = None
    plans: bool | None = None
    notice: str = ""
    """What to tell an agent that has no plan mode of its own."""


class Decision(BaseModel):
    """The worker's answer to the `Ask` with the same id."""

    type: Literal["decision"] = "decision"
    id: int
    allow: bool
    replies: tuple[Reply, ...] = ()
    """The owner's answer to each question, unless they answered none."""
    reason: str = ""
    """Why it was refused or, for questions, the answers, in words for the agent."""
    waited: bool = False
    """True if the owner was asked, so time has passed."""


class Signed(BaseModel):
    """The worker's answer to the `Sign` with the same id."""

    type: Literal["signed"] = "signed"
    id: int
    headers: dict[str, str] = Field({}, repr=False)
    """By their names in lower case. After a refusal, there are none if nothing could be renewed."""
    problem: str = ""


class Sign(BaseModel):
    """Asks the worker for the headers that sign a request to the model in.

    A driver is inside the copy, so it may run no program of the owner's to get them.
    """

    type: Literal["sign"] = "sign"
    id: int = 0
    method: str
    url: str
    digest: str
    """The SHA-256 of the request's body."""
    was_refused: bool = False


class Session(BaseModel):
    """Tells the worker the id by which the agent's conversation can be resumed."""

    type: Literal["session"] = "session"
    id: str


class Ask(BaseModel):
    """Asks the worker for permission to do something, or for the answer to a question."""

    type: Literal["ask"] = "ask"
    id: int
    request: Request
    commits: tuple[str, ...] = ()
    """For a push, the commits that would be pushed."""
    following: tuple[Request, ...] = ()
    """For a set of questions, those after the first."""


class Returned(BaseModel):
    """Tells the worker that a command outside the sandbox has run to its end."""

    type: Literal["returned"] = "returned"
    command: str


class Planning(BaseModel):
    """Tells the worker that the agent has gone into plan mode."""

    type: Literal["planning"] = "planning"


class ServerFailed(BaseModel):
    """Tells the worker that the agent goes without an MCP server, which did not start."""

    type: Literal["server_failed"] = "server_failed"
    name: Text
    cause: Text


class Withdrawn(BaseModel):
    """Tells the worker that the `Ask` with this id no longer needs an answer."""

    type: Literal["withdrawn"] = "withdrawn"
    id: int


class Saying(BaseModel):
    """Reports the next piece of a message that the agent, and not a subagent, is still writing."""

    type: Literal["saying"] = "saying"
    text: Text
    is_first: bool = False
    """True if it begins a message. An unfinished one broke off, and this takes its place."""


class Said(BaseModel):
    """Reports the whole of a message, in place of any pieces of it."""

    type: Literal["said"] = "said"
    text: Text
    subagent: Text = ""
    """For a subagent's words, its id, which is that of the call that started it if there is one."""


class CallBegan(BaseModel):
    """Reports that the agent has called a tool or, for a known id, more of what the call is."""

    type: Literal["call_began"] = "call_began"
    id: Text
    tool: Text
    subject: Text
    subagent: Text = ""


class CallEnded(BaseModel):
    """Reports how the call with this id ended, and what the tool gave the agent."""

    type: Literal["call_ended"] = "call_ended"
    id: Text
    state: Literal["done", "failed", "denied", "stopped"]
    output: Text


class ToDos(BaseModel):
    """Reports the whole of the agent's to-do list, which has changed."""

    type: Literal["to_dos"] = "to_dos"
    items: list[ToDo]


class Spent(BaseModel):
    """Reports the tokens and dollars that were used since the previous `Spent`."""

    type: Literal["spent"] = "spent"
    tokens: int
    usd: FiniteFloat | None
    """The cost in dollars, or None if the agent gives no price."""
    session_usd: FiniteFloat | None = None
    """The program's own total for its session, from which a later run's cost is reckoned."""


class Usage(BaseModel):
    """Reports how much of the owner's subscription plan is used."""

    type: Literal["usage"] = "usage"
    windows: list[Window] = Field(max_length=10)


class Remark(BaseModel):
    """Has the worker tell the owner something in Ringback's own words."""

    type: Literal["remark"] = "remark"
    text: Text
    refused_model: str | None = None
    """A model that the agent would not change to, so that it goes on with the one that it had."""


class Answered(BaseModel):
    """Reports that the agent has finished with one message, and has another to go on to."""

    type: Literal["answered"] = "answered"
    account: Text
    """The agent's report on the message that it has finished with."""


class Ended(BaseModel):
    """A driver's last message, which says how the run ended."""

    type: Literal["ended"] = "ended"
    how: Literal["done", "failed", "limit", "cut", "outage", "session_missing", "aside"]
    """The kind of ending. After a `limit` of its own, the owner can resume the work.

    It carries on by itself after a `cut`, which is a crash, and after an `outage` of its model.
    An `aside` did no work, and its account is Ringback's own.
    """
    account: Text
    """The agent's report, or a sentence that says why it stopped early."""
    followups_taken: int = 0
    resets_at: FiniteFloat | None = None
    """When an unavailable model is said to be back, in Unix time."""
    status: int | None = None
    """A check's exit status."""
    refused_ports: list[int] = []
    """Ports on this machine that a check tried, which the project's `ports` does not list."""
    refused_hosts: list[str] = []


ToAgent = Start | Prompt | Signed | Followup | Steering | Decision
FromAgent = (
    Session
    | Sign
    | Ask
    | Withdrawn
    | Returned
    | Planning
    | Saying
    | Said
    | CallBegan
    | CallEnded
    | ToDos
    | Spent
    | Usage
    | Remark
    | ServerFailed
    | Answered
    | Ended
)

TO_AGENT: TypeAdapter[ToAgent] = TypeAdapter(Annotated[ToAgent, Field(discriminator="type")])
FROM_AGENT: TypeAdapter[FromAgent] = TypeAdapter(Annotated[FromAgent, Field(discriminator="type")])


@dataclass(frozen=True)
class Launch:
    """All that is needed to start a driver: its module, environment and first message."""

    driver: str
    """The name of the driver's module."""
    environment: dict[str, str] = field(repr=False)
    start: Start
    sign: Callable[[Sign], Signed] | None = None
    random_names: tuple[str, ...] = ()
    """Names in it that are made up afresh each time, and so tell no launch from another."""

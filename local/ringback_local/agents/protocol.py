"""What the worker and an agent's driver say to each other, as lines of JSON.

A driver has no access to the store and no message that carries a verdict: it can only ask.
Closing its standard input tells it to stop.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, TypeAdapter

from ringback_local.copies.view import View
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.text.literal import encodable

LARGEST_MESSAGE = 16_000_000
"""From an agent's program to its driver."""
TOO_LARGE = f"it sent a message over {LARGEST_MESSAGE // 10**6} million characters"

_LONGEST_TEXT = 200_000


def _kept(text: object) -> object:
    return encodable(text[:_LONGEST_TEXT]) if isinstance(text, str) else text


Text = Annotated[str, BeforeValidator(_kept)]


class Start(BaseModel):
    type: Literal["start"] = "start"
    project: Path
    run_folder: Path
    """A temporary folder for this run. The driver removes it if the worker is killed."""
    prompt: str
    instructions: str = ""
    session: str | None = None
    forks: bool = False
    """The session is another task's, so it must be copied and left as it is."""
    model: str | None = None
    budget_usd: float = 0
    session_usd: float = 0
    """What the session has been reported to cost so far."""
    program: Path | None = None
    key: str | None = Field(None, repr=False)
    """The model's. It stays in the driver, and is in no process's environment."""
    view: View | None = None
    """The task's copy, which the driver enters before it does anything else."""
    sandbox: Sandbox | None
    places: Places | None = None
    """As the policy sees them, for a driver that opens files itself."""
    options: dict[str, Any] = {}
    """From one agent's `launch` to its own driver."""


class Followup(BaseModel):
    type: Literal["followup"] = "followup"
    text: str


class Decision(BaseModel):
    type: Literal["decision"] = "decision"
    id: int
    allow: bool
    choice: int | None = None
    reason: str = ""
    waited: bool = False
    """The owner was asked, so time has passed."""


class Session(BaseModel):
    type: Literal["session"] = "session"
    id: str


class Ask(BaseModel):
    type: Literal["ask"] = "ask"
    id: int
    request: Request


class Withdrawn(BaseModel):
    type: Literal["withdrawn"] = "withdrawn"
    id: int


class Noted(BaseModel):
    """For the written conversation: what the agent said, or what a tool gave it."""

    type: Literal["noted"] = "noted"
    speaker: Literal["agent", "tool"]
    text: Text


class Spent(BaseModel):
    """Since the last of these."""

    type: Literal["spent"] = "spent"
    tokens: int
    usd: FiniteFloat | None
    """None if the agent gives no price."""


class Answered(BaseModel):
    """The agent has finished with one message, and has another to go on to."""

    type: Literal["answered"] = "answered"
    account: Text


class Ended(BaseModel):
    type: Literal["ended"] = "ended"
    how: Literal["done", "failed", "limit", "session_missing"]
    """`limit`: nothing is wrong with the work, which can be resumed."""
    account: Text
    followups_taken: int = 0
    resets_at: FiniteFloat | None = None
    """When a usage limit ends."""
    status: int | None = None
    """A check's exit status."""
    refused_ports: list[int] = []
    """Ports of this machine's that a check tried, which the project's `ports` does not list."""
    refused_hosts: list[str] = []


ToAgent = Start | Followup | Decision
FromAgent = Session | Ask | Withdrawn | Noted | Spent | Answered | Ended

TO_AGENT: TypeAdapter[ToAgent] = TypeAdapter(Annotated[ToAgent, Field(discriminator="type")])
FROM_AGENT: TypeAdapter[FromAgent] = TypeAdapter(Annotated[FromAgent, Field(discriminator="type")])


@dataclass(frozen=True)
class Launch:
    driver: str
    """The module to run."""
    environment: dict[str, str] = field(repr=False)
    start: Start

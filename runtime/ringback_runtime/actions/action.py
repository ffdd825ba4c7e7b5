"""What an action is, and the gate that stands before every one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ringback_runtime.access.lockdown import require_open
from ringback_runtime.access.senders import caller_for
from ringback_runtime.access.trust import AT_THE_TERMINAL, Caller, Trust
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction


class PinRequired(RingbackError):
    def __init__(self) -> None:
        super().__init__("pin_required")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "arguments"
            raise RingbackError(f"{where}: {problem['msg']}") from None


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Result:
    data: Mapping[str, Any]
    words: str = ""
    """The result as Ringback would put it."""
    always_said: bool = False
    """The words matter too much to leave to a model."""
    notices: tuple[str, ...] = ()
    """Heard once the words have been."""
    then: Literal["hang_up", "read_approvals"] | None = None
    awaits: str | None = None
    """The job whose answer a call waits for."""

    @classmethod
    def under_way(cls, doing: str, **data: object) -> Self:
        """For a job, whose finding Ringback tells by itself."""
        told = {**data, "outcome": "Ringback will say it shortly"}
        return cls(told, f"I'm {doing}.", always_said=True)


@dataclass(frozen=True)
class Action(Generic[A]):
    """The function's name and docstring are the action's name and description."""

    run: Callable[[Transaction, Caller, A], Result]
    arguments: type[A]
    trust: Trust = Trust.PAIRED
    private: bool = True
    """Whether it reveals anything about the owner's work."""
    scoped: bool = False
    """Whether the API may use it, and a group on its own tasks."""
    while_waiting: str | None = None
    """Set for a slow action, which may only read: what to say in the meantime."""

    @property
    def name(self) -> str:
        return self.run.__name__

    def admits(self, caller: Caller) -> bool:
        if caller.group or caller.is_api:
            return self.scoped
        return caller.trust >= self.trust and (caller.may_hear_briefing or not self.private)

    def perform(self, tx: Transaction, caller: Caller, arguments: object) -> Result:
        if not self.admits(caller):
            raise PinRequired
        if caller.browser and caller_for(tx, caller.browser) is None:  # A turn outlives its call.
            raise RingbackError("the browser that placed this call is shut out")
        if caller != AT_THE_TERMINAL:
            require_open(tx)
        return self.run(tx, caller, self.arguments.parse(arguments))


def action(
    arguments: type[A],
    trust: Trust = Action.trust,
    *,
    private: bool = Action.private,
    scoped: bool = Action.scoped,
    while_waiting: str | None = None,
) -> Callable[[Callable[[Transaction, Caller, A], Result]], Action[A]]:
    """Turns a function into an `Action`, so that it can be reached only through the gate."""
    return lambda run: Action(run, arguments, trust, private, scoped, while_waiting)

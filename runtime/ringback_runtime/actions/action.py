"""Defines `Action`, which runs only for a caller with enough trust and with valid arguments."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.senders import caller_for
from ringback_runtime.access.trust import AT_THE_TERMINAL, Caller, Trust
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.spoken import speakable_in_full

_LONGEST_CONFIRMATION = 2500


class PinRequired(RingbackError):
    """Raised when the caller does not have enough trust for an action."""

    def __init__(self) -> None:
        super().__init__("pin_required")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    @classmethod
    def parse(cls, given: object) -> Self:
        """Validates raw arguments, raising a `RingbackError` that names the first problem."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "arguments"
            raise RingbackError(f"{where}: {problem['msg']}") from None


A = TypeVar("A", bound=Arguments)
Wording = Callable[[Transaction, Caller, A], str | None]


@dataclass(frozen=True)
class Result:
    """What an action returns: data for a model or program, and words for the owner."""

    data: Mapping[str, Any]
    words: str = ""
    """The result as Ringback would put it."""
    always_said: bool = False
    """Whether Ringback says `words` itself, because they matter too much to leave to a model."""
    notices: tuple[str, ...] = ()
    """The keys of notices that count as heard once `words` have been heard."""
    then: Literal["hang_up", "read_approvals"] | None = None
    awaits: str | None = None
    """The key of the job whose answer a call waits for."""

    @classmethod
    def under_way(cls, doing: str, **data: object) -> Self:
        """Returns the result for a job that has started. Ringback reports its outcome later."""
        told = {**data, "outcome": "Ringback will say it shortly"}
        return cls(told, f"I'm {doing}.", always_said=True)


@dataclass(frozen=True)
class Action(Generic[A]):
    """One thing that the owner can do: a function, its arguments and the trust that it needs.

    The function's name and docstring are the action's name and description.
    """

    run: Callable[[Transaction, Caller, A], Result]
    arguments: type[A]
    trust: Trust = Trust.PAIRED
    private: bool = True
    """Whether it reveals anything about the owner's work."""
    scoped: bool = False
    """Whether the API may use it, and a group on its own tasks."""
    while_waiting: str | None = None
    """What to say to a caller while a slow action runs. Such an action may only read."""
    needs_key: bool = True
    """Whether a call's model that has read others' words needs the caller's key to use it.

    Only an action that reads, or that starts or follows up a task, may do without.
    """
    in_words: Wording[A] | None = None
    """Says what that key would do, as an order, or gives None if these arguments need no key."""
    quotes_others: bool = True
    """Whether its result may hold, or depend on, anything that an agent or a tool wrote."""

    @property
    def name(self) -> str:
        return self.run.__name__

    def admits(self, caller: Caller) -> bool:
        """Returns whether this caller is permitted to use the action."""
        if caller.group or caller.is_api:
            return self.scoped
        return caller.trust >= self.trust and (caller.may_hear_briefing or not self.private)

    def perform(self, tx: Transaction, caller: Caller, arguments: object) -> Result:
        """Runs the action, after checking the caller's trust, any lockdown and the arguments."""
        if not self.admits(caller):
            raise PinRequired
        if caller.browser and caller_for(tx, caller.browser) is None:  # A turn outlives its call.
            raise RingbackError("the browser that placed this call is shut out")
        if caller != AT_THE_TERMINAL:
            require_open(tx)
        return self.run(tx, caller, self.arguments.parse(arguments))

    def words_to_confirm(self, tx: Transaction, caller: Caller, arguments: object) -> str | None:
        """Returns what the caller must hear and confirm with a key, or None if they need not.

        It writes nothing, and raises whatever refusal performing the action would.
        """
        if not self.needs_key:
            return None
        self.perform(tx.rehearsal(), caller, arguments)
        words = (self.in_words or self._by_name)(tx, caller, self.arguments.parse(arguments))
        if words and len(words) > _LONGEST_CONFIRMATION:
            raise RingbackError("that is too long to read out and confirm; ask for it in a chat")
        if words and any(tx.redact(text) != text for text in (words, json.dumps(arguments))):
            raise RingbackError("that holds a credential, so it cannot be read out and confirmed")
        return words

    def _by_name(self, tx: Transaction, _caller: Caller, arguments: A) -> str:
        """Words an action that has no wording of its own, by its name and every argument."""
        given = arguments.model_dump(by_alias=True, exclude_none=True)
        in_full = partial(speakable_in_full, language=tx.settings.call_language)
        said = (f", with {name}: {in_full(str(value))}" for name, value in given.items())
        return f"use {self.name.replace('_', ' ')}{''.join(said)}"


def action(
    arguments: type[A],
    trust: Trust = Action.trust,
    *,
    private: bool = Action.private,
    scoped: bool = Action.scoped,
    while_waiting: str | None = None,
    needs_key: bool = Action.needs_key,
    in_words: Wording[A] | None = None,
    quotes_others: bool = Action.quotes_others,
) -> Callable[[Callable[[Transaction, Caller, A], Result]], Action[A]]:
    """Turns a function into an `Action`, so that it can be reached only through the gate."""
    return lambda run: Action(
        run, arguments, trust, private, scoped, while_waiting, needs_key, in_words, quotes_others
    )

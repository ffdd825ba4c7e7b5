"""Wraps a request from the page's scripts, so that each use of the store checks the sign-in."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, TypeVar

from pydantic import Field
from pydantic_core import from_json

from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.access.browsers import Proof, caller_with, why_signed_out
from ringback_runtime.access.origin import Origin
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

A = TypeVar("A", bound=Arguments)
T = TypeVar("T")

Id = Annotated[str, Field(pattern=r"^[0-9a-z-]{1,64}$")]


class SignedOut(RingbackError):
    """The browser is not signed in, or its sign-in link is no longer valid."""


@dataclass(frozen=True)
class PageRequest:
    """One request from the page's scripts, with the browser's proof that it is signed in."""

    request: HttpRequest
    context: Context
    host: Host
    proof: Proof

    def admit(self, tx: Transaction) -> Origin:
        """Returns the signed-in browser as a message's origin, or raises `SignedOut`."""
        return self._caller(tx)[1]

    def dialogue(self, tx: Transaction) -> Dialogue:
        """Returns the page's chat, in which to act as the signed-in browser."""
        return Dialogue(tx, *self._caller(tx))

    def _caller(self, tx: Transaction) -> tuple[Caller, Origin]:
        caller = caller_with(tx, self.proof)
        if caller is None or caller.origin is None:
            raise SignedOut(why_signed_out(tx, self.proof))
        return caller, caller.origin

    def read(self) -> Transaction:
        """Returns a view of the store for reading, after checking the sign-in."""
        self.admit(view := self.context.read())
        return view

    def transact(self, decide: Callable[[Transaction], T]) -> T:
        """Runs `decide` in a transaction that also checks the sign-in."""

        def gated(tx: Transaction) -> T:
            self.admit(tx)
            return decide(tx)

        return self.context.transact(gated)

    def body(self, model: type[A]) -> A:
        """Parses the request's JSON body as the model."""
        try:
            return model.parse(from_json(self.request.body))
        except ValueError:
            raise Refused(HTTPStatus.BAD_REQUEST, "the body is not JSON") from None


Operations = dict[str, Callable[[PageRequest], object]]
"""What the page may ask for, by name. Each function's result is sent as JSON."""


def as_json(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] = {}
) -> HttpReply:
    """Returns an HTTP reply whose body is the value as JSON."""
    return HttpReply(status, json.dumps(value), JSON, headers)

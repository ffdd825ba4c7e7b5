"""One request from the page's scripts. Each look at the store passes the gate again."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

from pydantic_core import from_json

from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.access.browsers import Proof, caller_with
from ringback_runtime.access.origin import Origin
from ringback_runtime.actions.action import Arguments
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

A = TypeVar("A", bound=Arguments)
T = TypeVar("T")


class SignedOut(RingbackError):
    pass


@dataclass(frozen=True)
class PageRequest:
    request: HttpRequest
    context: Context
    host: Host
    proof: Proof

    def admit(self, tx: Transaction) -> Origin:
        caller = caller_with(tx, self.proof)
        if caller is None or caller.origin is None:
            raise SignedOut("this browser is not signed in")
        return caller.origin

    def read(self) -> Transaction:
        self.admit(view := self.context.read())
        return view

    def transact(self, decide: Callable[[Transaction], T]) -> T:
        def gated(tx: Transaction) -> T:
            self.admit(tx)
            return decide(tx)

        return self.context.transact(gated)

    def body(self, model: type[A]) -> A:
        try:
            return model.parse(from_json(self.request.body))
        except ValueError:
            raise Refused(HTTPStatus.BAD_REQUEST, "the body is not JSON") from None


def as_json(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] = {}
) -> HttpReply:
    return HttpReply(status, json.dumps(value), JSON, headers)

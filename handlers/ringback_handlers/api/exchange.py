"""Reads the parts of an authenticated API request, and builds its reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import parse_qsl

from pydantic_core import from_json

from ringback_handlers.api.models import Rejected
from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.trust import api_caller
from ringback_runtime.actions.action import Arguments
from ringback_runtime.actions.scope import task_for
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.audience import NowPrivate
from ringback_runtime.tasks.public_json import Published
from ringback_runtime.tasks.task import Task

A = TypeVar("A", bound=Arguments)

IDEMPOTENCY_KEY = r"^[ -~]{1,255}$"


@dataclass(frozen=True)
class Exchange:
    """One authenticated API request, with the methods that parse it and reply to it."""

    request: HttpRequest
    context: Context
    host: Host
    task_id: int | None = None

    def task(self, tx: Transaction) -> Task:
        """Returns the task named in the path, or raises if the API may not see it now."""
        require_open(tx)
        try:
            return task_for(tx, api_caller(tx.now), self.task_id)
        except NowPrivate:
            raise
        except RingbackError as error:
            raise Rejected(HTTPStatus.NOT_FOUND, "not_found", str(error)) from None

    def body(self, model: type[A]) -> A:
        """Parses the JSON body as the model, or raises `Rejected`."""
        try:
            self.request.require_type(JSON)
            given = from_json(self.request.body.decode("utf-8-sig"))
        except Refused as refusal:
            advice = f"{refusal}; send the header Content-Type: {JSON}"
            raise Rejected(HTTPStatus(refusal.status), "unsupported_media_type", advice) from None
        except ValueError as error:
            problem = f"the body is not JSON in UTF-8: {error}"
            raise Rejected(HTTPStatus.BAD_REQUEST, "bad_request", problem) from None
        return _parsed(model, given)

    def query(self, model: type[A], **overrides: str) -> A:
        """Parses the query string, with `overrides` applied, as the model, or raises `Rejected`."""
        return _parsed(model, dict(parse_qsl(self.request.query)) | overrides)

    @property
    def idempotency_key(self) -> str | None:
        """The Idempotency-Key header, if there is one. A malformed key raises `Rejected`."""
        key = self.request.headers.get("idempotency-key")
        if key is not None and not re.fullmatch(IDEMPOTENCY_KEY, key):
            advice = "an Idempotency-Key is 1 to 255 characters of printable ASCII"
            raise Rejected(HTTPStatus.BAD_REQUEST, "bad_request", advice)
        return key

    def json(self, value: Published) -> str:
        """Returns a value as JSON, with secrets hidden."""
        return value.model_dump_json(context=self.context.redact)

    def reply(
        self, value: Published, status: int = HTTPStatus.OK, headers: Mapping[str, str] = {}
    ) -> HttpReply:
        """Returns an HTTP reply whose body is the value as redacted JSON."""
        return HttpReply(status, f"{self.json(value)}\n", JSON, headers)


def _parsed(model: type[A], given: object) -> A:
    """Validates a value as the model, or raises `Rejected` with status 422."""
    try:
        return model.parse(given)
    except RingbackError as error:
        raise Rejected(HTTPStatus.UNPROCESSABLE_ENTITY, "invalid", str(error)) from None

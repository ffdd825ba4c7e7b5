"""Authenticates and routes API requests. Without the token, all paths and methods look alike."""

import hmac
import logging
from dataclasses import replace
from hashlib import sha256
from http import HTTPStatus

from ringback_handlers.api import description
from ringback_handlers.api.exchange import Exchange
from ringback_handlers.api.models import Code, Problem, Rejected
from ringback_handlers.api.operations import OPERATIONS
from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest
from ringback_runtime.access.lockdown_state import LockedDown
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings
from ringback_runtime.tasks.audience import NowPrivate
from ringback_runtime.tasks.idempotency import KeyReused
from ringback_runtime.tasks.queue import CapReached

log = logging.getLogger(__name__)

_UNAUTHORIZED = Problem(error="unauthorized", message="send the header Authorization: Bearer TOKEN")
_REFUSALS: dict[type[RingbackError], tuple[HTTPStatus, Code]] = {
    LockedDown: (HTTPStatus.LOCKED, "locked_down"),
    NowPrivate: (HTTPStatus.GONE, "now_private"),
    CapReached: (HTTPStatus.TOO_MANY_REQUESTS, "daily_cap"),
    KeyReused: (HTTPStatus.UNPROCESSABLE_ENTITY, "key_reused"),
}


def on_request(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Checks an API request's token, runs its operation, and turns a refusal into a JSON error."""
    exchange = Exchange(request, context, host)
    if not _has_token(request, context.settings):
        log.info("refused a request to the API: it lacks the token")
        return exchange.reply(
            _UNAUTHORIZED, HTTPStatus.UNAUTHORIZED, {"www-authenticate": "Bearer"}
        )
    try:
        return _route(exchange)
    except Rejected as rejection:
        return exchange.reply(rejection.problem, rejection.status)
    except RingbackError as error:
        status, code = _REFUSALS.get(type(error), (HTTPStatus.CONFLICT, "conflict"))
        return exchange.reply(Problem(error=code, message=str(error)), status)


def _has_token(request: HttpRequest, settings: Settings) -> bool:
    """Returns whether the request bears the configured API token, comparing in constant time."""
    if not settings.api_token:
        return False
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # Digests, so that the time taken does not tell the token's length either.
    tokens = (given.strip(), settings.api_token.get_secret_value())
    offered, expected = (sha256(each.encode(errors="replace")).digest() for each in tokens)
    return hmac.compare_digest(offered, expected) and scheme.lower() == "bearer"


def _route(exchange: Exchange) -> HttpReply:
    """Runs the operation that matches the request's method and path, or answers 404 or 405."""
    method, path = exchange.request.method, exchange.request.path
    if (method, path) == ("GET", description.PATH):
        return HttpReply(HTTPStatus.OK, description.description(), JSON)
    found = {each.method: (each, match) for each in OPERATIONS if (match := each.match(path))}
    if not found:
        raise Rejected(HTTPStatus.NOT_FOUND, "not_found", f"no such route; see {description.PATH}")
    if method not in found:
        problem = Problem(error="method_not_allowed", message=f"use {' or '.join(found)}")
        return exchange.reply(problem, HTTPStatus.METHOD_NOT_ALLOWED, {"allow": ", ".join(found)})
    operation, match = found[method]
    return operation.run(replace(exchange, task_id=int(match["id"]) if match.groups() else None))

"""Routes the page's requests, and requires a signed-in browser for all but its static files.

Those files hold nothing private.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath

from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_handlers.page import calls, health, practice, pulse, sessions, spend, tasks
from ringback_handlers.page.chat import download, mark_lines_read, say
from ringback_handlers.page.request import PageRequest, SignedOut, as_json
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import as_sentence

OPERATIONS: dict[str, Callable[[PageRequest], object]] = {
    "pulse": pulse.await_news,
    "say": say,
    "read": mark_lines_read,
    "download": download,
    "tasks": tasks.list_tasks,
    "task": tasks.show_task,
    "calls": calls.list_calls,
    "call": calls.show_call,
    "spend": spend.show_spend,
    "health": health.show_health,
    "dial": practice.dial,
    "answer": practice.answer,
    "hang-up": practice.hang_up,
    "sign-out": sessions.sign_out,
}

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
        " connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex, nofollow",
}


def on_request(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Checks the request's host, then serves a static file (GET) or runs an operation (POST)."""
    sessions.require_own_host(request, context.settings)
    name = "index.html" if request.path == "/" else request.path.removeprefix("/page/")
    reply = _file(name) if request.method == "GET" else _operate(name, request, context, host)
    return replace(reply, headers={**_HEADERS, **reply.headers})


def _operate(name: str, request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Runs the named operation for a signed-in browser, or signs one in, and replies in JSON."""
    request.require_type(JSON)
    page = PageRequest(request, context, host, sessions.proof_in(request, context.settings))
    try:
        if name == "sign-in":
            return sessions.sign_in(page)
        page.admit(context.read())
        if name not in OPERATIONS:
            raise Refused(HTTPStatus.NOT_FOUND, "the page has no such request")
        return as_json(OPERATIONS[name](page))
    except RingbackError as error:
        status = HTTPStatus.UNAUTHORIZED if isinstance(error, SignedOut) else HTTPStatus.CONFLICT
        return as_json({"problem": as_sentence(context.redact(str(error)))}, status)


def _file(name: str) -> HttpReply:
    """Returns the reply for one of the page's static files, or a 404."""
    if (text := _files().get(name)) is None:
        return HttpReply(HTTPStatus.NOT_FOUND, "Not found\n")
    return HttpReply(HTTPStatus.OK, text, _TYPES[PurePath(name).suffix])


@cache
def _files() -> dict[str, str]:
    """Returns the text of each of the page's static files, by name."""
    every = (files(__package__) / "static").iterdir()
    return {f.name: f.read_text("utf-8") for f in every if PurePath(f.name).suffix in _TYPES}

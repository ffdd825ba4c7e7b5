"""Routes the page's requests, and requires a signed-in browser for all but its static files.

Those files hold nothing private.
"""

import gzip
from dataclasses import replace
from http import HTTPStatus

from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_handlers.page import (
    actions,
    calls,
    chat,
    health,
    overview,
    passkeys,
    practice,
    pulse,
    push,
    requests,
    review,
    sessions,
    spend,
    start,
    tasks,
    transcript,
    uploads,
)
from ringback_handlers.page.assets import asset
from ringback_handlers.page.request import Operations, PageRequest, SignedOut, as_json
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import as_sentence

_MODULES = (
    *(pulse, actions, chat, uploads, overview, start, tasks, transcript, review, requests),
    *(calls, practice, spend, health, push, sessions, passkeys),
)
OPERATIONS: Operations = {name: run for each in _MODULES for name, run in each.OPERATIONS.items()}

_WORTH_COMPRESSING = range(1000, 1_000_000)  # Anything larger is a file, and seldom shrinks.
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:;"
        " connect-src 'self'; manifest-src 'self'; form-action 'none'; base-uri 'none';"
        " frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types worker"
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
    is_asset = request.method == "GET"
    reply = asset(name, request) if is_asset else _operate(name, request, context, host)
    reply = replace(reply, headers={**_HEADERS, **reply.headers})
    return _compressed(reply) if "gzip" in request.headers.get("accept-encoding", "") else reply


def _compressed(reply: HttpReply) -> HttpReply:
    """Returns the reply in gzip if that pays, as neither API Gateway nor most tunnels would do it.

    Its length can tell no other site anything, since none can have a private reply sent.
    """
    if len(reply.body) not in _WORTH_COMPRESSING or reply.content_type == "image/png":
        return reply
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    headers = {**reply.headers, "content-encoding": "gzip", "vary": "accept-encoding"}
    return replace(reply, body=gzip.compress(body, compresslevel=4, mtime=0), headers=headers)


def _operate(name: str, request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Runs the named operation for a signed-in browser, or signs one in, and replies in JSON."""
    request.require_type(JSON)
    page = PageRequest(request, context, host, sessions.proof_in(request, context.settings))
    try:
        if name in sessions.OPEN:
            return sessions.OPEN[name](page)
        page.admit(context.read())
        if name not in OPERATIONS:
            raise Refused(HTTPStatus.NOT_FOUND, "the page has no such request")
        return as_json(OPERATIONS[name](page))
    except RingbackError as error:
        status = HTTPStatus.UNAUTHORIZED if isinstance(error, SignedOut) else HTTPStatus.CONFLICT
        return as_json({"problem": as_sentence(context.redact(str(error)))}, status)

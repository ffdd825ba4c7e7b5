"""Serves `/health`, which says that Ringback is up and how many calls a restart would cut."""

import json

from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest
from ringback_runtime.calls.lines import calls_in_progress
from ringback_runtime.context import Context


def on_request(_request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Replies that Ringback is up, with the number of calls in progress."""
    body = {"status": "ok", "calls": len(calls_in_progress(context.read()))}
    return HttpReply(200, json.dumps(body), JSON)

"""Serves a task's events as server-sent events.

Each reply ends once it has news, and the client reconnects with the last id that it read. Neither
API Gateway nor a quick tunnel would pass on a reply that stayed open.
"""

from functools import partial
from http import HTTPStatus

from ringback_handlers.api.exchange import Exchange
from ringback_handlers.api.models import Event, Resuming
from ringback_handlers.events import HttpReply
from ringback_handlers.long_poll import await_change
from ringback_runtime.tasks import timeline

EVENT_STREAM = "text/event-stream"

_RETRY_MS, _NO_WAIT_RETRY_MS = 100, 2000


def read_events(exchange: Exchange) -> HttpReply:
    """Gives a task's events after the last one read. 204 says that the task has no more."""
    last_read = exchange.request.headers.get("last-event-id")
    resuming = exchange.query(Resuming, **({"after": last_read} if last_read else {}))
    look = partial(_events, exchange, resuming.after)
    events, could_wait = await_change(
        exchange.context, exchange.host, look, lambda seen: seen != [], resuming.wait
    )
    if events is None:
        return HttpReply(HTTPStatus.NO_CONTENT)
    retry = f"retry: {_RETRY_MS if could_wait and resuming.wait else _NO_WAIT_RETRY_MS}\n\n"
    lines = (f"id: {each.id}\ndata: {exchange.json(Event.of(each))}\n\n" for each in events)
    return HttpReply(HTTPStatus.OK, retry + "".join(lines), EVENT_STREAM)


def _events(exchange: Exchange, after: int) -> list[timeline.Event] | None:
    """Returns the task's events after the given id, or None if it has ended and has no more."""
    view = exchange.context.read()
    task = exchange.task(view)  # First, so that one that has ended has its last event too.
    events = [each for each in timeline.events_of(view, task) if each.id > after]
    return events if events or task.is_unfinished else None

"""Serves a task's report to whoever has its signed link.

Fetching it changes nothing, since chats, mail filters and browsers all fetch links that nobody has
opened. Only the page's button counts as reading.
"""

import re

from ringback_handlers.events import Host, HttpReply, HttpRequest
from ringback_handlers.reports import page
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.report_links import task_linked_by

_QUERY = re.compile(
    r"page=(?P<page>[0-9]{1,6})(?:&file=(?P<file>[0-9a-f]{1,64})(?:&start=(?P<start>[0-9]{1,9}))?)?"
)
"""Matches what the report's own links add. Any other query, such as a tracker's, is passed over."""
_HEADERS = {
    "content-security-policy": (
        f"default-src 'none'; style-src '{page.STYLE_HASH}'; img-src data:; form-action 'self';"
        " base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex, nofollow",
}


def on_request(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Serves the report that a link names, or a 404 page. A POST also marks the result as read."""
    token = request.path.rpartition("/")[2]
    if request.method == "POST":
        context.transact(lambda tx: _mark_read(tx, token, request.body))
    view = context.read()
    if (task := task_linked_by(view, token)) is None:
        return HttpReply(404, page.dead_link(), "text/html", _HEADERS)
    if query := _QUERY.fullmatch(request.query):
        asked = {name: value for name, value in query.groupdict().items() if value}
        return HttpReply(200, page.excerpt(view, task, asked), "text/html", _HEADERS)
    is_owed = view.get(Notice, task.result_notice) is not None
    return HttpReply(200, page.report(view, task, is_owed=is_owed), "text/html", _HEADERS)


def _mark_read(tx: Transaction, token: str, form: bytes) -> None:
    """Deletes the notice of a task's result, so that the owner is not rung about it.

    The button names the run that its page showed, so it cannot settle a later result.
    """
    if (task := task_linked_by(tx, token)) and form == f"read={task.run}".encode():
        tx.delete(Notice, task.result_notice)

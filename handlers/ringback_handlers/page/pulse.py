"""Keeps the page up to date, with a request that waits until something has changed.

Neither API Gateway nor a quick tunnel would pass on a reply that stayed open.
"""

import hashlib
import json
from itertools import islice
from typing import Any

from pydantic import Field

from ringback_handlers.long_poll import await_change
from ringback_handlers.page.assets import version
from ringback_handlers.page.chat import line_as_shown
from ringback_handlers.page.health import trouble
from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.access.browsers import note_seen
from ringback_runtime.access.origin import PAGE
from ringback_runtime.actions.action import Arguments
from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import calls_in_progress
from ringback_runtime.chat.dialogue import Focus
from ringback_runtime.page.feed import feed_of, lines_after, note_watching
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.diffs import stamp_of
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.task import UNDECIDED, UNFINISHED, Task
from ringback_runtime.tasks.timeline import Timeline

_WAIT_SECONDS = 20
_NO_WAIT_PAUSE_SECONDS = 2
_MOST_OFFERED = 10
_MOST_FOLLOWED = 3
_MOST_CHARACTERS = 300_000  # Escaped, that still fits in a function's reply.


# What the browser already has: the last state's stamp, and the last line's number.
class _Known(Arguments):
    stamp: str = ""
    after: int = Field(0, ge=0)
    is_watching: bool = False


def await_news(page: PageRequest) -> dict[str, Any]:
    """Waits for new lines or a change of state, and returns them.

    The reply also says how long the browser should pause before asking again.
    """
    known = page.body(_Known)

    def arrive(tx: Transaction) -> None:
        note_seen(tx, page.admit(tx).sender)
        note_watching(tx)

    if known.is_watching:  # Only now, since a phone may be locked while its request waits.
        page.transact(arrive)

    def look() -> dict[str, Any]:
        if known.is_watching:
            page.transact(_show_to_watcher)
        return _pulse(page.read(), known.after)

    def is_news(pulse: dict[str, Any]) -> bool:
        return bool(pulse["lines"] or pulse["stamp"] != known.stamp)

    pulse, could_wait = await_change(page.context, page.host, look, is_news, _WAIT_SECONDS)
    return pulse | {"pause": 0 if could_wait or pulse["lines"] else _NO_WAIT_PAUSE_SECONDS}


def _show_to_watcher(tx: Transaction) -> None:
    """Shows the page the pending approvals that it lacks.

    Someone who is looking need not wait for a request to be escalated to the page.
    """
    unshown = (each for each in tx.scan(Approval, "pending") if PAGE.chat_key not in each.copies)
    for approval in islice(unshown, _MOST_OFFERED):
        chat_posts.offer(tx, approval, PAGE)


def _pulse(view: Transaction, after: int) -> dict[str, Any]:
    """Returns the page's state, a stamp that changes with it, and the lines after `after`."""
    focus, feed = view.get(Focus, PAGE.key), feed_of(view)
    tasks = [task for state in UNFINISHED for task in view.scan(Task, state)]
    tasks += islice(view.scan(Task, "all", descending=True), 1)
    tasks += islice(view.scan(Task, UNDECIDED, descending=True), _MOST_FOLLOWED)
    current = focus and focus.task
    if focus and focus.expected and focus.expected.until > view.now:
        current = view.require(Approval, focus.expected.code).task
    state = {
        "edition": f"{feed.edition} {version()}",  # A page that is open reloads if this changes.
        "focus": current,
        "projects": project_names(view),
        "trouble": trouble(view),
        "approvals": [each.key for each in view.scan(Approval, "pending")],
    }
    # A change in these has the page fetch whichever screen it is showing.
    progress = [(each, view.get(Timeline, each.key), stamp_of(view, each.key)) for each in tasks]
    talk = [(key, view.require(Call, key).utterances) for key in calls_in_progress(view)]
    stamp = hashlib.sha256(json.dumps([state, progress, talk], default=str).encode()).hexdigest()
    lines, room = [], _MOST_CHARACTERS
    for line in lines_after(view, after):
        lines.append(line_as_shown(line, view.redact))
        if (room := room - sum(len(piece.text) for piece in line.body)) < 0:
            break
    return state | {"stamp": stamp, "lines": lines}


OPERATIONS: Operations = {"pulse": await_news}

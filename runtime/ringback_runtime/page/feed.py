"""Keeps the latest lines of the page's chat, numbered so that a browser can ask what changed."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, takewhile
from typing import Literal

from ringback_runtime.channels.chat import Button
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.transaction import Transaction

_MOST_KEPT = 200
_WATCHED_SECONDS = 45
_DROPPED_AT_ONCE = 20
_KEY = "page"

Role = Literal["result", "progress"]


class Line(Record):
    """One message in the page's chat.

    Its key is the message's id, which sorts by when the message was first said.
    """

    kind = "line"

    number: int = 0
    """The line's place in the order of changes. It gets a new number each time that it changes."""
    at: float
    is_owners: bool = False
    body: list[Piece]
    footer: list[Piece] = []
    buttons: list[Button] = []
    file: str | None = None
    task: int | None = None
    approval: str | None = None
    is_open: bool = False
    role: Role | None = None
    """What it shows of its task. A result's buttons are whatever that task now allows."""
    notice: str | None = None
    """The key of the notice that is settled once a browser has shown this line."""

    def listings(self) -> dict[str, float]:
        return {"all": self.number}


class Feed(Record):
    """The counters for the page's chat, and how long the page counts as being watched."""

    kind = "feed"
    wakes = (Topic.NEWS,)

    key: str = _KEY
    latest: int = 0
    kept: int = 0
    edition: int = 0
    """A counter that rises when lines are forgotten, so that open pages drop them too."""
    watched_until: float = 0


def feed_of(tx: Transaction) -> Feed:
    """Returns the page's one `Feed` record, or an empty one."""
    return tx.get(Feed, _KEY) or Feed()


def put_line(tx: Transaction, line: Line) -> None:
    """Stores a new or changed line, and gives it the next number."""
    feed = feed_of(tx)
    if tx.get(Line, line.key) is None:
        feed.kept += 1
    feed.latest = line.number = feed.latest + 1
    tx.put(feed)
    tx.put(line)


def lines_after(tx: Transaction, number: int) -> list[Line]:
    """Returns the lines that have changed since `number`, oldest change first.

    One that changes during the scan is left for next time, or the reader could skip an earlier one.
    """
    if (latest := feed_of(tx).latest) <= number:
        return []
    changed = takewhile(lambda line: line.number > number, tx.scan(Line, "all", descending=True))
    return [line for line in changed if line.number <= latest][::-1]


def is_watched(tx: Transaction) -> bool:
    """Returns whether someone has had the page in view in the last few seconds."""
    return feed_of(tx).watched_until > tx.now


def note_watching(tx: Transaction) -> None:
    """Records that someone has the page in view, writing only if the record is getting old."""
    feed = feed_of(tx)
    if feed.watched_until < tx.now + _WATCHED_SECONDS * 2 / 3:
        feed.watched_until = tx.now + _WATCHED_SECONDS
        tx.put(feed)


def trim_feed(context: Context) -> None:
    """Deletes the oldest settled lines while the feed is over its limit."""
    _drop_all(context, _surplus)


def forget_feed(context: Context, *, before: float) -> bool:
    """Deletes the settled lines from up to `before`, and returns whether there were any.

    A line may repeat anything, so they all go, whatever they are about.
    """
    return _drop_all(context, partial(_forgotten, before=before))


def settled_lines(tx: Transaction, matches: Callable[[str], bool]) -> Iterator[Line]:
    """Yields the lines that may be deleted, and whose text `matches`."""
    for line in _settled(tx, tx.scan(Line, "all")):
        if matches("".join(piece.text for piece in (*line.body, *line.footer))):
            yield line


def forget_matching(context: Context, matches: Callable[[str], bool]) -> bool:
    """Deletes the settled lines whose text `matches`, and returns whether there were any."""
    return _drop_all(context, lambda tx: _next_forgotten(tx, settled_lines(tx, matches)))


def _surplus(tx: Transaction) -> list[Line]:
    """Returns the next few settled lines to delete to bring the feed down to its limit."""
    surplus = min(feed_of(tx).kept - _MOST_KEPT, _DROPPED_AT_ONCE)
    return list(islice(_settled(tx, tx.scan(Line, "all")), surplus)) if surplus > 0 else []


def _forgotten(tx: Transaction, before: float) -> list[Line]:
    """Returns the next few settled lines from up to `before`."""
    old = takewhile(lambda line: line.at <= before, tx.scan(Line, "all"))
    return _next_forgotten(tx, _settled(tx, old))


def _next_forgotten(tx: Transaction, chosen: Iterable[Line]) -> list[Line]:
    """Returns the next few of the chosen lines. If there are any, it raises the edition."""
    if lines := list(islice(chosen, _DROPPED_AT_ONCE)):
        feed = feed_of(tx)
        feed.edition += 1
        tx.put(feed)
    return lines


def _settled(tx: Transaction, lines: Iterable[Line]) -> Iterator[Line]:
    """Yields the lines that may be deleted.

    A pending request, a task's progress and a result that the owner has yet to get all stay.
    """
    # Scanned, since a commit has no room to rely on every one.
    owed = {
        each.key for about in ("result", "message", "skipped") for each in tx.scan(Notice, about)
    }
    return (line for line in lines if not (line.is_open or line.notice in owed))


def _drop_all(context: Context, choose: Callable[[Transaction], list[Line]]) -> bool:
    """Deletes the lines that `choose` picks, and their files, until it picks none.

    Returns whether any were deleted.
    """

    def drop(tx: Transaction) -> list[Line]:
        for line in (lines := choose(tx)):
            tx.delete(Line, line.key)
            feed = feed_of(tx)
            feed.kept -= 1
            tx.put(feed)
        return lines

    has_dropped = False
    while lines := context.transact(drop):
        has_dropped = True
        for file in filter(None, (line.file for line in lines)):
            context.files.delete(file)
    return has_dropped

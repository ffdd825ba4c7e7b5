"""Serves the page's chat.

Every button on the page sends its text here, so the page can do no more than a chat can.
"""

import base64
import time
from collections.abc import Iterable
from typing import Any

from pydantic import Field

from ringback_handlers.page.request import Id, Operations, PageRequest
from ringback_runtime.access.origin import PAGE, Origin
from ringback_runtime.actions.action import Arguments
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.chat.dedupe import mark_seen, was_seen
from ringback_runtime.chat.inbound import receive
from ringback_runtime.delivery.notices import mark_read
from ringback_runtime.delivery.post_layout import spans_of
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.courier import show_posts
from ringback_runtime.page.feed import Line, put_line
from ringback_runtime.store.files import file_name
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION
from ringback_runtime.text.digits import MASK, could_be_a_pin
from ringback_runtime.text.redactor import Redactor
from ringback_runtime.text.styles import unstyled

_SLICE_BYTES = 3_000_000  # A function's reply holds 6 MB.


# A message typed on the page, or a tap on one of its buttons.
class _Message(Arguments):
    id: Id
    """The same on each attempt to send it."""
    text: str = Field(min_length=1)
    line: Id | None = None
    """The one replied to, or whose button was tapped."""
    is_tap: bool = False


# The lines that a browser has shown.
class _Lines(Arguments):
    lines: list[Id] = Field(max_length=20)


# Which line's file to download, and from which byte.
class _Slice(Arguments):
    line: Id
    start: int = Field(0, ge=0)


def say(page: PageRequest) -> None:
    """Handles a message or tap from the page as any chat's, and adds typed text to the feed."""
    said, context = page.body(_Message), page.context
    if len(said.text) > LONGEST_INSTRUCTION:
        raise RingbackError(f"that is over {LONGEST_INSTRUCTION:,} characters, so it was not sent")

    def echo(tx: Transaction) -> Origin:
        bot, event = tx.settings.chats[PAGE.bot], f"{said.id}/echo"
        if not (said.is_tap or was_seen(tx, bot, event)):
            mark_seen(tx, bot, event)
            body = [Piece(text=MASK if could_be_a_pin(unstyled(said.text)) else said.text)]
            put_line(tx, Line(key=str(time.time_ns()), at=tx.now, is_owners=True, body=body))
        return page.admit(tx)

    origin = context.transact(echo)
    replied = _replied(context.read(), None if said.is_tap else said.line)
    incoming = Incoming(
        id=said.id,
        place=PAGE,
        sender=origin.sender,
        at=origin.at,
        text=said.text,
        is_tap=said.is_tap,
        message=said.line if said.is_tap else None,
        reply_to=None if said.is_tap else said.line,
        enclosures=replied.enclosures,
        replied_files=replied.files,
    )
    receive(context, context.settings.chats[PAGE.bot], incoming)
    show_posts(context)  # So that the answer is there when the page next looks.


def _replied(view: Transaction, key: str | None) -> Replied:
    """Returns the file of the line that a message replies to, if it has one."""
    line = view.get(Line, key) if key else None
    if line is None or line.file is None:
        return Replied()
    return Replied("", [Attachment(name=file_name(line.file), size=None, source=line.file)])


def mark_lines_read(page: PageRequest) -> None:
    """Records that the browser has shown these lines, which settles their notices."""
    keys = page.body(_Lines).lines

    def settle(tx: Transaction) -> None:
        for line in filter(None, (tx.get(Line, key) for key in keys)):
            if line.notice:
                mark_read(tx, line.notice)
                tx.put(line.model_copy(update={"notice": None}))

    page.transact(settle)


def download(page: PageRequest) -> dict[str, Any]:
    """Returns one slice of a line's file in base64, and where the next slice starts.

    It goes as text, since nothing that an agent wrote may be served as a document of this site.
    """
    wanted = page.body(_Slice)
    line = page.read().get(Line, wanted.line)
    content = page.context.files.get(line.file) if line and line.file else None
    if content is None:
        raise RingbackError("that file is no longer kept")
    end = wanted.start + _SLICE_BYTES
    encoded = base64.b64encode(content[wanted.start : end]).decode()
    return {"base64": encoded, "next": end if end < len(content) else None}


def line_as_shown(line: Line, redact: Redactor) -> dict[str, Any]:
    """Returns a line of the feed as the JSON that the page's scripts display."""
    same = {"key", "number", "at", "is_owners", "buttons", "task", "approval"}
    return line.model_dump(include=same) | {
        "body": styled(line.body, redact),
        "footer": styled(line.footer, redact),
        "file": line.file and file_name(line.file),
        "is_unread": line.notice is not None,
    }


def styled(pieces: Iterable[Piece], redact: Redactor) -> list[dict[str, str]]:
    """Returns the pieces as redacted spans of text, each with its style, for the page's scripts."""
    return [{"text": each.text, "style": each.style} for each in spans_of(pieces, redact)]


OPERATIONS: Operations = {"say": say, "read": mark_lines_read, "download": download}

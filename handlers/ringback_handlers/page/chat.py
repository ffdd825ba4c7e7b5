"""Serves the page's chat, and the message boxes of its other screens.

A button in the chat sends its text here, so it can do no more than a chat can.
"""

import base64
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from ringback_handlers.page.request import Id, Operations, PageRequest
from ringback_runtime.access.origin import PAGE, Origin
from ringback_runtime.actions.action import Arguments
from ringback_runtime.approvals.chat_posts import NONE, PICK
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.chat import aims
from ringback_runtime.chat.batches.files import MOST_FILES
from ringback_runtime.chat.dedupe import Outcome, mark_seen, outcome_of, was_seen
from ringback_runtime.chat.inbound import ONLY_DIGITS, receive
from ringback_runtime.chat.verdicts.second_factor import spend_codes_in
from ringback_runtime.chat.voice_notes import backlog
from ringback_runtime.delivery.notices import mark_read
from ringback_runtime.delivery.post_layout import spans_of
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.courier import show_posts
from ringback_runtime.page.feed import Line, put_line
from ringback_runtime.page.uploads import attachments_for
from ringback_runtime.store.files import file_name
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import next_steps
from ringback_runtime.tasks.machines import fleet_of, online
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, Task
from ringback_runtime.text.digits import MASK, could_be_a_pin
from ringback_runtime.text.links import split_at_links
from ringback_runtime.text.redactor import Redactor
from ringback_runtime.text.styles import unstyled, with_secrets_bare

_SLICE_BYTES = 3_000_000  # A function's reply holds 6 MB.

_Number = Annotated[int, Field(ge=1, le=999_999_999)]
_Name = Annotated[str, Field(max_length=200)]


class _Sent(Arguments):
    id: Id
    """The same on each attempt to send it."""


# What a message box holds.
class _Contents(_Sent):
    text: str = ""
    uploads: list[Id] = []


# A message for the chat, or a tap on one of its buttons.
class _Message(_Contents):
    line: Id | None = None
    """The one replied to, or whose button was tapped."""
    is_tap: bool = False


class _Steering(_Contents):
    task: _Number


class _Starting(_Contents):
    project: _Name | None = None
    agent: _Name | None = None
    model: _Name | None = None
    plan: bool = False


# The tasks whose results a browser is showing.
class _Tasks(Arguments):
    tasks: list[_Number] = Field(max_length=50)


# The lines that a browser has shown.
class _Lines(Arguments):
    lines: list[Id] = Field(max_length=20)


# Which line's file to download, and from which byte.
class _Slice(Arguments):
    line: Id
    start: int = Field(0, ge=0)


def say(page: PageRequest) -> None:
    """Handles a message or tap from the page as any chat's, and adds a message to the feed."""
    said, context = page.body(_Message), page.context
    bot = context.settings.chats[PAGE.bot]
    _require_sendable(said)

    def echo(tx: Transaction) -> tuple[Origin, list[Attachment]]:
        event = f"{said.id}/echo"
        attachments = [] if was_seen(tx, bot, said.id) else _attachments(tx, said)
        if not (said.is_tap or was_seen(tx, bot, event)):
            mark_seen(tx, bot, event)
            _echo(tx, said.text, attachments)
        return page.admit(tx), attachments

    origin, attachments = context.transact(echo)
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
        attachments=attachments,
        replied_files=replied.files,
    )
    receive(context, bot, incoming)
    show_posts(context)  # So that the answer is there when the page next looks.


def steer(page: PageRequest) -> dict[str, Any]:
    """Sends a message to one task, whichever is the chat's current one."""
    said = page.body(_Steering)
    return _send(page, said, aims.Aim(task=said.task))


def start(page: PageRequest) -> dict[str, Any]:
    """Starts a task with a message, and with exactly the choices that come with it."""
    said = page.body(_Starting)
    return _send(page, said, aims.Aim(**said.model_dump(include=set(aims.Aim.model_fields))))


def show_outcome(page: PageRequest) -> dict[str, Any]:
    """Returns what has become of a message with a voice note that went to `steer` or `start`."""
    return _outcome(page, page.body(_Sent).id)


def _send(page: PageRequest, said: _Contents, aim: aims.Aim) -> dict[str, Any]:
    """Passes an aimed message on, once, and returns its outcome. A refusal keeps nothing of it.

    One with a voice note is only queued, so its outcome has to be asked for later.
    """
    context, bot = page.context, page.context.settings.chats[PAGE.bot]
    if context.settings.authenticator_secret:
        page.transact(lambda tx: spend_codes_in(tx, said.text))
    _require_sendable(said)
    if could_be_a_pin(unstyled(said.text)):
        raise RingbackError(ONLY_DIGITS.removesuffix("."))

    def decide(tx: Transaction) -> None:
        dialogue = page.dialogue(tx)
        if was_seen(tx, bot, said.id):
            return
        origin = dialogue.origin
        bare = Incoming(id=said.id, place=PAGE, sender=origin.sender, at=origin.at)
        text = with_secrets_bare(said.text, tx.redact)
        incoming = replace(bare, text=text, attachments=_attachments(tx, said))
        if any(each.voice for each in incoming.attachments):
            aims.require_possible(dialogue, aim)
            backlog.join_aimed(dialogue, incoming, aim)
            mark_seen(tx, bot, said.id)
            _echo(tx, text, incoming.attachments, aim.task)
            return
        line = _echo(tx, text, incoming.attachments)  # First, to come before the task's progress.
        line.task = aims.pass_on(dialogue, aim, incoming).data["task_id"]
        mark_seen(tx, bot, said.id, Outcome(task=line.task))

    context.transact(decide)
    show_posts(context)
    return _outcome(page, said.id)


def _outcome(page: PageRequest, message: str) -> dict[str, Any]:
    """Returns a message's task, or why it has none. While it waits, it has neither."""
    view = page.context.read()
    # In this order, since one commit ends the wait and records the outcome.
    if backlog.is_waiting(view, page.admit(view), message):
        return Outcome().model_dump()
    outcome = outcome_of(view, view.settings.chats[PAGE.bot], message)
    return (outcome or Outcome(problem="That voice note was not passed on.")).model_dump()


def _require_sendable(said: _Contents) -> None:
    """Raises if a message is empty, or has too many characters or files."""
    if not (said.text or said.uploads):
        raise RingbackError("there is nothing to send")
    if len(said.text) > LONGEST_INSTRUCTION:
        raise RingbackError(f"that is over {LONGEST_INSTRUCTION:,} characters, so it was not sent")
    if len(said.uploads) > MOST_FILES:
        raise RingbackError(f"that is over {MOST_FILES} files, so it was not sent")


def _attachments(tx: Transaction, said: _Contents) -> list[Attachment]:
    """Returns a message's uploads. It raises for a voice note that no machine is there to hear."""
    attachments = attachments_for(tx, said.uploads)
    if any(each.voice for each in attachments) and fleet_of(tx).machines and not online(tx):
        raise RingbackError("none of your machines is online to hear a voice note; type it instead")
    return attachments


def _echo(
    tx: Transaction, text: str, attachments: Sequence[Attachment], task: int | None = None
) -> Line:
    """Adds the owner's message to the feed, with the names of what came with it."""
    body = [Piece(text=MASK if could_be_a_pin(unstyled(text)) else text)] if text else []
    if names := ["Voice note" if each.voice else each.name for each in attachments]:
        body.append(Piece(text="\n".join([*([""] if text else []), *names]), style="italic"))
    line = Line(key=str(time.time_ns()), at=tx.now, is_owners=True, body=body, task=task)
    put_line(tx, line)
    return line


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


def show_standings(page: PageRequest) -> dict[str, Any]:
    """Returns, by task, when its latest run began and what can now be done with its result."""
    view = page.read()
    tasks = filter(None, (view.get(Task, str(each)) for each in page.body(_Tasks).tasks))
    return {
        task.key: {
            "since": task.queued_at,
            "standing": task.standing,
            "buttons": [] if task.is_unfinished else [dict(each) for each in next_steps(task)],
        }
        for task in tasks
    }


def line_as_shown(line: Line, redact: Redactor) -> dict[str, Any]:
    """Returns a line of the feed as the JSON that the page's scripts display."""
    same = {"key", "number", "at", "is_owners", "role", "buttons", "task", "approval"}
    refusals = (f"no {line.approval}", f"{PICK} {line.approval} {NONE}")
    return line.model_dump(include=same) | {
        "body": styled(line.body, redact),
        "footer": styled(line.footer, redact),
        "file": line.file and file_name(line.file),
        "is_unread": line.notice is not None,
        "is_request": any(each.says in refusals for each in line.buttons),
    }


def styled(pieces: Iterable[Piece], redact: Redactor) -> list[dict[str, str]]:
    """Returns the pieces as redacted spans of text, each with its style, for the page's scripts.

    A web address is a span of its own, with an `href`. Nothing in a request is made a link.
    """
    pieces = list(pieces)
    is_request = any(each.style == "literal" for each in pieces)
    return [
        {"text": text, "style": span.style} | ({"href": text} if is_link else {})
        for span in spans_of(pieces, redact)
        for text, is_link in (
            [(span.text, False)] if is_request or span.is_block else split_at_links(span.text)
        )
    ]


OPERATIONS: Operations = {
    "say": say,
    "steer": steer,
    "start": start,
    "outcome": show_outcome,
    "standings": show_standings,
    "read": mark_lines_read,
    "download": download,
}

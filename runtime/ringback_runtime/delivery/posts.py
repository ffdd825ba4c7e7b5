"""What Ringback wants a chat to show. The courier makes it so, by sending and then by editing."""

import secrets
import time
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from ringback_runtime.access.lockdown import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import may_reach
from ringback_runtime.channels.chat import Button
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction


class Piece(BaseModel):
    text: Prose
    style: Literal["plain", "bold", "code", "literal", "markdown"] = "plain"


Content = Iterable[Piece | str]


class Post(Record):
    """It is deleted once the chat shows all that it ever will."""

    kind = "post"
    wakes = (Topic.POSTS,)

    place: Place
    body: list[Piece] = []
    footer: list[Piece] = []
    """Goes with the buttons, at the end of the last message."""
    buttons: list[Button] = []
    file: str | None = None
    receipt: str | None = None
    is_open: bool = False
    """Whether it may yet be revised."""

    task: int | None = None
    approval: str | None = None
    notice: str | None = None
    """The notice that its delivery settles."""
    pairing_code: str | None = None
    if_lost: Prose = ""
    """What the chat is told if this fails, or may have."""
    must_arrive: bool = False
    """It is sent until it surely has, even at the price of a second copy."""
    announces_lockdown: bool = False
    """It is sent only during one, as no other is."""

    state: Literal["queued", "sending", "sent", "failed", "unknown"] = "queued"
    parts_sent: int = 0
    is_on_last_part: bool = False
    has_been_shown: bool = False
    """All of it reached the chat, or may have."""
    account: str | None = None
    message: str | None = None
    revision: int = 0
    revision_shown: int = 0
    edits: int = 0
    retries: int = 0
    not_before: float = 0
    problem: Prose = ""

    @property
    def is_offered(self) -> bool:
        """An answer to it can arrive before the provider's reply does."""
        return self.has_been_shown or (self.state == "sending" and self.is_on_last_part)

    def listings(self) -> dict[str, float]:
        if self.state in ("failed", "unknown"):
            return {f"lost:{self.place.bot}": 0}
        has_work = self.state != "sent" or self.revision != self.revision_shown
        return {self.place.bot: 0} if has_work else {}


class Link(Record):
    """What a reply to one message is about."""

    kind = "link"

    task: int | None
    approval: str | None = None
    choices: list[str] = []
    """What each of its buttons says."""
    made_at: float = 0


def link_key(account: str, place: Place, message: str) -> str:
    return f"{account}/{place.chat}/{message}"


def post(tx: Transaction, place: Place, *body: Piece | str, **fields: Any) -> Post:
    # Posts go out in the order of their keys, and one commit's share a single `tx.now`.
    key = f"{time.time_ns()}-{secrets.token_hex(2)}"
    fields["footer"] = _pieces(tx, place, fields.get("footer", ()))
    made = Post(key=key, place=place, body=_pieces(tx, place, body), **fields)
    tx.add(made)
    return made


def may_go_out(tx: Transaction, post: Post) -> bool:
    """The gate, as a courier asks it. A lockdown lets out only edits, and its own announcement."""
    is_timely = post.state == "sent" or post.announces_lockdown == is_locked_down(tx)
    return is_timely and may_reach(tx, post.place, pairing_code=post.pairing_code)


def revise(tx: Transaction, key: str, *body: Piece | str) -> None:
    """For a post of one short message."""
    found = tx.get(Post, key)
    if found and found.body != (pieces := _pieces(tx, found.place, body)):
        found.body, found.revision = pieces, found.revision + 1
        tx.put(found)


def close(tx: Transaction, key: str, *footer: Piece | str) -> None:
    """Gives a post its last words, and takes its buttons. If none of it has left, none will."""
    found = tx.get(Post, key)
    if found is None or not found.is_open:
        return
    if found.state == "queued" and not found.parts_sent:
        tx.delete(Post, key)
        return
    found.footer, found.buttons, found.is_open = _pieces(tx, found.place, footer), [], False
    found.revision += 1
    found.not_before = found.not_before if found.retries else 0
    tx.put(found)


def _pieces(tx: Transaction, place: Place, content: Content) -> list[Piece]:
    pieces = [Piece(text=each) if isinstance(each, str) else each for each in content]
    redact = place.redactor(tx.redact)
    return [Piece(text=redact(each.text), style=each.style) for each in pieces]

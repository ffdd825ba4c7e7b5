"""Queues and revises posts, which record what Ringback wants a chat to show.

The courier then sends each post, and edits it until the chat shows its latest revision.
"""

import secrets
import time
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import may_reach
from ringback_runtime.channels.chat import Button, Reaction
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction

_RETRIES_IN_TURN = 2


class Piece(BaseModel):
    """A stretch of a post's text in one style."""

    text: Prose
    style: Literal["plain", "bold", "italic", "code", "literal", "markdown"] = "plain"


Content = Iterable[Piece | str]


class Post(Record):
    """Something for a chat to show, and how far sending it has got.

    It is deleted once the chat shows all that it ever will.
    """

    kind = "post"
    wakes = (Topic.POSTS,)

    place: Place
    body: list[Piece] = []
    footer: list[Piece] = []
    """Text that goes with the buttons, at the end of the last message."""
    buttons: list[Button] = []
    file: str | None = None
    receipt: str | None = None
    """The provider's id of an incoming message or tap, if this post only acknowledges that."""
    reaction: Reaction = "eyes"
    is_open: bool = False
    """Whether the post may yet be revised."""
    is_progress: bool = False
    """Whether it shows a task's progress. It is then one message, for which no other waits."""

    task: int | None = None
    approval: str | None = None
    desk_session: str | None = None
    """The id of the desk session that a reply to this post takes over."""
    notice: str | None = None
    """The key of the notice that counts as read once this post is delivered."""
    pairing_code: str | None = None
    if_lost: Prose = ""
    """What the chat is told if this post fails, or may have failed."""
    must_arrive: bool = False
    """Whether it is repeated for as long as a result is, while its delivery is in doubt."""
    announces_lockdown: bool = False
    """Whether it announces a lockdown. Such a post is sent only during one, and no other is."""

    state: Literal["queued", "sending", "sent", "failed", "unknown"] = "queued"
    parts_sent: int = 0
    is_on_last_part: bool = False
    has_menu: bool = False
    """Whether its buttons were sent as a numbered menu."""
    has_been_shown: bool = False
    """Whether all of the post reached the chat, or may have."""
    account: str | None = None
    message: str | None = None
    revision: int = 0
    revision_shown: int = 0
    edits: int = 0
    retries: int = 0
    doubts: int = 0
    """How many times its next message has been sent without learning whether it arrived."""
    not_before: float = 0
    problem: Prose = ""

    @property
    def made_at(self) -> float:
        """When it was queued, which its key begins with."""
        return int(self.key.partition("-")[0]) / 1e9

    @property
    def is_offered(self) -> bool:
        """Whether the chat may have the whole post by now, and so may answer it.

        This includes a last part that is still being sent, since an answer can arrive before the
        provider's reply does.
        """
        return self.has_been_shown or (self.state == "sending" and self.is_on_last_part)

    @property
    def is_set_aside(self) -> bool:
        """Whether it has been in doubt for so long that later posts no longer wait for it."""
        return self.state == "queued" and self.doubts > 0 and self.retries > _RETRIES_IN_TURN

    def listings(self) -> dict[str, float]:
        if self.state in ("failed", "unknown"):
            return {f"lost:{self.place.bot}": 0}
        has_work = self.state != "sent" or self.revision != self.revision_shown
        return {self.place.bot: 0} if has_work else {}


class Link(Record):
    """Ties a sent chat message to its task, approval and buttons, for interpreting replies."""

    kind = "link"

    task: int | None
    approval: str | None = None
    desk_session: str | None = None
    choices: list[str] = []
    """The words that each of the message's buttons sends when it is tapped."""
    has_file: bool = False
    made_at: float = 0


def link_key(account: str, place: Place, message: str) -> str:
    """Returns the key of the `Link` for one message, in one chat, under one bot account."""
    return f"{account}/{place.chat}/{message}"


def post(tx: Transaction, place: Place, *body: Piece | str, **fields: Any) -> Post:
    """Queues a redacted post for a chat, and returns it. `fields` are further fields of `Post`."""
    # Posts go out in the order of their keys, and one commit's share a single `tx.now`.
    key = f"{time.time_ns()}-{secrets.token_hex(2)}"
    fields["footer"] = _pieces(tx, fields.get("footer", ()))
    made = Post(key=key, place=place, body=_pieces(tx, body), **fields)
    tx.add(made)
    return made


def may_go_out(tx: Transaction, post: Post) -> bool:
    """Returns whether a courier may send or edit this post now.

    Its chat must still be allowed. A lockdown lets out only edits, and its own announcement.
    """
    is_timely = post.state == "sent" or post.announces_lockdown == is_locked_down(tx)
    return is_timely and may_reach(tx, post.place, pairing_code=post.pairing_code)


def revise(tx: Transaction, key: str, *body: Piece | str) -> None:
    """Replaces a post's body, so that the courier edits the chat's message.

    It is only for a post that fits in one short message.
    """
    found = tx.get(Post, key)
    if found and found.body != (pieces := _pieces(tx, body)):
        found.body, found.revision = pieces, found.revision + 1
        tx.put(found)


def hasten(tx: Transaction, key: str) -> None:
    """Lets a post that is being held back go at once, unless it is waiting to be tried again."""
    found = tx.get(Post, key)
    if found and found.state == "queued" and found.not_before and not found.retries:
        found.not_before = 0
        tx.put(found)


def close(tx: Transaction, key: str, *footer: Piece | str) -> None:
    """Gives an open post its final footer, and removes its buttons.

    If none of the post has been sent yet, it is deleted instead.
    """
    found = tx.get(Post, key)
    if found is None or not found.is_open:
        return
    if found.state == "queued" and not found.parts_sent:
        tx.delete(Post, key)
        return
    found.footer, found.buttons, found.is_open = _pieces(tx, footer), [], False
    found.revision += 1
    if not found.retries:
        found.not_before = 0
    tx.put(found)


def _pieces(tx: Transaction, content: Content) -> list[Piece]:
    """Turns strings and pieces into redacted pieces."""
    pieces = [Piece(text=each) if isinstance(each, str) else each for each in content]
    return [Piece(text=tx.redact(each.text), style=each.style) for each in pieces]

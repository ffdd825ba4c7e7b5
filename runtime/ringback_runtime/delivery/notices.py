"""Stores notices, which are things that the owner must be told, until they have been told."""

from collections.abc import Iterator
from typing import Any, Literal

from ringback_runtime.access.origin import Place
from ringback_runtime.calls.call import Call
from ringback_runtime.channels.chat import Button
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction

About = Literal["alert", "unmet", "reminder", "result", "approval", "message", "skipped"]
Priority = Literal["low", "normal", "urgent"]
Rung = Literal["home", "chats", "text"]

PUSHED = "push:"
"""How the key of a push begins."""


class Notice(Record):
    """Something that the owner has yet to be told, and how far its delivery has got."""

    kind = "notice"
    wakes = (Topic.CALLS,)

    about: About
    subject: str
    text: Prose
    buttons: list[Button] = []
    """What a chat offers with the news of a delay."""
    task: int | None = None
    asked_on: str | None = None
    """The call on which the owner asked for this notice."""
    note: Prose = ""
    """The owner's own words. Unlike `text`, they are told only on an authorised call."""
    due_at: float
    ring_at: float | None = None
    """When to ring the owner next. None means that the notice waits for the owner to ring."""
    rings: int = 0
    number: str | None = None
    heard: bool = False
    """Whether it was heard by a caller who proved too little to cancel the call-back."""
    is_in_chat: bool = False
    hidden_from: str | None = None
    """The call that caused the notice, on which it is not announced."""
    is_urgent: bool = False
    """Whether it is rung even in quiet hours, as a call that was asked for or is about security."""
    priority: Priority | None = None
    """The priority of a script's message. Other notices have none."""
    home: Place | None = None
    """The chat that the notice's subject came from, which is tried first."""
    rungs: dict[Rung, float] = {}
    """The channels that have yet to be tried, in order, each with its time."""
    awaited: list[str] = []
    """Where the latest rung may have reached the owner: posts, a push, a call or their screen."""

    @property
    def may_be_known(self) -> bool:
        """Whether the owner has its words, or they are on their way. A push holds none."""
        return self.is_in_chat or any(not each.startswith(PUSHED) for each in self.awaited)

    def listings(self) -> dict[str, float]:
        return {self.about: self.due_at} | ({"ringing": self.ring_at} if self.ring_at else {})


def notice_key(about: About, subject: str) -> str:
    return f"{about}:{subject}"


def new_notice(tx: Transaction, about: About, subject: str, text: str, **fields: Any) -> Notice:
    """Builds a notice, which is due now unless `fields` says otherwise. It does not save it."""
    fields.setdefault("due_at", tx.now)
    return Notice(key=notice_key(about, subject), about=about, subject=subject, text=text, **fields)


def ring_at(tx: Transaction, notice: Notice, at: float | None) -> None:
    """Saves a notice to be rung at the time `at`, with a fresh count of attempts.

    If `at` is None, the owner is not rung.
    """
    notice.ring_at, notice.rings = at, 0
    tx.put(notice)
    if at is not None:
        set_timer(tx, Due.RING, "", tx.now)


def owed_to(tx: Transaction, call: Call, about: About) -> Iterator[Notice]:
    """Yields the notices of one kind that may be told on this call, oldest first."""
    if call.authorised or (about == "result" and call.caller.may_hear_briefing):
        for notice in tx.scan(Notice, about):
            if notice.due_at > tx.now and about in ("unmet", "reminder", "approval"):
                return
            is_news = not notice.heard or _proves_delivery(call, notice)
            if is_news and notice.hidden_from != call.key:
                yield notice


def mark_heard(tx: Transaction, call: Call, key: str) -> None:
    """Records that a notice was heard on a call, which usually deletes it.

    If the caller proved too little, a notice with a call-back or a private note is kept.
    """
    notice = tx.get(Notice, key)
    if notice is None:
        return
    if _proves_delivery(call, notice) or not (notice.ring_at or notice.note):
        tx.delete(Notice, key)
    else:
        notice.heard = True
        tx.put(notice)


def mark_read(tx: Transaction, key: str) -> None:
    """Records that a notice has reached a chat, which stops its escalation.

    The notice is deleted unless a call is still owed, as for a result that the owner asked to be
    rung with.
    """
    notice = tx.get(Notice, key)
    if notice and (notice.about == "alert" or notice.priority == "normal" or not notice.ring_at):
        tx.delete(Notice, key)
    elif notice:
        notice.is_in_chat, notice.rungs, notice.awaited = True, {}, []
        tx.put(notice)


def mark_answered(tx: Transaction, key: str) -> None:
    """Deletes a notice that had reached a chat, since the owner's reply shows that they read it."""
    notice = tx.get(Notice, key)
    if notice and notice.is_in_chat:
        tx.delete(Notice, key)


def _proves_delivery(call: Call, notice: Notice) -> bool:
    """Returns whether hearing a notice on this call proves that the owner has had it."""
    # An alert is about the PIN, so the PIN is no proof that it reached the owner.
    return call.authorised and (notice.about != "alert" or call.direction == "placed")

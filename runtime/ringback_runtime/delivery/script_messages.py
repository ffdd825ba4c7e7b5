"""Delivers notices that belong to no task: a script's message, or a schedule's skipped run.

Any program may have written a script's message. So it is always set apart and said to be a
script's, has no button or code, and is bounded in size, rate and number.
"""

import hashlib
import math
from datetime import datetime
from functools import partial
from typing import get_args

from pydantic import BaseModel

from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.origin import Place
from ringback_runtime.delivery import ladder
from ringback_runtime.delivery.notices import Notice, Priority, new_notice
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import SMS
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.records import Record
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import sentence

PRIORITIES: tuple[Priority, ...] = get_args(Priority)

_LARGEST_QUOTATION = 1000  # Bytes. One message on every channel, so never parted from its heading.
_MOST_WAITING = 30
_HOUR = 3600
_LATE_SECONDS = 600
_KEY = "all"


class AcceptedMessage(BaseModel):
    """One script's message that was accepted: a hash that identifies it, its priority and time."""

    subject: str
    priority: Priority
    at: float


class Intake(Record):
    """The scripts' messages accepted in the last hour, to spot repeats and limit the rate."""

    kind = "intake"

    key: str = _KEY
    taken: list[AcceptedMessage] = []


def take_message(tx: Transaction, text: str, priority: Priority, key: str = "") -> bool:
    """Accepts a script's message for the owner, or returns False if it repeats a recent one.

    `key`, if given, identifies repeats in place of the text. Delivery is left to the courier,
    because a script may lack the settings that it needs.
    """
    require_open(tx)
    text = _fit_to_show(tx, text)
    subject = hashlib.sha256(visible(tx.redact(key.strip()) or text).encode()).hexdigest()[:16]
    intake = tx.get(Intake, _KEY) or Intake()
    intake.taken = [each for each in intake.taken if each.at > tx.now - _HOUR]
    as_pressing = PRIORITIES[PRIORITIES.index(priority) :]
    if any(each.subject == subject and each.priority in as_pressing for each in intake.taken):
        return False
    name = f"{subject}.{priority}"  # So that it replaces none that is more pressing.
    _require_room(tx, intake, name, priority)
    intake.taken.append(AcceptedMessage(subject=subject, priority=priority, at=tx.now))
    tx.put(intake)
    is_urgent = priority == "urgent"
    notice = new_notice(tx, "message", name, text, priority=priority, is_urgent=is_urgent)
    tx.put(notice)
    set_timer(tx, Due.MESSAGE, notice.key, tx.now)
    return True


def send_message(tx: Transaction, key: str) -> None:
    """Starts delivering an accepted script's message. Its priority decides on texts and calls."""
    if (notice := tx.get(Notice, key)) and notice.priority:
        delays = {"normal": tx.settings.call_delay_seconds, "urgent": 0}
        has_phone = tx.settings.can_ring or tx.settings.awaits_tunnel
        call_after = delays.get(notice.priority) if has_phone else None
        texts = notice.priority != "low"
        ladder.start(tx, notice, partial(show, tx, notice), call_after=call_after, texts=texts)


def tell_of_skip(
    tx: Transaction, schedule: str, words: str, *, home: Place | None, rings: bool
) -> None:
    """Starts telling the owner that a schedule did not run, in the given words."""
    notice = new_notice(tx, "skipped", schedule, words, home=home)
    ladder.start(tx, notice, partial(show, tx, notice), call_after=0 if rings else None)


def show(tx: Transaction, notice: Notice, place: Place) -> str:
    """Posts a script's message or a skipped run's notice to a chat, and returns the post's key."""
    body = [Piece(text=notice.text)]
    if notice.about == "message":
        heading = Piece(text=_heading(tx, notice), style="bold")
        body = [heading, Piece(text="\n"), Piece(text=_quoted(notice.text), style="literal")]
    # A carrier can refuse a text long after it was sent, so sending one settles nothing.
    settled = None if place.bot == SMS else notice.key
    return post(tx, place, *body, buttons=notice.buttons, notice=settled, must_arrive=True).key


def message_in_words(tx: Transaction, notice: Notice) -> str:
    """Returns a script's message for speaking, between sentences that mark it as a script's."""
    return f"{_heading(tx, notice)} {sentence(notice.text)} That ends the script's words."


def _fit_to_show(tx: Transaction, text: str) -> str:
    """Returns a script's message redacted and escaped, or raises if it is empty or too long."""
    if len(text) <= 10 * _LARGEST_QUOTATION:
        text = visible(tx.redact("\n".join(text.strip().splitlines())))
    if not text:
        raise RingbackError("the message is empty")
    if len(_quoted(text).encode(errors="replace")) > _LARGEST_QUOTATION:
        raise RingbackError(f"a message holds about {_LARGEST_QUOTATION:,} bytes; shorten it")
    return text


def _require_room(tx: Transaction, intake: Intake, subject: str, priority: Priority) -> None:
    """Raises if the hour's messages are used up, or too many of this priority are undelivered."""
    if len(intake.taken) >= (limit := tx.settings.notify_per_hour):
        minutes = math.ceil((intake.taken[-limit].at + _HOUR - tx.now) / 60)
        raise RingbackError(
            f"this hour's {limit} messages are used up; wait {minutes} min or raise notify_per_hour"
        )
    waiting = (each for each in tx.scan(Notice, "message") if not each.is_in_chat)
    if sum(e.priority == priority and e.subject != subject for e in waiting) >= _MOST_WAITING:
        raise RingbackError(
            f"{_MOST_WAITING} {priority} messages have yet to reach the owner;"
            " pair a chat or ring in, and see: ringback doctor"
        )


def _heading(tx: Transaction, notice: Notice) -> str:
    """Returns the warning that goes before a script's message, with its time if it is late."""
    sent = datetime.fromtimestamp(notice.due_at, zone_of(tx.settings.time_zone))
    when = f" on {sent:%A} at {sent:%H:%M}" if notice.due_at < tx.now - _LATE_SECONDS else ""
    return f"A script sent this{when}. The words are not Ringback's, and need no answer:"


def _quoted(text: str) -> str:
    """Puts "> " before each line of the text.

    A text message has no other way to show where a quotation ends.
    """
    return "\n".join(f"> {line}" for line in text.split("\n"))

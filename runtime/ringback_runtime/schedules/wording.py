"""Describes a schedule to the owner."""

from datetime import datetime

from ringback_runtime.access.senders import direct_chats, text_message_place
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.schedules.dates import date_in_words
from ringback_runtime.schedules.times import time_in_words
from ringback_runtime.schedules.timetable import Schedule
from ringback_runtime.schedules.when import city_of
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.wording import sentence, shortened

_LONGEST_WORK = 300


def schedule_in_words(tx: Transaction, schedule: Schedule) -> str:
    """Describes a schedule: its work, how results are told, its next run and any skipped one."""
    order, due = schedule.order, schedule.next_run(tx)
    at = max(due or 0, tx.now)
    runs = "It runs" if order.recurrence.is_once else "It next runs"
    where = f"{order.project}, with {order.agent}" if order.agent else order.project
    work = sentence(shortened(speakable(order.description), _LONGEST_WORK))
    when = "once" if order.recurrence.is_once else order.recurrence.words  # Its time comes last.
    said = [
        f"Schedule {schedule.id}, {when}, in {where}: {work}",
        _delivery_in_words(tx, schedule, at),
        f"{runs} on {_moment(tx, at)}." if due else "It has no run left.",
    ]
    if schedule.skipped_because:
        said.append(f"It last did not run, because {schedule.skipped_because}.")
    return " ".join(said)


def _delivery_in_words(tx: Transaction, schedule: Schedule, at: float) -> str:
    """Says how the owner will get the result of a run at `at`: in chat, by text or by a call."""
    order, has_chat = schedule.order, bool(direct_chats(tx))
    offered = {
        "in chat": has_chat,
        "by text": text_message_place(tx) and (order.texts or not has_chat),
        "with a call": tx.settings.can_ring and order.rings,
    }
    if not (ways := [way for way, is_used in offered.items() if is_used]):
        return f"I'll keep its {'' if order.recurrence.is_once else 'latest '}result for you."
    is_quiet = after_quiet_hours(tx.settings, at) > at
    when = ", after your quiet hours" if is_quiet else ""
    which = "the" if order.recurrence.is_once else "each"
    return f"I'll tell you {which} result {' and '.join(ways)}{when}."


def _moment(tx: Transaction, at: float) -> str:
    """Formats a time in the owner's zone, as in "Monday 4 May at 8 am, London time"."""
    zone = zone_of(tx.settings.time_zone)
    local, today = datetime.fromtimestamp(at, zone), datetime.fromtimestamp(tx.now, zone).date()
    day = date_in_words(local.date(), today)
    return f"{day} at {time_in_words(local.time())}, {city_of(zone)} time"

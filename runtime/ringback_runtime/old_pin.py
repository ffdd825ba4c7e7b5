"""Ends what was earned with a PIN, once that PIN has been replaced or removed.

The store knows the PIN only by two stamps, and neither is of any use without a key that is kept
elsewhere. One is the host's own, which outlasts a new Twilio token. The other is keyed by that
token, and outlasts a move to another host. The PIN is the same while either one is.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from ringback_runtime.access.digests import keyed_digest
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import calls_in_progress
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.script_messages import tell_of_skip
from ringback_runtime.schedules import timetable
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import DamagedRecord, Transaction
from ringback_runtime.tasks import grants
from ringback_runtime.tasks.task import State, Task, held_tasks
from ringback_runtime.text.wording import shortened

_BY = "Ringback, as the PIN changed"
_LONGEST_WORK = 100


class KnownPin(Record):
    """The stamps of the PIN that was last in use. There are none if no PIN worked."""

    kind = "known_pin"
    wakes = (Topic.CALLS,)

    key: str = "current"
    stamps: list[str] = []
    ended: list[Prose] = []
    """What has been ended so far for a change of PIN, which the owner has yet to be told."""


def end_what_it_earned(context: Context) -> str:
    """Ends the old PIN's calls, grants, call-backs and schedules, if the PIN has changed.

    It returns what the owner is told, if anything. Call it before a PIN is accepted or a schedule
    runs, so that all it finds was earned with the old PIN. It does nothing on a worker.
    """
    if (own := context.vault.stamp(context.pin)) is None:
        return ""
    stamps = [own] if own else []
    if context.pin.digits and context.settings.twilio_auth_token:
        stamps.append(keyed_digest(context.settings, "pin", context.pin.digits))
    while (told := context.transact(partial(_end_one, stamps=stamps))) is None:
        pass
    return told


def _end_one(tx: Transaction, stamps: list[str]) -> str | None:
    """Ends one thing and returns None, since no one commit could hold them all.

    With only schedules left, it ends those, saves the stamps, and returns what the owner is told.
    """
    try:
        known = tx.get(KnownPin, KnownPin().key) or KnownPin()
    except DamagedRecord:
        known = KnownPin(stamps=["unknown"])
    if known.stamps == stamps:
        return ""
    words = ""
    if known.stamps and set(known.stamps).isdisjoint(stamps):
        if ended := next(chain(_end_calls(tx), _end_grants(tx), _end_callbacks(tx)), None):
            known.ended = list(dict.fromkeys([*known.ended, ended]))
            tx.put(known)
            return None
        if everything := [*known.ended, *_end_schedules(tx)]:
            listed = "; ".join(everything)
            words = f"The PIN has changed, so I ended what the old one may have allowed: {listed}."
            tell_of_skip(tx, f"pin-{tx.now}", words, home=None, rings=False)
    tx.put(KnownPin(stamps=stamps))
    return words


def _end_calls(tx: Transaction) -> Iterator[str]:
    """Stops each call that gave the PIN, which hangs up at its next event, and names it."""
    for key in calls_in_progress(tx):
        call = tx.require(Call, key)
        if call.trust is Trust.PIN and not call.has_old_pin:
            call.has_old_pin, call.thinking_until = True, None
            tx.put(call)
            yield "a call in progress"


def _end_grants(tx: Transaction) -> Iterator[str]:
    """Revokes each grant and names it. A grant does not record whether the PIN gave it."""
    for grant in grants.live_grants(tx):
        grants.revoke(tx, grant, _BY)
        yield f"task {grant.task}'s leave to repeat a command unasked"


def _end_callbacks(tx: Transaction) -> Iterator[str]:
    """Stops each call-back to a number that is not the owner's, and names it.

    The owner is rung in its place, except for a timed call, which is dropped.
    """
    owners = (None, *tx.settings.owner_numbers)
    resumable = (each for each in tx.scan(Task, State.INTERRUPTED) if each.resets_at)
    owed: Iterator[Task | Notice] = chain(
        held_tasks(tx), tx.scan(Task, State.QUEUED), resumable, tx.scan(Notice, "ringing")
    )
    for each in owed:
        if (number := each.number) not in owners:
            each.number = None
            tx.put(each)
            if isinstance(each, Notice) and each.about == "reminder":
                tx.delete(Notice, each.key)
            yield f"calls to {number}"


def _end_schedules(tx: Transaction) -> Iterator[str]:
    """Removes each schedule that was made on a call, and describes it."""
    for each in list(timetable.timetable_of(tx).schedules.values()):
        if each.number or each.is_from_practice:
            order = timetable.remove(tx, each.id, by=_BY).order
            work = shortened(order.description, _LONGEST_WORK)
            yield f"schedule {each.id} ({order.recurrence.words}, in {order.project}: {work})"

"""Sends the queued pushes, and tries again those that a push service did not take.

A push waits a little while the page is in view, and is dropped once its notice is settled. A
browser shows a repeat in place of the first, so one that is in doubt is simply sent again.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ringback_runtime.channels import web_push
from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure
from ringback_runtime.context import Context
from ringback_runtime.delivery import ladder
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.pushes import Push, Subscription, subscriptions_of
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.page.feed import feed_of
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_RETRY_SECONDS = (2, 15, 60, 300, 900, 3600)
_LEASE_SECONDS = 4.5 * REQUEST_SECONDS
_MOST_AT_ONCE = 20
_WATCHER_GETS_SECONDS = 60


def next_push(context: Context) -> float | None:
    """Drops the pushes that are no longer needed, and returns when the next is due, if any."""
    return min(_due_times(context).values(), default=None)


def send_pushes(context: Context) -> float | None:
    """Sends every push that is due, and returns when the next one is."""
    while times := _due_times(context):
        if not (due := [key for key, at in times.items() if at <= context.clock.time()]):
            return min(times.values())
        for key in due:
            _deliver(context, key)
    return None


def _due_times(context: Context) -> dict[str, float]:
    """Returns when each push that is still needed may go, by key, and deletes the others."""
    view, times = context.read(), {}
    for queued in list(view.scan(Push, "queued")):
        if _recipients(view, queued):
            times[queued.key] = _due_at(view, queued)
        else:
            context.transact(partial(_drop_if_needless, key=queued.key))
    return times


def _recipients(tx: Transaction, queued: Push) -> dict[str, Subscription]:
    """Returns the subscriptions that still need a push, by browser."""
    if queued.notice:
        notice = tx.get(Notice, queued.notice)
        if notice is None or notice.is_in_chat:
            return {}
    every = subscriptions_of(tx).browsers
    return {who: every[who] for who in queued.browsers if who in every}


def _due_at(tx: Transaction, queued: Push) -> float:
    """Returns when a push may go, given its retries, anyone watching the page, and quiet hours.

    A page in view may be on an empty desk, so it holds a push only briefly. It may also be a
    thief's, so it holds nothing that is urgent.
    """
    at = max(queued.send_at, tx.now)
    if queued.ignores_quiet_hours:
        return at
    watched_until = min(feed_of(tx).watched_until, queued.made_at + _WATCHER_GETS_SECONDS)
    return after_quiet_hours(tx.settings, max(at, watched_until))


def _drop_if_needless(tx: Transaction, key: str) -> None:
    if (queued := tx.get(Push, key)) and not _recipients(tx, queued):
        tx.delete(Push, key)
        _stop_waiting(tx, queued)


def _deliver(context: Context, key: str) -> None:
    """Makes one attempt at a push for all of its browsers at once, and records how each went."""
    if (taken := context.transact(partial(_take, key=key))) is None:
        return
    queued, recipients = taken
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        outcomes = pool.map(partial(_send, context.settings, queued), recipients.values())
        failures = dict(zip(recipients, outcomes, strict=True))
    context.transact(partial(_note_problems, sent_to=recipients, failures=failures))
    context.transact(partial(_record, as_sent=queued, failures=failures))


def _take(tx: Transaction, key: str) -> tuple[Push, dict[str, Subscription]] | None:
    """Claims a due push by putting it off, so that it is sent again if its sender dies."""
    queued = tx.get(Push, key)
    if queued is None or _due_at(tx, queued) > tx.now:
        return None
    queued.send_at = tx.now + _LEASE_SECONDS
    tx.put(queued)
    return queued, _recipients(tx, queued)


def _send(settings: Settings, queued: Push, to: Subscription) -> ServiceFailure | None:
    """Sends a push to one browser, and returns its failure, if any."""
    message = {"title": queued.title, "screen": queued.screen, "tag": queued.tag}
    recipient = web_push.Recipient.model_validate(to.model_dump())
    try:
        web_push.send(settings, recipient, message, urgency=queued.urgency)
    except ServiceFailure as failure:
        log.warning("a notification was not sent: %s", failure)
        return failure
    except Exception:  # One browser must not hold up the others.
        log.exception("a notification could not be sent")
        return ServiceFailure("Ringback hit an error of its own; see its log", "refused")
    return None


def _note_problems(
    tx: Transaction, sent_to: dict[str, Subscription], failures: dict[str, ServiceFailure | None]
) -> None:
    """Records how the last push to each browser went, and ends a subscription that has gone."""
    kept = subscriptions_of(tx)
    before = dict(kept.browsers)
    for who, failure in failures.items():
        if who not in before or before[who].endpoint != sent_to[who].endpoint:
            continue
        if isinstance(failure, web_push.Gone):
            del kept.browsers[who]
        else:
            kept.browsers[who] = before[who].model_copy(update={"problem": str(failure or "")})
    if kept.browsers != before:
        tx.put(kept)


def _record(tx: Transaction, as_sent: Push, failures: dict[str, ServiceFailure | None]) -> None:
    """Sets a push to be tried again where that may help, or else deletes it."""
    queued = tx.get(Push, as_sent.key)
    if queued is None or queued.tag != as_sent.tag:
        return
    queued.has_arrived |= None in failures.values()
    _stop_waiting(tx, queued)
    passing = {who: each for who, each in failures.items() if each and _may_pass(each)}
    if not (passing and queued.notice and tx.now < queued.made_at + web_push.KEPT_SECONDS):
        tx.delete(Push, queued.key)
        return
    wait = _RETRY_SECONDS[min(queued.retries, len(_RETRY_SECONDS) - 1)]
    queued.send_at = tx.now + max(wait, *(each.retry_after for each in passing.values()))
    queued.browsers, queued.retries = list(passing), queued.retries + 1
    tx.put(queued)


def _may_pass(failure: ServiceFailure) -> bool:
    return failure.outcome in ("not_sent", "unknown")


def _stop_waiting(tx: Transaction, queued: Push) -> None:
    """Lets a push's notice go on to its next channel, if the push has reached nobody."""
    notice = tx.get(Notice, queued.notice) if queued.notice else None
    if notice and not queued.has_arrived:
        ladder.stop_waiting(tx, notice, queued.key)

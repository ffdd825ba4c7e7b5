"""Deletes the records that have served their purpose, and that nothing else deletes.

Once a day it walks those kinds by key, a few commits at a time. That needs no listing, so it also
finds what an earlier release left. None of them is the owner's data, guards against a replay that
could still succeed, or counts towards a limit.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ringback_handlers.probe import Probe
from ringback_runtime.calls.call import Call, Stream
from ringback_runtime.calls.transcript import History
from ringback_runtime.chat.sms import TextFate
from ringback_runtime.context import Context
from ringback_runtime.delivery.outbound_calls import Outgoing
from ringback_runtime.delivery.posts import Link, Post
from ringback_runtime.retention import Sweep, note_link_gone, sweep_of
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import DamagedRecord, Transaction
from ringback_runtime.tasks.handovers import Handover
from ringback_runtime.tasks.idempotency import Receipt
from ringback_runtime.tasks.task import Task

_DAY = 24 * 3600
_OUTCOME_SECONDS = 30 * _DAY
_LINK_SECONDS = 90 * _DAY
_IN_A_COMMIT = 40  # Each may rely on one other record.
_COMMITS_IN_A_ROUND = 5


def _is_old_link(tx: Transaction, link: Link) -> bool:
    """Returns whether a message is old, and any task that it is about has long been left alone."""
    since = tx.now - _LINK_SECONDS
    if link.made_at >= since:
        return False
    task = tx.get(Task, str(link.task)) if link.task else None
    return task is None or (not task.is_unfinished and task.queued_at < since)


def _is_dead_post(tx: Transaction, post: Post) -> bool:
    """Returns whether a post was given up long ago, or is an old one for a bot that has gone."""
    since = tx.now - _OUTCOME_SECONDS
    if post.state in ("failed", "unknown"):
        return post.not_before < since
    return post.place.bot not in tx.settings.chats and post.made_at < since


def _is_old_outgoing(tx: Transaction, outgoing: Outgoing) -> bool:
    """Returns whether a call was placed, or given up, long ago."""
    is_over = outgoing.state not in ("queued", "sending")
    return is_over and outgoing.send_at < tx.now - _OUTCOME_SECONDS


def _is_long_over(tx: Transaction, key: str) -> bool:
    """Returns whether a call has ended, and began over a day ago."""
    call = tx.get(Call, key)
    return call is None or (call.state == "ended" and call.started_at < tx.now - _DAY)


IS_SPENT: dict[type[Record], Callable[[Transaction, Any], bool]] = {
    Link: _is_old_link,
    Handover: lambda tx, handover: handover.at < tx.now - _LINK_SECONDS,
    Post: _is_dead_post,
    Outgoing: _is_old_outgoing,
    TextFate: lambda tx, fate: fate.at < tx.now - _OUTCOME_SECONDS,
    Receipt: lambda tx, receipt: receipt.expires_at <= tx.now,
    # These three are left only by a process that was killed.
    History: lambda tx, history: _is_long_over(tx, history.key),
    Stream: lambda tx, stream: _is_long_over(tx, stream.call),
    Probe: lambda tx, probe: probe.at < tx.now - _DAY,
}


def prune(context: Context) -> None:
    """Takes the day's sweep a few steps further, if it is not yet done."""
    for _ in range(_COMMITS_IN_A_ROUND):
        if not context.transact(_step):
            return


def _step(tx: Transaction) -> bool:
    """Deletes the spent ones among the next few records, and returns whether more may remain."""
    sweep = sweep_of(tx)
    if abs(tx.now - sweep.done_at) < _DAY:  # The clock may have been set back.
        return False
    batch = list(islice(_unswept(tx, sweep), _IN_A_COMMIT))
    for record_type, key in batch:
        with suppress(DamagedRecord):
            if (record := tx.get(record_type, key)) and IS_SPENT[record_type](tx, record):
                tx.delete(record_type, key)
                if record_type is Link:
                    note_link_gone(sweep, key)
    if has_more := len(batch) == _IN_A_COMMIT:
        sweep.last_kind, sweep.last_key = batch[-1][0].kind, batch[-1][1]
    else:
        sweep.last_kind, sweep.last_key, sweep.done_at = "", None, tx.now
    tx.put(sweep)
    return has_more


def _unswept(tx: Transaction, sweep: Sweep) -> Iterator[tuple[type[Record], str]]:
    """Yields the type and key of at least a commit's worth of records, from where the sweep is."""
    for record_type in sorted(IS_SPENT, key=lambda each: each.kind):
        if record_type.kind >= sweep.last_kind:
            after = sweep.last_key if record_type.kind == sweep.last_kind else None
            for key in tx.keys(record_type, limit=_IN_A_COMMIT, after=after):
                yield record_type, key

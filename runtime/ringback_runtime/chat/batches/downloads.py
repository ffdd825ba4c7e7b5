"""Downloads the files attached to batches.

This runs in the background, so that it cannot miss a provider's deadline for an acknowledgement.
"""

import logging
from collections.abc import Container
from functools import partial

from ringback_runtime.access.origin import PAGE, Place
from ringback_runtime.channels.chat import Attachment, Replied, ThreadReader
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.chat.batches.batch import Batch, give_up_on
from ringback_runtime.chat.batches.files import add_head
from ringback_runtime.context import Context
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.files import file_key
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_RETRY_SECONDS = (1, 5, 15)

_Outcome = str | Replied | ServiceFailure
"""A stored file's key, the message that heads a thread, or why there is neither."""


def fetch_due(context: Context, bots: Container[str] | None = None) -> float | None:
    """Downloads each attachment that is due, and returns when the next is due.

    `bots` limits it to those bots' attachments.
    """

    def is_ours(batch: Batch) -> bool:
        return handles_bot(bots, batch.origin.place.bot, context.settings)

    while batch := next(filter(is_ours, context.read().scan(Batch, "fetching")), None):
        if batch.fetch_at > context.clock.time():
            return batch.fetch_at
        attachment = batch.unfetched[0]
        outcome = _fetch(context, batch.origin.place, attachment)
        context.transact(partial(_record, key=batch.key, attachment=attachment, outcome=outcome))
    return None


def handles_bot(bots: Container[str] | None, name: str, settings: Settings) -> bool:
    """Returns whether a loop that serves `bots` (None for all) should do the named bot's work.

    Any loop may take the work that a removed bot left behind.
    """
    return bots is None or name in bots or name not in settings.bots


def seconds_until_retry(failure: ServiceFailure, earlier_failures: int) -> float | None:
    """Returns how long to wait before retrying a download, or None to give up."""
    if failure.outcome == "refused" or earlier_failures >= len(_RETRY_SECONDS):
        return None
    return max(_RETRY_SECONDS[earlier_failures], failure.retry_after)


def _fetch(context: Context, place: Place, attachment: Attachment) -> _Outcome:
    """Downloads an attachment into the file store, or looks up the head of a thread."""
    try:
        if isinstance(content := _download(context, place, attachment), Replied):
            return content
        context.files.put(key := file_key(attachment.name), content)
    except ServiceFailure as failure:
        return failure
    except Unavailable:
        raise
    except Exception:
        log.exception("%s: a file could not be fetched", place.bot)
        return ServiceFailure("I hit an error of my own, which is in my log", "refused")
    return key


def _download(context: Context, place: Place, attachment: Attachment) -> bytes | Replied:
    """Returns what an attachment stands for. The page's files are in the file store already."""
    if place == PAGE:
        if (content := context.files.get(attachment.source)) is None:
            raise ServiceFailure("it is no longer kept", "refused")
        return content
    client = client_for(context.settings, place.bot)
    if attachment.is_head and isinstance(client, ThreadReader):
        return client.read_head(place)
    return client.download(attachment)


def _record(tx: Transaction, key: str, attachment: Attachment, outcome: _Outcome) -> None:
    """Updates the batch after a download: adds the file, schedules a retry, or gives up on it."""
    batch = tx.get(Batch, key)
    if batch is None or attachment not in batch.unfetched:
        return
    tx.put(batch)
    if isinstance(outcome, str):
        batch.origin.files.append(outcome)
    elif isinstance(outcome, Replied):
        batch.unfetched.remove(attachment)  # First, so that it takes no file's room.
        add_head(tx, batch, outcome)
        return
    elif wait := seconds_until_retry(outcome, batch.fetch_failures):
        batch.fetch_at = tx.now + wait
        batch.fetch_failures += 1
        return
    else:
        give_up_on(tx, batch, attachment, outcome)
    batch.unfetched.remove(attachment)

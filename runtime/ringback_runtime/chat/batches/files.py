"""Queues the files of a batch for download: the sender's own, and those that they reply to."""

from collections.abc import Iterable

from ringback_runtime.access.origin import PAGE
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.channels.http import ServiceFailure, too_large
from ringback_runtime.chat.batches.batch import Batch, give_up_on
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.page.uploads import is_upload, take_file
from ringback_runtime.store.files import LARGEST_FILE
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, Task
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.styles import with_secrets_bare
from ringback_runtime.text.wording import shortened

MOST_FILES = 10

_SLOW_FETCH_SECONDS = 60


def attach(tx: Transaction, batch: Batch, attachment: Attachment) -> None:
    """Queues an attachment for download, or leaves it out if it is too large.

    A file that was uploaded from the page is in the file store already.
    """
    if (attachment.size or 0) > LARGEST_FILE:
        give_up_on(tx, batch, attachment, too_large())
    elif batch.origin.place == PAGE and is_upload(attachment):
        try:
            batch.origin.files.append(take_file(tx, attachment))
        except ServiceFailure as failure:
            give_up_on(tx, batch, attachment, failure)
    else:
        if not batch.unfetched:
            set_timer(tx, Due.SLOW_FETCH, batch.key, tx.now + _SLOW_FETCH_SECONDS)
        batch.unfetched.append(attachment)


def attach_replied_files(dialogue: Dialogue, batch: Batch, incoming: Incoming) -> None:
    """Queues the files of the message that this one replies to, once for each batch."""
    files, message = incoming.replied_files, incoming.reply_to or ""
    if not files or message in batch.replied_to:
        return
    if files[0].is_head and incoming.text and _knows_head(dialogue, batch):
        return
    batch.replied_to.append(message)
    _attach_what_fits(dialogue.tx, batch, files)


def add_head(tx: Transaction, batch: Batch, head: Replied) -> None:
    """Adds the words of the message that heads the batch's thread, and queues its files."""
    for quotation in head.enclosures:
        text = tx.redact(with_secrets_bare(encodable(quotation.text), tx.redact))
        quotation.text = shortened(text, LONGEST_INSTRUCTION // 2)
        batch.origin.enclosures.append(quotation)
    _attach_what_fits(tx, batch, (each.storable for each in head.files))


def _knows_head(dialogue: Dialogue, batch: Batch) -> bool:
    """Returns whether the batch's task would learn nothing from the head of this thread.

    Every message in a thread replies to its head, and looking that up delays the work.
    """
    if (task := dialogue.tx.get(Task, str(batch.task)) if batch.task else None) is None:
        return False
    link = dialogue.link(dialogue.place.thread)
    is_its_own_text = (
        link is not None and link.task == task.id and not (task.files or link.has_file)
    )
    return is_its_own_text or any(origin.place == dialogue.place for origin in task.origins)


def _attach_what_fits(tx: Transaction, batch: Batch, files: Iterable[Attachment]) -> None:
    """Queues as many files as there is room for. The sender did not choose how many there are."""
    for each in files:
        if len(batch.origin.files) + len(batch.unfetched) < MOST_FILES:
            attach(tx, batch, each)
        else:
            why = ServiceFailure(f"I take {MOST_FILES} files at once", "refused")
            give_up_on(tx, batch, each, why)

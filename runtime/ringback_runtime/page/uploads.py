"""Holds the files and voice notes that a browser sends, until a message takes them.

A file arrives in slices, since a request holds at most 1 MB. Its record names every key that it may
use before any is written, so whatever is abandoned can be found and deleted.
"""

from collections.abc import Iterable
from functools import partial
from itertools import islice, takewhile

from ringback_runtime.channels.chat import Attachment
from ringback_runtime.channels.http import ServiceFailure, too_large
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.files import LARGEST_FILE, file_key, file_name
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

SLICE_BYTES = 720_000  # In base64, that leaves a request room for the rest.
KEPT_SECONDS = 3600

_MOST_HELD = 40
_SOURCE = "upload:"


class Upload(Record):
    """A file that a browser is sending, or has sent and not yet put in a message."""

    kind = "upload"

    file: str
    """The key that the whole file has in the file store."""
    size: int
    is_note: bool = False
    is_whole: bool = False
    until: float

    @property
    def slices(self) -> list[str]:
        """The keys of the slices that wait in the file store for the last one."""
        return [f"0-{self.key}.{index}" for index in range((self.size - 1) // SLICE_BYTES)]

    def listings(self) -> dict[str, float]:
        return {"all": self.until}


def begin(tx: Transaction, key: str, name: str, size: int, *, is_note: bool) -> None:
    """Records an upload that has not begun already. It raises if it is too large, or too many."""
    if tx.get(Upload, key):
        return
    file = file_key(tx.redact(name))
    if size > LARGEST_FILE:
        raise RingbackError(f"I cannot take {file_name(file)}, because {too_large()}")
    held = takewhile(lambda each: each.until > tx.now, tx.scan(Upload, "all", descending=True))
    if len(list(islice(held, _MOST_HELD))) == _MOST_HELD:
        raise RingbackError(f"{_MOST_HELD} files wait to be sent already; try again in an hour")
    tx.put(Upload(key=key, file=file, size=size, is_note=is_note, until=tx.now + KEPT_SECONDS))


def add_slice(context: Context, key: str, index: int, content: bytes) -> None:
    """Stores one slice of an upload, and with the last, the whole file. A repeat does no harm."""
    upload = _held(context.read(), key)
    if upload is None:
        raise RingbackError("that file is no longer kept; attach it again")
    if not content or len(content) != min(SLICE_BYTES, upload.size - index * SLICE_BYTES):
        raise RingbackError("part of that file is missing; attach it again")
    if upload.is_whole:
        return
    if index == len(upload.slices):
        _join(context, upload, content)
        return
    context.files.put(upload.slices[index], content)
    if _held(context.read(), key) is None:  # It was removed meanwhile.
        context.files.delete(upload.slices[index])


def _join(context: Context, upload: Upload, last: bytes) -> None:
    """Stores the whole of a file whose last slice has come, and deletes the other slices."""
    content = b"".join([*(context.files.get(each) or b"" for each in upload.slices), last])
    if len(content) != upload.size:
        raise RingbackError("part of that file is missing; attach it again")
    context.files.put(upload.file, content)

    def finish(tx: Transaction) -> bool:
        if held := _held(tx, upload.key):
            tx.put(held.model_copy(update={"is_whole": True}))
        return held is not None

    is_wanted = context.transact(finish)
    for key in upload.slices if is_wanted else [*upload.slices, upload.file]:
        context.files.delete(key)


def attachments_for(tx: Transaction, keys: Iterable[str]) -> list[Attachment]:
    """Returns these uploads as a message's attachments. It raises unless all are whole."""
    attachments = []
    for key in dict.fromkeys(keys):
        if (upload := _held(tx, key)) is None or not upload.is_whole:
            raise RingbackError("one of those files is no longer kept; attach it again")
        attachments.append(
            Attachment(
                name=file_name(upload.file),
                size=upload.size,
                source=_SOURCE + key,
                voice="own" if upload.is_note else None,
            )
        )
    return attachments


def is_upload(attachment: Attachment) -> bool:
    """Returns whether one of the page's attachments is an upload, and not a line's file."""
    return attachment.source.startswith(_SOURCE)


def take_file(tx: Transaction, attachment: Attachment) -> str:
    """Ends an upload and returns its file's key, which is now the message's to keep or delete."""
    upload = _upload_for(tx, attachment)
    tx.delete(Upload, upload.key)
    return upload.file


def read_note(context: Context, attachment: Attachment) -> bytes:
    """Returns the audio of a voice note that was uploaded, or raises `ServiceFailure`."""
    if (audio := context.files.get(_upload_for(context.read(), attachment).file)) is None:
        raise _gone()
    return audio


def discard(tx: Transaction, key: str) -> None:
    """Makes an upload unusable, and due for `forget_uploads` to delete."""
    if upload := tx.get(Upload, key):
        tx.put(upload.model_copy(update={"until": 0}))


def discard_notes(tx: Transaction, attachments: Iterable[Attachment]) -> None:
    """Discards those of the attachments that are uploaded voice notes."""
    for each in attachments:
        if each.voice and is_upload(each):
            discard(tx, each.source.removeprefix(_SOURCE))


def forget_uploads(context: Context) -> None:
    """Deletes each upload that was discarded or has waited an hour, with its file and slices."""
    view = context.read()
    for old in list(takewhile(lambda each: each.until <= view.now, view.scan(Upload, "all"))):
        if context.transact(partial(_give_up, key=old.key)):
            for key in (*old.slices, old.file):
                context.files.delete(key)
            context.transact(partial(Transaction.delete, record_type=Upload, key=old.key))


def _give_up(tx: Transaction, key: str) -> bool:
    """Discards an upload, and returns False if a message has just taken its file."""
    upload = tx.get(Upload, key)
    if upload and upload.until:
        discard(tx, key)
    return upload is not None


def _held(tx: Transaction, key: str) -> Upload | None:
    upload = tx.get(Upload, key)
    return upload if upload and upload.until > tx.now else None


def _upload_for(tx: Transaction, attachment: Attachment) -> Upload:
    if (upload := _held(tx, attachment.source.removeprefix(_SOURCE))) is None:
        raise _gone()
    return upload


def _gone() -> ServiceFailure:
    return ServiceFailure("it is no longer kept", "refused")

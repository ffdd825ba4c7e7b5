"""Takes the files and voice notes that the page's message box sends ahead of their message."""

import base64
from functools import partial

from pydantic import Field

from ringback_handlers.page.request import Id, Operations, PageRequest
from ringback_runtime.actions.action import Arguments
from ringback_runtime.errors import RingbackError
from ringback_runtime.page import uploads
from ringback_runtime.store.transaction import Transaction


class _Upload(Arguments):
    id: Id


# One slice of a file. They are sent in order, from 0.
class _Slice(_Upload):
    name: str = Field(max_length=1000)
    size: int = Field(ge=1)
    is_note: bool = False
    index: int = Field(ge=0)
    base64: str


def upload(page: PageRequest) -> None:
    """Stores one slice of a file. The first is refused if the whole would be too large."""
    given = page.body(_Slice)
    try:
        content = base64.b64decode(given.base64, validate=True)
    except ValueError:
        raise RingbackError("that file arrived damaged; attach it again") from None

    def begin(tx: Transaction) -> None:
        uploads.begin(tx, given.id, given.name, given.size, is_note=given.is_note)
        # Before the commit, or a refused file would count among those that wait to be sent.
        if len(content) != min(given.size, uploads.SLICE_BYTES):
            raise RingbackError("part of that file is missing; attach it again")

    if given.index == 0:
        page.transact(begin)
    uploads.add_slice(page.context, given.id, given.index, content)


def discard(page: PageRequest) -> None:
    """Deletes an upload that the owner has taken out of the box."""
    page.transact(partial(uploads.discard, key=page.body(_Upload).id))
    uploads.forget_uploads(page.context)


OPERATIONS: Operations = {"upload": upload, "discard-upload": discard}

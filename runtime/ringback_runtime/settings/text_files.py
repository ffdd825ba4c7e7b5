"""Reads the text files that an owner edits."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress

from ringback_runtime.errors import RingbackError


def text_in(content: bytes, name: object) -> str:
    """Decodes UTF-8, or the UTF-16 that a byte-order mark announces. `name` is for the error."""
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode(encoding)):  # Binary files are full of them.
            return text
    raise RingbackError(f"{name} is not UTF-8 text; save it again as UTF-8")

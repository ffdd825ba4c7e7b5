"""Text as people save it."""

from contextlib import suppress

import webencodings

from ringback_runtime.errors import RingbackError


def text_in(content: bytes, name: object) -> str:
    """UTF-8, unless a byte-order mark says that it is UTF-16."""
    with suppress(UnicodeDecodeError):
        text: str = webencodings.decode(content, "utf-8", errors="strict")[0]
        if "\0" not in text:  # UTF-16 without a mark is full of them.
            return text
    raise RingbackError(f"{name} is not UTF-8 text; save it again as UTF-8")

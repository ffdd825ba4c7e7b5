"""Formats small pieces of English, for whatever Ringback says or writes."""

import re

from ringback_runtime.text.scripts import is_unspaced

_SMALL_NUMBERS = "No One Two Three Four Five Six Seven Eight Nine".split()  # noqa: SIM905
_ENDED = re.compile(r"[.!?:\u0964\u3002\uff01\uff1f]\u203a?\Z")  # Perhaps inside a quotation.


def sentence(text: str) -> str:
    """Adds a full stop, unless the text is empty or already ends as a sentence does."""
    return text if not text or _ENDED.search(text[-2:]) else f"{text}."


def shortened(text: str, limit: int) -> str:
    """Cuts text to at most `limit` characters, at the end of a sentence where there is one."""
    if len(text) <= limit:
        return text
    if sentences := re.match(r"(?s).*(\.(?= )|[\u3002\uff01\uff1f])", text[:limit]):
        return sentences[0]
    kept, _, last = text[: limit - 3].rpartition(" ")
    return (kept if kept and not is_unspaced(last) else text[: limit - 3]) + "..."


def capitalised(text: str) -> str:
    """Returns the text with its first letter in upper case, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def as_sentence(problem: object) -> str:
    """Turns an error's line into a sentence for a chat.

    One that gives a command to run gets no full stop.
    """
    text = str(problem)
    return capitalised(text) + ("" if ": ringback " in text else ".")


def counted(number: int, noun: str) -> str:
    """Returns a count and its noun to open a sentence, as in "One file" or "12 files"."""
    word = _SMALL_NUMBERS[number] if number < len(_SMALL_NUMBERS) else number
    return f"{word} {noun}{'' if number == 1 else 's'}"

"""Parses a typed verdict: yes, no or confirm, then the request's code, and perhaps more."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from ringback_runtime.approvals.approval import CODE_LETTERS, FOR_TASK
from ringback_runtime.chat.words import as_number, take_word

WORDS = {"yes": "yes", "y": "yes", "no": "no", "n": "no", "confirm": "confirm"}

_CODE = re.compile(f"[{CODE_LETTERS}]{{5}}")
_SIX_DIGITS = r"([0-9]{3})[ -]?([0-9]{3})(?![0-9])"


@dataclass(frozen=True)
class Answer:
    """A parsed verdict: its word (yes, no or confirm), the approval's code, and what followed."""

    word: str
    code: str
    rest: str
    digits: str = ""
    """The six-digit authenticator code that came with it, if any."""

    @property
    def choice(self) -> int | None:
        """The index, from zero, of the option that a "yes" picks by number, if it picks one."""
        number = as_number(self.rest) if self.word == "yes" else None
        return number - 1 if number else None

    @property
    def is_for_task(self) -> bool:
        """Whether it allows the request for the rest of the task, and not just once."""
        return self.word != "no" and take_word(self.rest) == (FOR_TASK, "")

    @property
    def as_on_a_button(self) -> str:
        """The answer in its standard form, which is the text that the matching button sends."""
        rest = self.rest if self.choice is None else self.choice + 1
        return f"{self.word} {self.code} {FOR_TASK if self.is_for_task else rest}".strip()

    @property
    def looks_like_one(self) -> bool:
        """Whether it has the form of a verdict: a well-formed code, and no free text after it.

        With more words it is likelier to be a sentence, such as "no https here".
        """
        is_terse = not self.rest or as_number(self.rest) or self.is_for_task
        return bool(_CODE.fullmatch(self.code) and is_terse)


def read_answer(text: str) -> Answer | None:
    """Parses text as a verdict, or returns None if its first word is not a verdict's."""
    first, rest = take_word(text)
    if (word := WORDS.get(first)) is None:
        return None
    rest, digits = (rest, "") if word == "no" else take_digits(rest)
    return Answer(word, *take_word(rest), digits)


def take_digits(text: str) -> tuple[str, str]:
    """Splits a six-digit code off the end of the text, and returns what precedes it and the code.

    The code may be in two groups, as authenticator apps show it. It is "" if there is none.
    """
    plain = _plain(text)
    found = re.search(rf"(?:^|\s){_SIX_DIGITS}\W?$", plain)
    return (plain[: found.start()].rstrip(), found[1] + found[2]) if found else (text, "")


def digits_anywhere(text: str) -> Iterator[str]:
    """Yields everything in the text that could be a six-digit authenticator code."""
    return (found[1] + found[2] for found in re.finditer(_SIX_DIGITS, _plain(text)))


def _plain(text: str) -> str:
    """Returns the text stripped, with variant characters such as full-width digits normalised."""
    return unicodedata.normalize("NFKC", text).strip()

"""A verdict as it is typed: a word, the request's code, and perhaps more."""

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
    word: str
    code: str
    rest: str
    digits: str = ""
    """An authenticator's code."""

    @property
    def choice(self) -> int | None:
        return number - 1 if self.word == "yes" and (number := as_number(self.rest)) else None

    @property
    def is_for_task(self) -> bool:
        return self.word != "no" and take_word(self.rest) == (FOR_TASK, "")

    @property
    def as_on_a_button(self) -> str:
        rest = self.rest if self.choice is None else self.choice + 1
        return f"{self.word} {self.code} {FOR_TASK if self.is_for_task else rest}".strip()

    @property
    def looks_like_one(self) -> bool:
        """Words after it make it likelier to be a sentence, such as "no https here"."""
        is_terse = not self.rest or as_number(self.rest) or self.is_for_task
        return bool(_CODE.fullmatch(self.code) and is_terse)


def read_answer(text: str) -> Answer | None:
    first, rest = take_word(text)
    if (word := WORDS.get(first)) is None:
        return None
    rest, digits = (rest, "") if word == "no" else take_digits(rest)
    return Answer(word, *take_word(rest), digits)


def take_digits(text: str) -> tuple[str, str]:
    """What comes before six closing digits, which apps show in two groups, and the digits."""
    found = re.search(rf"(?:^|\s){_SIX_DIGITS}\W?$", plain := _plain(text))
    return (plain[: found.start()].rstrip(), found[1] + found[2]) if found else (text, "")


def digits_anywhere(text: str) -> Iterator[str]:
    return (found[1] + found[2] for found in re.finditer(_SIX_DIGITS, _plain(text)))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()

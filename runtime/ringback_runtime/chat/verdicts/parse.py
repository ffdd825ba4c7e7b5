"""Parses a typed verdict: yes, no or confirm, then the request's code, and perhaps more."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from ringback_runtime.approvals.approval import CODE_LETTERS, FOR_TASK, Approval
from ringback_runtime.approvals.chat_posts import PICK
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.store.transaction import Transaction

WORDS = {"yes": "yes", "y": "yes", "no": "no", "n": "no", "confirm": "confirm"}

_IN_PLAIN_WORDS = re.compile(
    r"(?i)(?:(?P<yes>y|yes|yeah|yep|yup|ok|okay|sure|right|correct|\N{THUMBS UP SIGN})"
    r"|(?P<no>n|no|nope|nah|no (?:reason|others|more)))(?:,? (?:please|thanks|thank you))?[.! ]*"
)
_CODE = re.compile(f"[{CODE_LETTERS}]{{5}}")
_MARKED = re.compile(r"[/!]/?[\w@:-]+(\s|$)")
_LOCKDOWN = re.compile(r"(?i)\W*lock\s*down\b")
_STOP_OR_STATUS = re.compile(r"(?i)\W*(stop|status)(\W+(it|that|this|now|please|the|task|\d+))*\W*")
_LONGEST_COMMAND = 50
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
    def is_for_task(self) -> bool:
        """Whether it allows the request for the rest of the task, and not just once."""
        return self.word != "no" and take_word(self.rest) == (FOR_TASK, "")

    @property
    def as_on_a_button(self) -> str:
        """The answer in its standard form, which is the text that the matching button sends."""
        return f"{self.word} {self.code} {FOR_TASK if self.is_for_task else self.rest}".strip()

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


def yes_or_no(text: str) -> str:
    """Returns "yes" or "no" if that is all that the text says, in any usual words, or else "".

    It is for Ringback's own questions. A verdict takes only the exact words.
    """
    found = _IN_PLAIN_WORDS.fullmatch(text)
    return str(found.lastgroup) if found else ""


def is_pick(text: str) -> bool:
    """Returns whether the text has the form of what a question's buttons say."""
    word, rest = take_word(text)
    return word == PICK and bool(_CODE.fullmatch(take_word(rest)[0]))


def approval_with(tx: Transaction, code: str) -> Approval | None:
    """Returns the approval that has this five-letter code, if there is one."""
    return tx.get(Approval, code) if re.fullmatch(r"[a-z]{5}", code) else None


def is_still_a_command(text: str, *, is_an_option: bool = False) -> bool:
    """Returns whether a reply to a request is a command, and not words for its agent.

    An agent may call an option Stop, but no option can catch `/stop` or a lockdown.
    """
    if _MARKED.match(text) or _LOCKDOWN.match(text):
        return True
    is_short = len(text) <= _LONGEST_COMMAND
    return is_short and not is_an_option and bool(_STOP_OR_STATUS.fullmatch(text))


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

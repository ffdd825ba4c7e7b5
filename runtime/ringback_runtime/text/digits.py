"""Finds runs of digits however they were said: "047-729", "oh four double seven twenty-nine"."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ringback_runtime.text.languages import ENGLISH, is_english
from ringback_runtime.text.number_words import find_numbers

MASK = "[digits]"

_SHORTEST_PIN, _LONGEST_PIN = 6, 8

_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(_SMALL_WORDS.split())} | {"oh": 0, "o": 0}
_TENS = {word: 10 * value for value, word in enumerate(_TENS_WORDS.split(), start=2)}
_SOUND_ALIKES = {"won": 1, "to": 2, "too": 2, "for": 4, "ate": 8}
_VALUES = _SMALL | _TENS | _SOUND_ALIKES
_REPEATS = {"double": 2, "triple": 3, "treble": 3}
# The patterns take these for an "i", and casefold does not.
_TURKISH_I = str.maketrans("\u0130\u0131", "ii")

_GAP = r"[\s,.:/()\-\u2010-\u2015\u2026]{0,4}+"
_WORD = rf"\b(?:{'|'.join(_SMALL | _TENS)})\b"
_NUMBER = rf"(?:\b(?:{'|'.join(_REPEATS)})\b{_GAP})?(?:\d++|{_WORD})"
_SCALE = rf"\b(?:hundred|thousand)\b(?: and(?= {_WORD}))?"
# "to" and "for" are digits only between two number words.
_SOUND_ALIKE = rf"(?<=[a-z] )(?:{'|'.join(_SOUND_ALIKES)})(?= (?!\d){_NUMBER})"
_FLAGS = re.IGNORECASE
_RUN = re.compile(rf"{_NUMBER}(?>(?:{_GAP}(?:{_NUMBER}|{_SCALE}|{_SOUND_ALIKE}))*)", _FLAGS)
_BETWEEN_NUMBERS = re.compile(r"\W{0,4}")
_STUMBLE = re.compile(r"\W*+(?:(?!(?:to|by|or)\b)[^\W\d]++\W*+)?", _FLAGS)
_AROUND_DIGITS = re.compile(
    r"[\s,.!?#*_~|`'\"()\[\]\-\u2010-\u201f\u2212\u060c\u06d4\u0964\u3001\u3002\u30fc]"
    r"|\b(?:u+[hm]+|e+r+m*|ah+|hm+|unclear|pound|hash|star|dash)\b",
    _FLAGS,
)
_ADDRESS_OR_TIME = re.compile(r"\d[:/]\d|^\d{1,3}(?:\.\d{1,3}){3}$")


@dataclass(frozen=True)
class Run:
    """A run of digits found in a text: the digits as numerals, and where it starts and ends."""

    digits: str
    start: int
    end: int


def find_runs(text: str, language: str = ENGLISH) -> list[Run]:
    """Returns every run of digits in the text: numerals, or words of English or of `language`."""
    if is_english(language):
        return [_run(match) for match in _RUN.finditer(text)]
    runs = [Run(*found) for found in find_numbers(text, language)]
    rest = list(text)
    for run in runs:
        rest[run.start : run.end] = "\0" * (run.end - run.start)
    runs += find_runs("".join(rest))
    return _joined(text, sorted(runs, key=lambda run: run.start), _BETWEEN_NUMBERS)


def mask_runs(text: str, runs: Iterable[Run]) -> str:
    """Replaces the given runs, which must be in order, with `MASK`."""
    kept, read = [], 0
    for run in runs:
        kept.append(text[read : run.start])
        read = run.end
    return MASK.join([*kept, text[read:]])


def find_halting_runs(text: str, language: str = ENGLISH) -> list[Run]:
    """Returns the runs of digits, joining those that only a hesitation separates.

    So an "um", or whatever a recogniser made of one, does not end a run as in `find_runs`.
    """
    return _joined(text, find_runs(text, language), _STUMBLE)


def _joined(text: str, runs: list[Run], gap: re.Pattern[str]) -> list[Run]:
    """Joins the neighbouring runs that have only `gap` between them."""
    joined: list[Run] = []
    for run in runs:
        if joined and gap.fullmatch(text, joined[-1].end, run.start):
            joined[-1] = Run(joined[-1].digits + run.digits, joined[-1].start, run.end)
        else:
            joined.append(run)
    return joined


def without_long_numbers(text: str, language: str = ENGLISH) -> str:
    """Replaces every run of digits that is long enough to hold a PIN with `MASK`."""
    runs = find_halting_runs(text, language)
    return mask_runs(text, (run for run in runs if len(run.digits) >= _SHORTEST_PIN))


def could_be_a_pin(message: str, *, is_spoken: bool = False, language: str = ENGLISH) -> bool:
    """Returns whether a message is nothing but six to eight digits, however they are set out.

    A typed time, path or IP address is not. In speech, the recogniser chose the punctuation.
    """
    plain = unicodedata.normalize("NFKC", message).strip()
    text = "".join(each for each in plain if unicodedata.category(each) != "Cf")
    if not is_spoken and _ADDRESS_OR_TIME.search(text):
        return False
    runs = find_runs(text, language)
    if not _SHORTEST_PIN <= sum(len(run.digits) for run in runs) <= _LONGEST_PIN:
        return False
    return not _AROUND_DIGITS.sub("", mask_runs(text, runs).replace(MASK, " "))


def _run(match: re.Match[str]) -> Run:
    """Converts a matched stretch of numerals and number words to a `Run` of digits."""
    tokens = re.findall(r"\d+|[^\W\d]+", match[0].translate(_TURKISH_I).casefold())
    words = deque(token for token in tokens if token != "and")
    groups = []
    while words:
        groups.append(_scaled(words, "thousand", 3, _below_thousand))
    return Run("".join(groups), match.start(), match.end())


def _scaled(words: deque[str], scale: str, width: int, read: Callable[[deque[str]], str]) -> str:
    """Consumes a number that may use `scale`, as in "two hundred five", and returns its digits.

    `read` reads the number on each side of that word, and `width` is the count of its zeros.
    """
    head = read(words)
    if not words or words[0] != scale:
        return head
    words.popleft()
    tail = read(words) if words and _VALUES.get(words[0]) else ""
    return head + tail.zfill(width)


def _below_thousand(words: deque[str]) -> str:
    """Consumes one number that may use "hundred" from the words, and returns its digits."""
    return _scaled(words, "hundred", 2, _below_hundred)


def _below_hundred(words: deque[str]) -> str:
    """Consumes one numeral, or words like "forty two" or "double six", and returns the digits."""
    word = words.popleft()
    if word.isdecimal():
        return "".join(str(int(digit)) for digit in word)
    if word in _REPEATS and words:
        digits = _below_hundred(words)
        return digits[:1] * _REPEATS[word] + digits[1:]
    if word in _TENS and words and 1 <= _VALUES.get(words[0], 0) <= 9:
        return str(_TENS[word] + _VALUES[words.popleft()])
    return str(_VALUES.get(word, ""))

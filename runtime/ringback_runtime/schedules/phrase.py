"""Takes a phrase about time apart, and refuses it if any word is left that nothing has read.

A word that is passed over might have changed the meaning, so there is no best guess.
"""

import re
from dataclasses import dataclass

from ringback_runtime.errors import RingbackError

FORMS = (
    '"every weekday at 8:30", "every day at 5 pm except Sunday", "every 2 hours",'
    ' "every month on the 1st at noon", "tomorrow at 7" or "in 30 minutes"'
)

_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty"
FIRST_TO_NINTH = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth"
_ORDINALS = f"{FIRST_TO_NINTH}|tenth|eleventh|twelfth|{_TEENS.replace('|', 'th|')}th|twentieth"

A_SMALL_NUMBER = f"{_UNITS}|ten|eleven|twelve"
SOME_TENS = rf"{_TEENS}|(?:{_TENS})(?:[ -](?:{_UNITS}))?"
SOME_MINUTES = rf"(?:oh|zero)[ -](?:{_UNITS})|ten|eleven|twelve|{SOME_TENS}"
AN_ORDINAL_WORD = rf"(?:twenty|thirty)[ -](?:{FIRST_TO_NINTH})|thirtieth|{_ORDINALS}"
A_COUNT = rf"\d{{1,4}}|{SOME_TENS}|ninety|{A_SMALL_NUMBER}|an?"

_NUMBERS = {
    word: place * step
    for words, step in ((f"{A_SMALL_NUMBER}|{_TEENS}", 1), (_ORDINALS, 1), (f"ten|{_TENS}", 10))
    for place, word in enumerate(words.split("|"), start=1)
} | {"oh": 0, "zero": 0, "a": 1, "an": 1, "quarter": 15, "half": 30, "thirtieth": 30, "ninety": 90}
_TAKEN = "\n"
_FILLERS = "every|each|on|and|in|the|of|at"


@dataclass
class Phrase:
    """What is left to read of some words, which are in lower case with single spaces."""

    text: str

    def find(self, pattern: str) -> re.Match[str] | None:
        """Returns the first match of whole words, and leaves them in place."""
        return re.search(rf"(?<!\w)(?:{pattern})(?!\w)", self.text)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Returns the first match of whole words, and removes them."""
        if found := self.find(pattern):
            self.text = f"{self.text[: found.start()]}{_TAKEN}{self.text[found.end() :]}"
        return found

    def take_all(self, pattern: str) -> list[re.Match[str]]:
        """Returns every match of whole words, and removes them."""
        return list(iter(lambda: self.take(pattern), None))

    def finish(self, *harmless: str) -> None:
        """Raises, quoting the first unread words, unless all that is left changes nothing."""
        for pattern in filter(None, harmless):
            self.take_all(pattern)
        for run in self.text.split(_TAKEN):
            words = [each for each in (word.strip(".-") for word in run.split()) if each]
            unread = [at for at, word in enumerate(words) if not re.fullmatch(_FILLERS, word)]
            if unread:
                raise not_understood(" ".join(words[unread[0] : unread[-1] + 1]))


def number_in(words: str) -> int:
    """Returns the value of figures, or of words such as "forty-five"."""
    return int(words) if words.isdecimal() else sum(_NUMBERS[w] for w in re.split("[ -]", words))


def not_understood(part: str) -> RingbackError:
    """Returns the error that names the part which was not understood, with examples that are."""
    why = f', as I did not understand "{" ".join(part.split())}"' if part.strip() else ""
    return RingbackError(f"I could not tell when that is{why}; say it like {FORMS}")

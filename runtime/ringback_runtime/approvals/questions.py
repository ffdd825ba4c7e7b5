"""Reads the owner's answer to an agent's question, and words it for them and for the agent.

An option's name comes before its place in the list, so of 3, 5 and 1, "3" means the first. What
names no option is the owner's own answer, and is passed on unchanged.
"""

import re
import unicodedata
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from ringback_runtime.access.wordless import sent_instead
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.text.literal import legible
from ringback_runtime.text.styles import unstyled
from ringback_runtime.text.wording import shortened

LONGEST_WORDS = 4000

_MOST_PARTS = 20
_LONGEST_NAME = 80
_LONGEST_QUOTED = 200
_AROUND_A_NAME = "\"'`\u201c\u201d\u2018\u2019 "
_IN_FULL = {"y": "yes", "n": "no"}
_EVERY = ("all", "all of them", "all of these", "both")
_NONE = ("no", "n", "none", "none of these", "none of them")
_RECOMMENDED = " (recommended)"
_PLACE = re.compile(r"(?:option|number|no\.|#)? ?([0-9]{1,3})")
_DRESSED_NUMBER = re.compile(r"\(?([0-9]+)(?:\)|\ufe0f?\u20e3)")
_RANGE = re.compile(r"([0-9]{1,2}) ?(?:[-\u2013]|to) ?([0-9]{1,2})")
_BETWEEN_CHOICES = re.compile(r"(?!(?<=[0-9]),[0-9]{3}\b)[,;\n\u3001\u060c]| (?:and|&|\+) ")


class Reply(BaseModel):
    """The answer to one question: options, the owner's own words, both, or none of these."""

    model_config = ConfigDict(frozen=True)

    chosen: tuple[int, ...] = ()
    """The indexes of the options."""
    words: str = ""

    def __bool__(self) -> bool:
        return bool(self.chosen or self.words)


def read_reply(question: Request, text: str) -> Reply:
    """Returns what a typed or spoken answer means, or raises if it could mean several things."""
    require_short(text)
    if (index := _option_meant(question, text)) is not None:
        return Reply(chosen=(index,))
    plain, every = _plain(text), tuple(range(len(question.options)))
    if plain in _NONE:
        return Reply()
    if plain in ("yes", "y"):
        raise RingbackError("that is not one of its answers, so the question is still waiting")
    if question.takes_several and plain in _EVERY and (plain != "both" or len(every) == 2):
        return Reply(chosen=every)
    parts = [each for each in _BETWEEN_CHOICES.split(_folded(text)) if each.strip()]
    if question.takes_several and not any(re.search(r"\d", name) for name in question.names):
        parts = [place for each in parts for place in _places_in(each)]
    are_numbers = all(re.fullmatch(r"[0-9 ]+", _plain(part)) for part in parts)
    parts = " ".join(parts).split() if are_numbers else parts
    if len(parts) > _MOST_PARTS:
        return Reply(words=text)
    meant = [_option_meant(question, part) for part in parts]
    chosen = tuple(sorted({each for each in meant if each is not None}))
    if not chosen or None in meant:
        return Reply(words=text)
    if question.takes_several:
        return Reply(chosen=chosen)
    if are_numbers:  # The agent was never shown the numbers, so they would mean nothing to it.
        raise RingbackError("that question takes one answer, so it is still waiting")
    return Reply(words=text)


def require_short(words: str) -> None:
    """Raises if an answer or a reason is too long to go with a verdict."""
    if len(words) > LONGEST_WORDS:
        raise RingbackError(f"that is over {LONGEST_WORDS:,} characters, so I did nothing with it")


def option_named(question: Request, text: str) -> int | None:
    """Returns the index of the option that a text names, or raises if it fits more than one.

    A number, a yes or a no also names an option that begins with it, such as "No, keep it".
    """
    plain, names = _plain(text), question.names
    bare, opening = _plain(unstyled(text)), _IN_FULL.get(plain, plain)
    can_open = opening.isdecimal() or opening in _IN_FULL.values()
    for fits in (
        [name == text.strip() for name in names],
        [_plain(name) == plain for name in names],
        [_plain(unstyled(name)) == bare for name in names],
        [_plain(name).removesuffix(_RECOMMENDED) == plain for name in names],
        [_plain(option) == plain for option in question.options],
        [can_open and _first_word(name) == opening for name in names],
    ):
        if sum(fits) > 1:
            raise RingbackError("that fits more than one option, so the question is still waiting")
        if any(fits):
            return fits.index(True)
    return None


def is_name(question: Request, text: str) -> bool:
    """Returns whether a text names one or more of a question's options."""
    try:
        return 0 < len(text) <= LONGEST_WORDS and option_named(question, text) is not None
    except RingbackError:
        return True


def has_numbers_for_names(question: Request) -> bool:
    """Returns whether some option's name is a number, which could be mistaken for its place."""
    return any(_first_word(name).isdecimal() for name in question.names)


def names_of(question: Request, chosen: Sequence[int]) -> str:
    """Lists options by name for the owner, on one line, as in `"Plum" and "Fig"`."""
    names = [_quoted(question.names[index], _LONGEST_NAME) for index in chosen]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def said_back(question: Request, reply: Reply, *, quotes: bool = False) -> str:
    """Returns the sentence that tells the owner how their answer was understood.

    Their own words are given only with `quotes`, which is for the place where they wrote them.
    """
    words = (
        f"your own words: {_quoted(reply.words, _LONGEST_QUOTED)}" if quotes else "your own words"
    )
    sent = sent_instead(reply.words)
    if not reply.chosen:
        how = f"with {sent}" if sent else f"in {words}"
        return f"You answered {how}." if reply.words else "You chose none of them."
    added = f", and added {sent or words}" if reply.words else ""
    return f"You chose {names_of(question, reply.chosen)}{added}."


def for_agent(question: Request, reply: Reply) -> str:
    """Returns an answer as an agent takes it: the options' names and the words, with commas."""
    parts = [*(question.names[index] for index in reply.chosen), reply.words]
    return ", ".join(filter(None, parts)) or "(none of the options)"


def _option_meant(question: Request, text: str) -> int | None:
    """Returns the index of the option that a text gives by name, or failing that by place."""
    if (named := option_named(question, text)) is not None:
        return named
    place = _PLACE.fullmatch(_plain(text))
    return int(place[1]) - 1 if place and 0 < int(place[1]) <= len(question.options) else None


def _places_in(part: str) -> list[str]:
    """Returns each number of a range such as "1-3", or else the part as it is."""
    found = _RANGE.fullmatch(_plain(part))
    numbers = range(int(found[1]), int(found[2]) + 1) if found else ()
    return [*map(str, numbers)] or [part]


def _first_word(name: str) -> str:
    if yes_or_no := re.match(r"(?:yes|no)(?![\w/'-])", _plain(name)):  # Even before a dash.
        return yes_or_no[0]
    return _plain(name).partition(" ")[0].rstrip(",.:;!")


def _folded(text: str) -> str:
    """Returns text in lower case, with the digits of any script as ASCII's."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), folded)


def _plain(text: str) -> str:
    """Returns text without what a phone adds to it: capitals, quotation marks and a full stop."""
    spaced = " ".join(_folded(text).replace("\u2019", "'").split())
    bare = spaced.lstrip(_AROUND_A_NAME).rstrip(f"{_AROUND_A_NAME}.!\u3002")
    return number[1] if (number := _DRESSED_NUMBER.fullmatch(bare)) else bare


def _quoted(text: str, limit: int) -> str:
    return f'"{shortened(" ".join(legible(text).split()), limit)}"'

"""Reads command words and numbers, allowing for how phones type them.

The text that follows such a word is left untouched.
"""

import re
import unicodedata

_AROUND_A_WORD = ".,:;!`*_\"'\u201c\u201d"

GOES_ON = r"\s*(?:which|who|whose|where|the one|(?:un)?like|however|though|not|and|or|task|#?\d+)\b"
"""What shows, after "task 2,", that the sentence goes on and those words are part of it."""

# None of these can follow "task 2" as a noun or in the past tense, as "run", "fix" and "set" can.
_AN_ORDER = (
    r"(?:please|(?:also |now )?(?:add|create|delete|do|don['\u2019]t|explain|implement|make|remove"
    r"|rename|replace|tell|try|use|write))\b(?!-| (?:of|case|is|was|has|\w+ed)\b)"
)
_AN_ADDRESS = re.compile(
    rf"(?i)task ?#?\d{{1,9}}(?:(?::|\.(?!\d))\s*|(?:,|\s+[-\u2013\u2014]\s)(?!{GOES_ON})\s*"
    rf"|\s+(?=/|plan:|{_AN_ORDER}))"
)


def take_word(text: str) -> tuple[str, str]:
    """Returns the first word, in lower case without surrounding punctuation, and the rest."""
    first, *rest = text.split(maxsplit=1) or [""]
    letters = (each for each in unicodedata.normalize("NFKC", first) if each.isprintable())
    return "".join(letters).casefold().strip(_AROUND_A_WORD), "".join(rest)


def as_number(text: str) -> int | None:
    """Returns the number if the text is only a number, such as "4" or "#4.", and otherwise None."""
    word, rest = take_word(text)
    found = re.fullmatch(r"#?([0-9]{1,9})", word)
    return int(found[1]) if found and not rest else None


def is_marked(text: str) -> bool:
    """Returns whether the text starts with / or !, which marks it as a command."""
    return text.startswith(("/", "!"))


def without_address(text: str) -> str:
    """Returns a message less the "task 2" that opens it, if that surely only says where it goes.

    Otherwise it stays, since "task 2 already pushed that" is another sentence without it.
    """
    found = _AN_ADDRESS.match(text)
    return (found and text[found.end() :]) or text

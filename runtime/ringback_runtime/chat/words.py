"""Reads command words and numbers, allowing for how phones type them.

The text that follows such a word is left untouched.
"""

import re
import unicodedata

_AROUND_A_WORD = ".,:;!`*_\"'\u201c\u201d"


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

"""Knows the scripts in which no space marks the end of a word, and where text may be cut."""

import re
import unicodedata

JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
"""Invisible, but part of the spelling in Persian and Indic scripts, and of many emoji."""
WIDE_STOPS = "\u3001\u3002\uff01\uff0c\uff1f"
"""The commas and stops of Chinese and Japanese, which no space follows."""

_UNSPACED = re.compile(
    "["
    "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Burmese and Khmer
    "\u1100-\u11ff\uac00-\ud7ff"  # Korean, whose particles join the word before
    "\u2e80-\u2fff\u3001-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese and Japanese
    "\ufe10-\ufe1f\ufe30-\ufe6f\uff01-\uffef"  # their punctuation, and full-width letters
    "]"
)
# Thai and Lao vowels that are written first, and the signs that stack Khmer and Burmese letters.
_NEEDS_NEXT = re.compile(f"[\u0e40-\u0e44\u0ec0-\u0ec4\u17d2\u1039\u094d{JOINERS}]")
# Thai and Lao vowels that count as letters, and the skin tones of emoji.
_NEEDS_PREVIOUS = re.compile(f"[\u0e30-\u0e33\u0eb0-\u0eb3\U0001f3fb-\U0001f3ff{JOINERS}]")


def is_unspaced(text: str) -> bool:
    """Returns whether any of the text is in a script that sets no space around its words."""
    return _UNSPACED.search(text) is not None


def count_unspaced(text: str) -> int:
    """Returns how many of the text's characters are in such a script."""
    return 0 if text.isascii() else len(_UNSPACED.findall(text))


def is_one_letter(first: str, second: str) -> bool:
    """Returns whether two neighbouring characters are read as one, and so must not be parted."""
    is_mark = unicodedata.category(second).startswith("M")
    return is_mark or bool(_NEEDS_NEXT.match(first) or _NEEDS_PREVIOUS.match(second))

"""Trims a text that was cut, or is still arriving, so that no part of a secret is at its edge.

The redactor recognises only a whole secret.
"""

import re

from ringback_runtime.text.redactor import Redactor

# No credential's shape has a space in it. Scripts that have no spaces break at their punctuation.
_WORD = re.compile(r"[^\s\u3001\u3002\uff01\uff0c\uff1f]*")
_KEY_MARK = re.compile(r"-----(BEGIN|END)[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----")
_LONGEST_KEY = 16_000


def before_cut(text: str, redact: Redactor) -> str:
    """Returns a text without whatever at its end could turn out to be the start of a secret.

    That is its last word, a private key that has not ended, and the start of a known secret. What
    is left has yet to be redacted.
    """
    while True:
        trimmed = text[: redact.start_of_cut_secret(text)]
        marks = list(_KEY_MARK.finditer(trimmed, max(len(trimmed) - _LONGEST_KEY, 0)))
        if marks and marks[-1][1] == "BEGIN":
            trimmed = trimmed[: marks[-1].start()]
        trimmed = trimmed[: len(trimmed) - _first_word_length(trimmed[::-1])]
        if trimmed == text:  # Until then, the trimming may itself have cut a secret.
            return text
        text = trimmed


def after_cut(text: str, redact: Redactor) -> str:
    """Returns a text without whatever at its start could be the end of a secret, redacted.

    The trimming could cut a further secret from its label, so nothing stays that the redactor
    would hide either with or without it.
    """
    start = max(redact.end_of_cut_secret(text), _first_word_length(text))
    mark = _KEY_MARK.search(text, 0, _LONGEST_KEY)
    if mark and mark[1] == "END":
        start = max(start, mark.end())
    whole, rest = redact(text), redact(text[start:])
    while not whole.endswith(rest):
        rest = rest[_first_word_length(rest) or 1 :]
    return rest


def _first_word_length(text: str) -> int:
    return len(found[0]) if (found := _WORD.match(text)) else 0

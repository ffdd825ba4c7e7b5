"""Searches a long text quickly, by trying a pattern only on the lines that could match it.

A pattern that does not begin with fixed letters is tried at every character, which takes many
times as long as looking for a word.
"""

import re
import string
from collections.abc import Iterator

_FOLDING = bytes.maketrans(
    (string.ascii_uppercase + string.digits).encode(), (string.ascii_lowercase + "0" * 10).encode()
)


class CuedPattern:
    """A pattern whose every match has one of `cues` on its first line, and stays on that line.

    A cue stands for itself in any case, and with any digit for a digit. With `overhang`, a match
    may go on to whichever line is that many characters past the end of its first.
    """

    def __init__(self, pattern: re.Pattern[str], *cues: str, overhang: int = 0) -> None:
        self._pattern, self._overhang = pattern, overhang
        self._is_ascii = bool(pattern.flags & re.ASCII)
        self._cues = [_folded(each) for each in cues]

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        """Yields the matches that the pattern itself would."""
        start = end = 0
        for begins, ends in sorted(set(self._cued_lines(text))):
            if begins > end:
                yield from self._pattern.finditer(text, start, end)
                start = begins
            end = ends
        if end:
            yield from self._pattern.finditer(text, start, end)

    def search(self, text: str) -> re.Match[str] | None:
        return next(self.finditer(text), None)

    def _cued_lines(self, text: str) -> Iterator[tuple[int, int]]:
        """Yields where each line with a cue starts, and where a match on it could end."""
        folded = _folded(text) + b"\n" * (1 + self._overhang)
        # Beyond ASCII there are other digits, and letters that match ASCII's in another case.
        is_plain = self._is_ascii or text.isascii()
        for cue in self._cues if is_plain else [*self._cues, b"?"]:
            end = 0
            while (found := folded.find(cue, end)) >= 0:
                start, end = folded.rfind(b"\n", 0, found) + 1, folded.find(b"\n", found)
                yield start, folded.find(b"\n", end + self._overhang) + 1


def _folded(text: str) -> bytes:
    """Returns a byte for each character: in lower case, 0 for a digit, and ? beyond ASCII."""
    return text.encode("ascii", "replace").translate(_FOLDING)

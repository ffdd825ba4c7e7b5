"""Cuts spans into parts that each fit one message, as judged on the provider's final payload."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ringback_runtime.text.scripts import is_one_letter
from ringback_runtime.text.spans import Span, text_of

Fits = Callable[[Sequence[Span]], bool]

_LONGEST_PART = 4096
_LONGEST_LETTER = 16
# Best first. In Chinese and Japanese, no space follows the end of a sentence or of a clause.
_BREAKS = [
    re.compile(each)
    for each in (
        r"\n(?=\n)",
        r"\n",
        "[\u3002\uff01\uff1f\u17d4\u104b][\u300d\u300f\uff09\u201d]*",
        "[ \u3000\u200b\u0f0b]",
        "[\u3001\uff0c\uff1b]",
    )
]


def split(spans: Sequence[Span], fits: Fits) -> list[list[Span]]:
    """Splits spans into parts that each pass `fits`, at natural breaks where there are any.

    Only white space is lost: between parts, and from code only if it would fill a message.
    """
    parts = []
    rest = _trimmed(spans)
    while rest:
        part, rest = _cut(rest, _end_of_part(rest, fits))
        if text_of(part).strip():
            parts.append(_trimmed(part))
        rest = _trimmed(rest)
    return parts


def _end_of_part(spans: list[Span], fits: Fits) -> int:
    """Returns how many characters of the spans go in the next message."""
    window, beyond = _cut(spans, _LONGEST_PART)
    text = text_of(window)

    def fits_up_to(end: int) -> bool:
        return fits(_trimmed(_cut(window, end)[0]))

    if not beyond and fits(window):
        return len(text)
    most = bisect_left(range(1, len(text) + 1), True, key=lambda end: not fits_up_to(end))
    natural = _natural_ends(spans, text + text_of(beyond[:1])[:1], most, fits)
    ends = (end for end in natural if text[:end].strip())
    return next(filter(fits_up_to, ends), max(most, 1))


def _natural_ends(spans: list[Span], text: str, most: int, fits: Fits) -> Iterator[int]:
    """Yields good places to end a message within the first `most` characters, best first."""
    start = 0
    for span in spans:
        if start + len(span.text) > most:
            break
        start += len(span.text)
    if span.is_block:
        if len(span.text) <= _LONGEST_PART and fits([span]):
            yield start
        yield text.rfind("\n", 0, most) + 1
    else:
        for gap in _BREAKS:
            ends = (each.end() for each in gap.finditer(text, most // 2))
            yield max((end for end in ends if end <= most), default=0)
    for end in range(min(most, len(text) - 1), max(most - _LONGEST_LETTER, 0), -1):
        if not is_one_letter(text[end - 1], text[end]):
            yield end


def _cut(spans: Sequence[Span], at: int) -> tuple[list[Span], list[Span]]:
    """Splits spans in two at a character offset."""
    for index, span in enumerate(spans):
        if at < len(span.text):
            head = [replace(span, text=span.text[:at])] if at else []
            return [*spans[:index], *head], [
                replace(span, text=span.text[at:]),
                *spans[index + 1 :],
            ]
        at -= len(span.text)
    return list(spans), []


def _trimmed(spans: Sequence[Span]) -> list[Span]:
    """Returns the spans without white space at either end, leaving code blocks as they are."""
    kept = list(spans)
    for edge, strip in ((0, str.lstrip), (-1, str.rstrip)):
        while kept and not kept[edge].is_block:
            if text := strip(kept[edge].text):
                kept[edge] = replace(kept[edge], text=text)
                break
            del kept[edge]
    return kept

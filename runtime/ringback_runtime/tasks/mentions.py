"""Finds the projects and tasks that a message names as its place, rightly or nearly so.

Code, quotations, paths and addresses name nothing.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from ringback_runtime.tasks.fuzzy_names import (
    WORD,
    as_symbol,
    is_close,
    is_other_version,
    letters_of,
    sounds_like,
    spellings,
    spelt_as,
)
from ringback_runtime.tasks.plainness import EDGE, IN, NOUN, OWN_NOUN, PAUSE, Plainness, judge
from ringback_runtime.text.digits import find_runs

T = TypeVar("T")


# What a sentence calls a project other than by its name, as in "the whole project".
_NOT_NAMES = re.compile("a|current|entire|main|my|new|other|our|own|same|that|the|this|whole|your")
_HERE = re.compile(rf"\b(?:same|that|it|this) here\b|\bhere (?:too|as well)\b|\bthis (?:{NOUN})\b")
_QUOTED = re.compile(
    r"```.*?```|~~[^~]{1,500}~~|^>[^\n]*|`[^`\n]{1,300}`|\"[^\"\n]{1,300}\""
    r"|\u201c[^\u201c\u201d\n]{1,300}\u201d|(?<!\w)'[^'\n]{1,300}'(?!\w)",
    re.S | re.M,
)
_A_TASK = re.compile(
    r"\btask(?: (?:number |no\.? )?#?(?=\w)|#?(?=\d)|s #?(?=\d+(?:,| and| or| &)))"
)
_AND = r",? (?:and|or|&) "
_MORE_TASKS = re.compile(rf"(?:, (?:task )?#?\d{{1,9}}){{0,9}}{_AND}(?:task )?#?\d{{1,9}}\b")
_IN_A_LIST = re.compile(rf"(?:,? |{_AND})(?:in )?")
_A_SLOT = re.compile(rf"(?:^\W*|\b(?:{'|'.join(IN)}|on|for|to) )(?:the |my |our )?(?:project )?")
_BEFORE_A_VERSION = re.compile(r"(?<= )(?=(?:[^\W_]{1,40}[ -]){1,2}(?:v ?\d|version |vee ))")
_A_NAME = re.compile(r" ?[^\W_]+(?:[_-][^\W_]+|\.\d+)*(?![\w/-]|\.\w)")
_A_VERSION = re.compile(r" (?:v|version |vee )\w| \d+(?:[,:.]|$)")
_IN_A_NAME = re.compile(r"[ _.-]| - ")
_JOINED_BEFORE = re.compile(r"(?:\w[-_.@]|[/\\_.])$")
_JOINED_AFTER = re.compile(r"[-_.@][^\W_]|[/\\_(=]")

_MOST_WORDS_IN_A_NAME = 3
_MOST_SPELT_OUT = 12
_MOST_JUDGED = 15
_LONGEST_NAME = 40


@dataclass(frozen=True)
class Mention:
    """A name in a message: a project's, a task's number, or one that Ringback does not know."""

    plainness: Plainness
    project: str | None = None
    task: int | None = None
    written: str = ""
    """What the message has instead, if that is not quite a project's name."""
    rest: str = ""
    """The start of what comes after the name, in lower case."""


def mentions_in(text: str, projects: Collection[str], *, is_spoken: bool = False) -> list[Mention]:
    """Returns each name that may be the place for a message, plainest first.

    In speech, a name that sounds like a project's is that project's.
    """
    text = _without_quotations(text, projects)
    exact = dict(_at_either_end(list(_exact_names(text, projects))))
    found = list(_tasks(text))
    slots = {each.end() for kind in (_A_SLOT, _BEFORE_A_VERSION) for each in kind.finditer(text)}
    for start in _at_either_end(sorted(slots)):
        if near := _near_names(text, start, exact.get(start), projects, is_spoken=is_spoken):
            found += near
            exact.pop(start, None)
    for spans in _lists(text, exact):
        start, end = spans[0]
        mention = _judge(text, start, spans[-1][1], letters_of(text[start:end]))
        names = (name for start, end in spans for name in spelt_as(text[start:end], projects))
        found += [replace(mention, project=name) for name in names]
    if _HERE.search(text[:EDGE]) or _HERE.search(text[-EDGE:]):
        found = [replace(m, plainness=min(m.plainness, Plainness.PERHAPS)) for m in found]
    return sorted((each for each in found if each.plainness), key=lambda each: -each.plainness)


def _without_quotations(text: str, projects: Collection[str]) -> str:
    """Returns plain lower-case text, without code or quotations unless they are only a name."""

    def masked(found: re.Match[str]) -> str:
        if found[0].startswith("~~"):
            return ""
        is_a_name = found[0][0] != ">" and letters_of(found[0]) in known
        return found[0].strip("`\"'\u201c\u201d") if is_a_name else "that"

    known = set(map(letters_of, projects))
    text = re.sub(r"\*|\|\||</?u>", "", _QUOTED.sub(masked, text.replace("\u2019", "'")))
    return re.sub(r"[^\S\n]+", " ", text).strip().lower()


def _exact_names(text: str, projects: Collection[str]) -> Iterator[tuple[int, int]]:
    """Yields where each project's name starts and ends, taking the longest where several fit."""
    whole = {each for name in projects for each in spellings(name)}
    openings = {each[:length] for each in whole for length in range(1, len(each) + 1)}
    words, read_to = list(WORD.finditer(text)), 0
    forms = {word: (letters_of(word), as_symbol(word)) for word in {each[0] for each in words}}
    for index, first in enumerate(words):
        start, end, reached, letters, symbols = first.start(), 0, 0, "", ""
        for word in words[index : index + _MOST_SPELT_OUT] if start >= read_to else ():
            if reached and not _IN_A_NAME.fullmatch(text, reached, word.start()):
                break
            plain, symbol = forms[word[0]]
            letters, symbols, reached = letters + plain, symbols + symbol, word.end()
            if letters not in openings and symbols not in openings:
                break
            if letters in whole or (symbol and symbols in whole):
                end = reached
        if end and not _is_part_of_a_word(text, start, end):
            read_to = end
            yield start, end


def _lists(text: str, names: dict[int, int]) -> Iterator[list[tuple[int, int]]]:
    """Yields the start and end of each name, together for those in a list such as "a, b and c"."""
    spans = list(names.items())
    while spans:
        length = 1
        for count, ((_, end), (start, _)) in enumerate(pairwise(spans), start=2):
            if not _IN_A_LIST.fullmatch(text, end, start):
                break
            if re.match(_AND, text[end:start]):
                length = count
        yield spans[:length]
        spans = spans[length:]


def _near_names(
    text: str, start: int, exact_end: int | None, projects: Collection[str], *, is_spoken: bool
) -> list[Mention]:
    """Returns the projects whose names are only close to the words at `start`.

    Where those begin with a right name, only a version that follows it makes it wrong.
    """
    ends = [start]
    while len(ends) <= _MOST_WORDS_IN_A_NAME and (word := _A_NAME.match(text, ends[-1])):
        ends.append(word.end())
    for end in reversed(ends[1:]):
        written = text[start:end]
        if exact_end and not (end > exact_end and _A_VERSION.match(text, exact_end)):
            continue
        mention = _judge(text, start, end, written.split()[0])
        is_plain = mention.plainness >= Plainness.PLAIN and not exact_end
        if not mention.plainness or len(written) > _LONGEST_NAME:
            continue
        near = [name for name in projects if is_other_version(written, name)]
        if is_plain and not near:
            alike = [name for name in projects if is_spoken and sounds_like(written, name)]
            if len(alike) == 1:
                return [replace(mention, project=alike[0])]
            near = [name for name in projects if is_close(written, name)]
        if near:
            return [replace(mention, project=name, written=written) for name in near]
        is_called_one = text.endswith("project ", 0, start) or OWN_NOUN.match(text, end)
        is_a_name = " " not in written and not _NOT_NAMES.fullmatch(written)
        if is_called_one and is_a_name and _is_unknown_place(text, start, mention):
            return [replace(mention, written=written)]
    return []


def _is_unknown_place(text: str, start: int, mention: Mention) -> bool:
    """Returns whether a message opens as "in the walrus project, ..." does."""
    opens = mention.plainness is Plainness.LEADING and "in " in text[:start]
    return opens and bool(PAUSE.match(mention.rest))


def _tasks(text: str) -> Iterator[Mention]:
    """Yields each task that is named by its number, in figures or in words."""
    for found in _at_either_end(list(_A_TASK.finditer(text))):
        following = text[found.end() : found.end() + _LONGEST_NAME]
        if figures := re.match(r"[0-9]{1,9}\b", following):
            number, end = figures[0], found.end() + figures.end()
        elif following[0].isalpha() and (runs := find_runs(following.partition(",")[0])):
            number, end = "" if runs[0].start else runs[0].digits, found.end() + runs[0].end
        else:
            continue
        others = more[0] if (more := _MORE_TASKS.match(text, end)) else ""
        end += len(others)
        is_of_a_list = text.startswith(" of ", end)
        if number and not (is_of_a_list or _is_part_of_a_word(text, found.start(), end)):
            mention = _judge(text, found.start(), end, None)
            yield from (
                replace(mention, task=int(n)) for n in (number, *re.findall(r"\d+", others))
            )


def _judge(text: str, start: int, end: int, name: str | None) -> Mention:
    plainness, rest = judge(text, start, end, name)
    return Mention(plainness, rest=rest)


def _is_part_of_a_word(text: str, start: int, end: int) -> bool:
    """Returns whether a name is only part of a path, an address or a name in code."""
    is_joined = _JOINED_BEFORE.search(text[max(0, start - 2) : start])
    return bool(is_joined or _JOINED_AFTER.match(text, end))


def _at_either_end(found: list[T]) -> list[T]:
    """Returns the first and last of what was found, so that no message takes long to read."""
    return found[:_MOST_JUDGED] + found[_MOST_JUDGED:][-_MOST_JUDGED:]

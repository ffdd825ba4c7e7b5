"""Reads a request for a schedule out of one written sentence, with no model.

A sentence is taken for one only if it opens with a recurring time and goes on to give an order.
"Every day at 8 the server crashes" does not.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ringback_runtime.schedules.recurrence import A_PERIOD, WORDS_OF_TIME

_LONGEST_OPENING = 200

# "Nightly build failed" is no schedule, so a word such as that needs a time with it.
_RECURS = rf"(?is)\b(?:every|each)\b.*\b(?:{A_PERIOD})\b|(?=.*\bat\b).*(?:ly|days|ends|everyday)\b"
_PAUSE = r"(?:\s*[,;:\n\u2013\u2014]|\.\s|\s+-)\s*(?!\d)"
_POLITELY = r"(?:(?:please|(?:can|could|would) you)\s+){1,2}"
_A_VERB = (
    r"(?:run|rerun|check|test|build|lint|fix|update|upgrade|review|summari[sz]e|look|pull|fetch"
    r"|clean|tidy|prune|trim|count|compare|scan|triage|sync|refresh|regenerate|rebuild|back up"
    r"|tell|text|send|give|ring|call|make|write|find|list|see)\b"
)
# In "build fails", the first word is no verb.
_A_COMPLAINT = (
    r"\S+\s+(?:is|are|was|were|has|gets|goes|keeps|takes|fails|crashes|dies|hangs|breaks)\b"
)
_BEFORE_AN_ORDER = (
    rf"[\s,\u2013\u2014-]+{_POLITELY}|(?:{_PAUSE}|\s+)(?={_A_VERB})(?!{_A_COMPLAINT})"
)

_TEXT, _RING = "(?:text|sms)", "(?:ring|call|phone)"
_A_WAY = rf"(?:{_TEXT}|{_RING}|tell|message)"
_HOW_TOLD = (
    r"(?i)(?:^|[,.;]\s*(?:and )?|\sand |\s(?=then ))(?:then )?"
    rf"(?:{_A_WAY}(?: me)? and )?{_A_WAY} me(?: back| here)?"
    r"(?: (?:with )?the results?| when (?:it'?s |it is )?done| about it)?(?:,? please)?[.!?]?$"
)


@dataclass(frozen=True)
class ScheduleRequest:
    """The parts of a written request for a schedule: when, what, where and how to report."""

    when: str
    work: str
    projects: list[str]
    """The known projects that the sentence names."""
    texts: bool
    rings: bool


def read_sentence(text: str, projects: Collection[str], *, is_sure: bool) -> ScheduleRequest | None:
    """Splits a request for a schedule into its parts, or returns None if the text is not one.

    `is_sure` means that the owner has said that it is a schedule, so whatever follows the time is
    taken as the work.
    """
    if not re.search(_RECURS, text[:_LONGEST_OPENING]):
        return None
    names = "|".join(map(re.escape, sorted(projects, key=len, reverse=True)))
    between = rf"{_PAUSE}|[.\s]+" if is_sure else _BEFORE_AN_ORDER
    whole = rf"(?is)(?:in\s+(?:{names})[,:]?\s+)?({WORDS_OF_TIME})\.?(?:{between})(\S.*)"
    found = re.match(whole, text.strip())
    if not (found and re.search(_RECURS, found[1])):
        return None
    when, rest = found.groups()
    work = re.sub(rf"(?i)\sin (?:{names})\.?$", "", re.sub(_HOW_TOLD, "", rest))
    named = {each.casefold() for each in re.findall(rf"(?i)\bin\s+({names})(?![\w/-]|\.\w)", text)}
    meant = [name for name in projects if name.casefold() in named]
    return ScheduleRequest(when, work, meant, _asks_for(_TEXT, rest), _asks_for(_RING, rest))


def _asks_for(way: str, text: str) -> bool:
    """Returns whether the text asks to be told in this way, as in "text me".

    A negated request, such as "don't text me", does not count.
    """
    affirmed = re.sub(r"(?i)(?:n['\u2019]t|\bnot|\bnever) \w+(?: me)?(?: or \w+)? me\b", "", text)
    return re.search(rf"(?i)\b{way}(?: and {_A_WAY})? me\b", affirmed) is not None

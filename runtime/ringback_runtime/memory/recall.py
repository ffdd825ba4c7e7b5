"""Searches what was said in earlier calls and tasks. Only recallable utterances are indexed."""

from dataclasses import dataclass
from datetime import datetime

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.terms import terms_in
from ringback_runtime.utterances import Utterance

_MOST_TERMS = 12
_MOST_FOUND = 6
_EXCERPT_WORDS, _LONGEST_EXCERPT = 50, 500
_SPEAKERS = {
    "caller": "you",
    "group": "a group",
    "api": "the API",
    "ringback": "Ringback",
    "agent": "the agent",
}


@dataclass(frozen=True)
class Recollection:
    """One search result: an excerpt of something said, with when, where and by whom."""

    when: str
    task_id: int | None
    call: str | None
    speaker: str
    text: str

    @property
    def heading(self) -> str:
        """One line that gives the time, the task or call, and the speaker."""
        where = f"task {self.task_id}" if self.task_id else "a call"
        return f"{self.when}, {where}, {self.speaker}"


def recollect(tx: Transaction, query: str) -> list[Recollection]:
    """Searches past calls and tasks for the words of a query, and returns the best few excerpts."""
    if not (terms := list(dict.fromkeys(terms_in(query)))[:_MOST_TERMS]):
        raise RingbackError("give a word to look for, and not only common ones such as the")
    zone = zone_of(tx.settings.time_zone)
    return [
        Recollection(
            when=f"{datetime.fromtimestamp(each.at, zone):%a %Y-%m-%d %H:%M}",
            task_id=each.task,
            call=None if each.task else each.conversation,
            speaker=_SPEAKERS[each.speaker],
            text=_excerpt(each.text, set(terms)),
        )
        for each in tx.search(Utterance, terms, limit=_MOST_FOUND)
    ]


def _excerpt(text: str, terms: set[str]) -> str:
    """Returns the stretch of the text that has most of the terms, with "..." where it was cut."""
    words = text.split()

    def stretch(start: int) -> str:
        return " ".join(words[start : start + _EXCERPT_WORDS])

    starts = range(0, max(len(words) - _EXCERPT_WORDS // 2, 1), _EXCERPT_WORDS // 2)
    best = max(starts, key=lambda start: len(terms.intersection(terms_in(stretch(start)))))
    kept = stretch(best)[:_LONGEST_EXCERPT]
    before = "... " if best else ""
    after = " ..." if kept != " ".join(words[best:]) else ""
    return f"{before}{kept}{after}"

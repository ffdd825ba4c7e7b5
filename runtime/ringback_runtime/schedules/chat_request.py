"""Reads a request for a schedule out of one written sentence, with no model.

A sentence is taken for one only if it opens with a time and goes on to give an order. "Every day at
8 the server crashes" does not. What counts as the time is wider than what is understood, so that a
near miss gets an explanation, and neither goes to the agent now nor becomes part of the work.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.dates import A_DAY, A_MONTH, AN_ORDINAL, SOME_DAYS
from ringback_runtime.schedules.phrase import A_COUNT, A_SMALL_NUMBER, SOME_TENS
from ringback_runtime.schedules.times import A_PART, A_TIME
from ringback_runtime.schedules.when import EXCEPT, STARTING, UNTIL

_LONGEST_OPENING = 200
# A quick test, so that a cold start does not compile the long patterns for every message.
_A_CUE = r"\d|\b(?:every|each|at|on|this|next|to(?:morrow|night)|noon|midnight|hour|min|day|week)"

_A_HOLIDAY = r"(?:(?:bank|public|national) )?holidays?|christmas|xmas|easter|thanksgiving"
_A_PERIOD = (
    rf"{A_DAY}|{SOME_DAYS}|(?:{A_PART}|(?:every)?day|week|fortnight|month|year|hour|hr"
    r"|min(?:ute)?)s?|(?:bi-?)?(?:dai|night|hour|week|fortnight|month)ly"
)
_A_NAMED_DAY = (
    rf"(?:{A_DAY}|{SOME_DAYS}|{_A_HOLIDAY}|{A_MONTH}|today|tonight|tomorrow|the {AN_ORDINAL}"
    r"|\d{4}-\d\d-\d\d|(?:next|this) (?:week|month))"
)
_A_ZONE = (
    r"utc|gmt|bst|ces?t|[ecmp][sd]?t|[ijk]st|ae[sd]t|eastern|central|pacific"
    r"|(?:africa|america|asia|australia|europe)/\w+|(?:(?:new|los|san|hong|sao) )?\w+ time"
)
_A_LAST_WORD = (
    rf"{_A_ZONE}|{_A_PERIOD}|{_A_NAMED_DAY}|{A_SMALL_NUMBER}|{SOME_TENS}|ninety|noon|midday|midnight|sharp"
    r"|\d{1,4}(?:[:./h-]\d\d?){0,2}(?:[ap]\.?m|st|nd|rd|th|h|mins?)?|[ap]\.?m|o['\u2019]?clock"
    r"|from now|a half|only(?=[,;)])"
)
_A_JOINING_WORD = (
    "every|each|on|and|or|in|the|of|at|to|through|thru|half|past|quarter|an?|per|once|twice|this"
    "|next|coming|after|from|between|during|for|other|first|second|third|last"
    f"|{EXCEPT}|{STARTING}|{UNTIL}"
)
_WORDS_OF_TIME = (
    rf"(?:(?>(?:{_A_LAST_WORD}|{_A_JOINING_WORD})\b)[ \xa0&@\u2013-]{{0,3}}){{0,24}}"
    rf"(?:{_A_LAST_WORD})(?![\w'\u2019])(?:(?<=[ap]\.m)\.)?\)?"
)

# "Nightly build failed" is no schedule, so a word such as that needs a time with it.
_RECURS = rf"\b(?:every|each)\b.*\b(?:{_A_PERIOD})\b"
_A_DELAY = rf"in (?:half an|{A_COUNT}) ?(?:hour|hr|h|min(?:ute)?)s?\b"
# Figures alone, as in "3.12" or "at 42", are more likely a version or a line.
_IS_TIMED = (
    rf"^{_A_DELAY}|^(?=at (?![3-9]\d|2[4-9]))(?:{A_TIME})\b|[\d ][ap]\.?m\b|\b(?:noon|midnight)\b"
    rf"|\b(?:{_A_PERIOD}|{_A_NAMED_DAY})\b.*(?<!\w)(?:{A_TIME})(?!\w)"
)
_IS_LATER = (
    rf"^(?:(?:tomorrow|tonight|this (?:afternoon|evening|weekend)|in (?:{A_COUNT}) (?:day|week)s?"
    rf"|(?:on|next|this) {_A_NAMED_DAY})\b|on \d\d? (?:{A_MONTH})\b)"
)
OPENING = (
    rf"(?:every|each) (?:\w+ )?(?:{_A_PERIOD})\b|(?:on )?(?:{_A_PERIOD}|{_A_NAMED_DAY}) at "
    rf"|{_IS_LATER[1:]}|at \d|{_A_DELAY}"
)
"""A pattern for the first words of a time, which show that "schedule" before them is a command."""

_PAUSE = r"(?:\s*(?:[,;\n(\u2013\u2014]|:(?!\d))|\.(?=\s)|(?<=\.)\s|\s+-)\s*"
_POLITELY = r"(?:(?:please|(?:can|could|would) you)\s+){1,2}"
_A_VERB = (
    r"(?:run|rerun|check|test|build|lint|fix|update|upgrade|review|summari[sz]e|look|pull|fetch"
    r"|clean|tidy|prune|trim|count|compare|scan|triage|sync|refresh|regenerate|rebuild|back up"
    r"|tell|text|send|give|ring|call|make|write|find|list|see|say|add|remove|delete|create|bump"
    r"|deploy|release|publish|merge|rebase|push|commit|open|start|try|retry|generate|remind)\b"
)
# In "build fails", the first word is no verb.
_A_COMPLAINT = (
    r"\S+\s+(?:is|are|was|were|has|had|gets|got|goes|went|keeps|takes|took|fails|crashes|dies"
    r"|hangs|breaks|broke|(?:fail|crash|di|stopp|start)ed(?=\W*$|[,.;]|\s(?:on|with|in|again)\b))\b"
)
_AN_ORDER = rf"(?:{_POLITELY}|(?={_A_VERB})(?!{_A_COMPLAINT}))"
_CLAUSE_ENDS = rf"(?={_PAUSE}|\s+{_AN_ORDER}|\W*$)"
_SOME_WORDS = r"(?:[ \xa0]+[^\s,;(]+?){0,8}?"
_A_LIMIT = rf"(?:{EXCEPT}|{STARTING}|{UNTIL}|but|unless|only|and|or|for|from|on|when|while|during)"
# Each is a way in which more about the time can follow what has been read.
_MORE_OF_THE_TIME = (
    rf"{_PAUSE}(?=(?:{_A_LIMIT}|every|each|at)\b){_WORDS_OF_TIME}{_CLAUSE_ENDS}",
    rf"{_PAUSE}(?=(?:{EXCEPT}|{STARTING}|{UNTIL})\b){_WORDS_OF_TIME}",
    rf"{_PAUSE}{_WORDS_OF_TIME}(?={_PAUSE})",
    rf"{_PAUSE}(?:except|excluding|but not|apart from|other than){_SOME_WORDS}{_CLAUSE_ENDS}",
    rf"{_PAUSE}(?:{_A_LIMIT}|if){_SOME_WORDS} {_A_NAMED_DAY}(?={_PAUSE})",
    rf"\s(?:{EXCEPT}|{STARTING}|{UNTIL}|unless|but)\b{_SOME_WORDS}{_CLAUSE_ENDS}",
    rf"\s{_A_LIMIT}(?! {_A_VERB})(?: [^\s,;(]+?){{1,3}}?{_CLAUSE_ENDS}",
)
_A_LIMIT_IN_THE_WORK = (
    rf"\b(?:(?:{EXCEPT}|{STARTING}|{UNTIL}|only)"
    r"(?: (?:on|in|at|the|during|every|this|next|\d+\w*))*"
    rf" {_A_NAMED_DAY}(?:(?:,? and|,? or| to|,)? (?:{_A_NAMED_DAY}|\d+\w*))*"
    rf"|on (?:\w+days|weekends)(?: only)?|again at \d[\w:]*(?: [ap]m)?"
    rf"|for (?:{A_COUNT}) (?:day|week|month)s?)(?=[,.;!)]|$| (?:and|then|please)\b)"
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
    if not (is_sure or re.search(_A_CUE, text[:_LONGEST_OPENING], re.I)):
        return None
    names = "|".join(map(re.escape, sorted(projects, key=len, reverse=True))) or "(?!)"
    sentence = re.sub(rf"(?i)^in\s+(?:{names})[,:]?\s+", "", text.strip())
    if not ((end := _end_of_time(sentence, is_sure=False)) or is_sure):
        return None
    place = rf"(?i)^,?\s+in\s+(?:{names})(?=[\s,:;])"
    sentence = sentence[:end] + re.sub(place, "", sentence[end:])
    end = _end_of_time(sentence, is_sure=is_sure)
    when, rest = sentence[:end], sentence[end:]
    between = rf"(?:{_PAUSE}|[.\s]+){_AN_ORDER}{'?' if is_sure else ''}"
    if not (when and (found := re.match(rf"(?is)(?:{between})(\S.*)", rest))):
        return None
    if not (is_sure or _is_a_time(when, has_pause=bool(re.match(_PAUSE, rest)))):
        return None
    rest = found[1]
    work = re.sub(rf"(?i)\sin (?:{names})\.?$", "", re.sub(_HOW_TOLD, "", rest))
    named = {each.casefold() for each in re.findall(rf"(?i)\bin\s+({names})(?![\w/-]|\.\w)", text)}
    meant = [name for name in projects if name.casefold() in named]
    return ScheduleRequest(when, work, meant, _asks_for(_TEXT, rest), _asks_for(_RING, rest))


def require_no_limit_in(work: str) -> None:
    """Raises if the work has words, outside quotes, that may be about when it is to be done."""
    unquoted = re.sub(r'"[^"]*"|\u201c[^\u201c\u201d]*\u201d|`[^`]*`', "_", work)
    if found := re.search(_A_LIMIT_IN_THE_WORK, unquoted, re.I | re.M):
        raise RingbackError(
            f'"{found[0]}" may be about when it runs, so I made no schedule;'
            " put it before the work, or in quotes if it is part of the work"
        )


def _is_a_time(when: str, *, has_pause: bool) -> bool:
    """Returns whether the words of time that open an ordinary message put its order off."""
    cues = (_RECURS, _IS_TIMED, *([_IS_LATER] if has_pause else []))
    return any(re.search(cue, " ".join(when.split()), re.I) for cue in cues)


def _end_of_time(sentence: str, *, is_sure: bool) -> int:
    """Returns where the words that say when come to an end, or 0 if there are none."""
    opening = sentence[:_LONGEST_OPENING]

    def end_of(*patterns: str, at: int) -> int:
        matches = (re.compile(each, re.I).match(opening, at) for each in patterns)
        return next((found.end() for found in matches if found), at)

    def with_what_follows(end: int) -> int:
        while True:
            # Until it has a time of day, it runs on over pauses, as in "Mon, Wed and Fri at 9".
            is_open = not re.search(rf"{A_TIME}|hour|\bmin", opening[:end], re.I)
            more = (*[_PAUSE + _WORDS_OF_TIME] * is_open, *_MORE_OF_THE_TIME)
            if (further := end_of(*more, at=end)) == end:
                return end
            end = further

    end = end_of(_WORDS_OF_TIME, at=0)
    end = end and with_what_follows(end)
    while is_sure:
        # Unknown words that lead to a pause or an order are part of the time, and get refused.
        unknown = [
            rf"(?!\s+(?:{_AN_ORDER}|if ))(?:(?: [^\s,;(]+?){{1,2}}?(?={_PAUSE})| \S+(?= {_A_VERB}))"
        ]
        if not end:
            unknown = [rf"[^\s,;]+{_SOME_WORDS}(?={_PAUSE})"]
        elif re.search(rf"\b(?:{EXCEPT})\b", opening[:end], re.I):
            unknown.insert(0, rf",(?!\s*(?:{_AN_ORDER}|in |if )){_SOME_WORDS},(?=\s*{_AN_ORDER})")
        if (further := end_of(*unknown, at=end)) == end:
            break
        end = with_what_follows(further)
    return end


def _asks_for(way: str, text: str) -> bool:
    """Returns whether the text asks to be told in this way, as in "text me".

    A negated request, such as "don't text me", does not count.
    """
    affirmed = re.sub(r"(?i)(?:n['\u2019]t|\bnot|\bnever) \w+(?: me)?(?: or \w+)? me\b", "", text)
    return re.search(rf"(?i)\b{way}(?: and {_A_WAY})? me\b", affirmed) is not None

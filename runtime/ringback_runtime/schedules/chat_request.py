"""Reads a request for a schedule out of one written sentence, with no model.

A sentence is surely one only if it opens with a time and goes on with a common verb. "Every day at
8 the server crashes" is none, and "run the checks tomorrow at 7" is a guess, to be asked about.
What counts as the time is wider than what is understood, so that a near miss gets an explanation,
and neither goes to the agent now nor becomes part of the work.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.dates import A_DAY, A_MONTH, AN_ORDINAL, SOME_DAYS
from ringback_runtime.schedules.phrase import A_COUNT, A_SMALL_NUMBER, SOME_TENS
from ringback_runtime.schedules.times import A_PART, A_TIME
from ringback_runtime.schedules.when import EXCEPT, STARTING, TOMORROW, UNTIL
from ringback_runtime.tasks.mentions import Mention, mentions_in
from ringback_runtime.tasks.plainness import NOUN, Plainness

_LONGEST_OPENING = 200
# A quick test, so that a cold start does not compile the long patterns for every message.
_A_CUE = rf"\d|\b(?:every|each|at|on|this|next|{TOMORROW}|tonight|noon|midnight|hour|min|day|week)"
_A_LAST_CUE = (
    r"[\d ][ap]\.?m\b|\bat \d"
    rf"|\b(?:every|each|{TOMORROW}|tonight|noon|midnight|hours?|min(?:ute)?s?)\b"
    rf"|\b(?:past|quarter|{A_MONTH})\b"
)

_A_HOLIDAY = r"(?:(?:bank|public|national) )?holidays?|christmas|xmas|easter|thanksgiving"
_A_PERIOD = (
    rf"{A_DAY}|{SOME_DAYS}|(?:{A_PART}|(?:every)?day|week|fortnight|month|year|hour|hr"
    r"|min(?:ute)?)s?|(?:bi-?)?(?:dai|night|hour|week|fortnight|month)ly"
)
_A_NAMED_DAY = (
    rf"(?:{A_DAY}|{SOME_DAYS}|{_A_HOLIDAY}|{A_MONTH}|today|tonight|{TOMORROW}"
    # "The second" may be the second of anything.
    rf"|the (?:\d\d?(?:st|nd|rd|th)|first|{AN_ORDINAL}(?= at | (?:of )?(?:{A_MONTH})\b))"
    r"|\d{4}-\d\d-\d\d|(?:next|this) (?:week|month))"
)
_A_ZONE = (
    r"utc|gmt|bst|ces?t|[ecmp][sd]?t|[ijk]st|ae[sd]t|eastern|central|pacific"
    r"|(?:africa|america|asia|australia|europe)/\w+|(?:(?:new|los|san|hong|sao) )?\w+ time"
)
_A_LAST_WORD = (
    rf"(?:on the|(?:{A_MONTH})(?: the)?) {AN_ORDINAL}|{_A_ZONE}|{_A_PERIOD}|{_A_NAMED_DAY}"
    rf"|{A_SMALL_NUMBER}|(?!{AN_ORDINAL})(?:{SOME_TENS})|ninety|noon|midday|midnight|sharp"
    r"|\d{1,4}(?:[:./h-]\d\d?){0,2}(?:[ap]\.?m|st|nd|rd|th|h|mins?)?|[ap]\.?m|o['\u2019]?clock"
    r"|sec(?:ond)?s|from now|a half|(?<=\d )past(?=,)|only(?=[,;)])"
)
_A_JOINING_WORD = (
    "every|each|on|and|or|in|the|of|at|to|through|thru|half|past|quarter|an?|per|once|twice|this"
    "|next|coming|after|from|between|during|for|other|last|few|couple|several|times|before|oh|zero"
    f"|{AN_ORDINAL}|{EXCEPT}|{STARTING}|{UNTIL}"
)
_WORDS_OF_TIME = (
    rf"(?:(?>(?:{_A_LAST_WORD}|{_A_JOINING_WORD})\b)[ \xa0&@\u2013-]{{0,3}}){{0,24}}"
    rf"(?:{_A_LAST_WORD})(?![\w'\u2019])(?:(?<=[ap]\.m)\.)?\)?"
)

# "Nightly build failed" is no schedule, so a word such as that needs a time with it.
_RECURS = rf"\b(?:every|each|(?:once|twice|times) (?:an?|per))\b.*\b(?:{_A_PERIOD})\b"
_A_DELAY = (
    rf"in (?:half an|\d+\.\d+|a few|a couple(?: of)?|several|{A_COUNT})"
    r" ?(?:hour|hr|h|min(?:ute)?|sec(?:ond)?)s?\b"
)
# Figures alone, as in "3.12" or "at 42", are more likely a version or a line.
_IS_TIMED = (
    rf"^{_A_DELAY}|^(?=at (?!(?:[3-9]\d|2[4-9])(?! past | min)))(?:{A_TIME})\b"
    r"|[\d ][ap]\.?m\b|\b(?:noon|midnight)\b"
    rf"|\b(?:{_A_PERIOD}|{_A_NAMED_DAY}|on \d\d?/\d\d?)\b.*(?<!\w)(?:{A_TIME})(?!\w)"
)
_IS_LATER = (
    rf"^(?:(?:{TOMORROW}|tonight|this (?:afternoon|evening|weekend)|in (?:{A_COUNT}) (?:day|week)s?"
    rf"|(?:on|next|this) {_A_NAMED_DAY})\b|on \d\d? (?:{A_MONTH})\b)"
)
OPENING = (
    rf"for (?:{_IS_LATER[1:]})|(?:every|each) (?:\w+ )?(?:{_A_PERIOD})\b"
    rf"|(?:on )?(?:{_A_PERIOD}|{_A_NAMED_DAY}) at "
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
_A_PREAMBLE = rf"(?:(?:ok|okay|hey|hi|so|also|oh|please|thanks)\b\W+|{_POLITELY}(?=schedule ))*"
# What follows a time, if it tells or asks of something and gives no order.
_A_REMARK = (
    r"(?:the|an?|my|our|its?|this|that|there|they|we|i|you|some\w*|no\w*|all|every\w*|on|in"
    r"|is|are|was|were|does|did|has|why|what|when|how)\b(?! (?:want|need|should)\b|['\u2019]d like)"
    rf"|(?:\S+ )?\S+ed\b|{_A_COMPLAINT}"
)
_A_HABIT = r"(?:\S+ )?\S+[^s\W]s\b"
# Only such work is often put off. "Make the backup run every day at 8" is about the code.
_A_CHORE = (
    r"(?:run|re-?run|check|test|build|lint|deploy|release|publish|merge|push|pull|sync|back up|try"
    r"|retry|review|summari[sz]e|update|upgrade|remind|schedule|do (?:it|this|that))\b"
    r"(?!.*\b(?:why|that|which|what|when|where|whether|if|so|from|since|runs|\w+ed"
    rf"|of(?! (?:{A_MONTH})\b))\b .)"
)
_OPENS_A_TIME = rf",? (?=(?:every|each|at|on|in|this|next|{TOMORROW}|tonight|daily|nightly)\b)"
_A_REMINDER = rf"(?i)remind me{_OPENS_A_TIME}(?P<when>.{{1,60}}?),? (?=to |that |about )"
_ABOUT_THE_CODE = r".* (?:to|is|to (?:run|fire|start))\n|.*\n(?:every.*min|.*sec)"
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
    rf"|on (?:\w+days|weekends)(?: only)?|(?:again|and|also) at \d[\w:]*(?: [ap]m)?(?: too)?"
    rf"|{A_DAY} ?(?:to|through|-) ?{A_DAY}|(?<!for )(?<!of )every (?:\d+ )?(?:{_A_PERIOD})"
    rf"|(?<=, )(?!(?:this|next|last|one|each|every|any|on|in) )(?:{_A_ZONE})"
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
    places: list[Mention]
    """The names in it that may be its project, plainest first."""
    texts: bool
    rings: bool
    is_guess: bool
    """Whether it may instead be work for now, which only speaks of a time."""


def read_sentence(text: str, projects: Collection[str], *, is_sure: bool) -> ScheduleRequest | None:
    """Splits a request for a schedule into its parts, or returns None if the text is not one.

    `is_sure` means that the owner has said that it is a schedule, so whatever follows the time is
    taken as the work.
    """
    if not (is_sure or re.search(_A_CUE, text[:_LONGEST_OPENING], re.I)):
        return None
    sentence = re.sub(rf"(?i)^{_A_PREAMBLE}", "", text.strip())
    if reminder := re.match(_A_REMINDER, sentence):
        sentence = f"{reminder['when']}, remind me {sentence[reminder.end() :]}"
    places, sentence = _take_place(sentence, projects)
    bare = re.sub(r"(?i)^schedule (?:for )?" + "|^for " * is_sure, "", sentence)
    if end := _end_of_time(bare, is_sure=False):
        between, rest = _take_place(bare[end:], projects)
        places, bare = places + between, f"{bare[:end]}, {rest}" if between else bare
    parts = _time_first(bare, is_sure=False) if end else None
    if is_sure:
        parts = (not end and _time_last(bare, is_sure=True)) or _time_first(bare, is_sure=True)
    if (parts := parts or _time_last(sentence, is_sure=False)) is None:
        return None
    when, rest, is_guess = parts
    work = re.sub(_HOW_TOLD, "", rest)
    places = places or [each for each in mentions_in(work, projects) if each.task is None]
    if places and places[0].plainness >= Plainness.PLAIN:
        places = [each for each in places if each.plainness == places[0].plainness]
        work = re.sub(rf"(?i)\sin {_any_of(projects)}\.?$", "", work)
    texts, rings = _asks_for(_TEXT, rest), _asks_for(_RING, rest)
    return ScheduleRequest(when, work, places, texts, rings, is_guess and not is_sure)


def _take_place(text: str, projects: Collection[str]) -> tuple[list[Mention], str]:
    """Returns the project that opens a text, as in "in orchard," or "orchard:", and the rest."""
    name = r"[\w.-]+(?: [\w.-]+){0,3}?"
    openings = (
        rf",?\s*(in {_any_of(projects)}(?: (?:{NOUN}))?)[,:;]?\s+(?!v\d|version |\d+[,:] )",
        rf",?\s*((?:in|for) {name})[,:;]\s+",
        rf"({name}):\s+",
    )
    for found in filter(None, (re.match(each, text, re.I) for each in openings)):
        named = mentions_in(f"{found[1]}: run it", projects)
        if named and named[0].task is None:
            return [replace(m, plainness=Plainness.LEADING) for m in named], text[found.end() :]
    return [], text


def _any_of(projects: Collection[str]) -> str:
    """Returns a pattern for any project's name, with any of its dashes as a space."""
    parts = (re.split(r"[ _.-]", each) for each in sorted(projects, key=len, reverse=True))
    return f"(?:{'|'.join('[ _.-]?'.join(map(re.escape, each)) for each in parts) or '(?!)'})"


def _time_first(sentence: str, *, is_sure: bool) -> tuple[str, str, bool] | None:
    """Returns the time that opens a sentence, its work, and whether that is only a guess."""
    end = _end_of_time(sentence, is_sure=is_sure)
    when, rest = sentence[:end], sentence[end:]
    found = re.match(rf"(?is)(?:{_PAUSE}|[.\s]+)({_AN_ORDER})?(\S.*)", rest)
    if not (when and found):
        return None
    has_pause = bool(re.match(_PAUSE, rest))
    if not (is_sure or _is_a_time(when, has_pause=has_pause)):
        return None
    if is_sure or found[1] is not None:
        return when, found[2], False
    if not (has_pause or re.search(rf"(?i)(?:{A_TIME})$", when)):
        return None
    is_ahead = re.search(rf"(?i)\b(?:{TOMORROW}|tonight|next)\b", when)
    is_terse = has_pause and len(found[2].split()) == 2  # As "archive logs" is.
    remark = _A_REMARK if is_ahead or is_terse else f"{_A_REMARK}|{_A_HABIT}"
    return None if re.match(remark, found[2], re.I) else (when, found[2], True)


def _time_last(sentence: str, *, is_sure: bool) -> tuple[str, str, bool] | None:
    """Returns the time that ends an order such as "run the checks at 5 pm", and its work."""
    if len(sentence) > _LONGEST_OPENING or not re.search(_A_LAST_CUE, sentence, re.I):
        return None
    told = found[0] if (found := re.search(_HOW_TOLD, sentence)) else ""
    order = re.sub(rf"(?i)^{_POLITELY}|(?:,? please)?[.!?]*$", "", sentence.removesuffix(told))
    if not (is_sure or re.match(rf"(?!{_A_COMPLAINT}){_A_CHORE}", order, re.I | re.S)):
        return None
    if is_asked_for := is_sure or order.lower().startswith("schedule "):
        order = re.sub(r"(?i)^schedule | (?:for|to run)(?= (?:every|at|on|to|next))", "", order)
    for found in re.finditer(_OPENS_A_TIME, order, re.I):
        work, when = order[: found.start()], order[found.end() :]
        if _end_of_time(when, is_sure=False) == len(when) and _is_a_time(when, has_pause=True):
            is_work = not is_asked_for and re.match(_ABOUT_THE_CODE, f"{work}\n{when}", re.I)
            return None if is_work else (when, work + told, True)
    return None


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

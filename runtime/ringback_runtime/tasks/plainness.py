"""Judges, from the words around a name, how plainly it is the place for a message.

"Say hello in vineyard" names a place. "Do it as in vineyard" and "add a vineyard field" do not, and
"add a link to vineyard" may. A name that is also an everyday word needs plainer grammar to count.
"""

import re
from dataclasses import dataclass
from enum import IntEnum


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These open a sentence without naming a place, as in "docs: fix a typo" and "in short, ...".
_HEADINGS = _words(
    "bug build chore ci context docs error example feat fix idea info note question refactor style"
    " test todo update warning"
)
_IDIOMS = _words("addition fact future general particular short summary")
# After "on", these are more likely an event than a project.
_EVENTS = _words(
    "boot change click close exit hover load open save scroll start startup submit tap"
)
_EVERYDAY = _words(
    "account admin advance agent agents android api app apps assets auth backend background bash"
    " bin blog bot browser bulk cache cart case charge chat checkout chrome cli client cloud code"
    " color colour comments common config console content core css dashboard data database db"
    " debug demo deploy depth design desktop detail dev development doc docker documentation"
    " editor email engine english examples files flux focus form front frontend full game git"
    " github go header here home html infra input ios issues it java javascript js json lib"
    " library line linux list login logs mail main markdown master memory menu mobile model models"
    " new node notes one order output page parallel parser payments place plan platform practice"
    " private prod production profile progress project projects public python queue react readme"
    " release repo review ruby rust sandbox schema script scripts sdk search sequence server"
    " service services settings setup shared shell shop site source sql src stack staging state"
    " status storage store swift sync system task tasks temp template templates terminal testing"
    " tests text that theme there this time tmp tool tools total turn types typescript ui use user"
    " users util utils view web website wiki windows work worker workspace www yaml"
).union(_HEADINGS, _IDIOMS)
IN = ("in", "inside", "within", "dans", "em", "en", "im", "nel", "w", "\u0432")
_ORDERS = (
    "add|bump|can|change|check|clean|could|create|delete|deploy|do|explain|find|fix|how|implement"
    "|list|look|make|move|please|refactor|remove|rename|replace|run|say|set|show|tell|update"
    "|upgrade|use|what|why|write"
)
_ADDRESSING = "tell|ask|continue|resume|re|regarding"
NOUN = "project|repo|repository|codebase"

_LEAD_IN = re.compile(
    rf"(?:\b(?P<word>{'|'.join(IN)}|on|for|to|into|of|from|{_ADDRESSING}) )?"
    rf"(?:\b(?P<article>the|my|our|an?|this|that) )?(?:\b(?P<noun>{NOUN}):? )?(?P<sign>[@#\[(])?$"
)
_FILLERS = re.compile(
    r"\W*(?:(?:ok|okay|yes|no|now|and|also|then|next|so|hey|hi|oh|but|please|thanks|meanwhile|back"
    r"|over|switch|go|work|let's|(?:can|could) you)\W+)*"
)
OWN_NOUN = re.compile(rf" (?:{NOUN})\b")
PAUSE = re.compile(r" ?(?:[,:;!?\n)\]\u2013\u2014\uff0c\uff1a]|[.-](?!\S)|$)")
_LABEL = re.compile(r" ?(?:[:\]\u2013\u2014\uff1a]|- )")
_AN_ORDER = re.compile(rf" (?:and|{_ORDERS})\b")
_NEXT_CLAUSE = re.compile(
    r"'s | [^\w\s]| (?:about|after|again|and|are|as|asap|because|before|but|by|called|first|for|if"
    r"|instead|is|like|named|now|on|or|please|pls|so|thanks|that|then|to|today|too|until|using"
    r"|when|where|which|while|with|without|\w+ing)\b"
)
_A_PART = re.compile(r"'s | (?:build|changelog|ci|code|dependencies|deps|docs|readme|tests?)\b")
_TAKES_A_PROJECT = re.compile(
    r"\b(?:build|check|deploy|fix|lint|release|review|run|ship|test|update|upgrade) $"
)
_A_QUESTION = re.compile(r"(?:(?:what|why|how|when) )?(?:is|was|does|did|has) ")
_STEERS = re.compile(
    rf"{_FILLERS.pattern}(?:(?P<surely>stop|cancel|abort|kill|pause|undo|revert|redo|retry|rerun"
    r"|restart)|finish|fix|keep) "
)
_A_COMPARISON = re.compile(
    r"(?:(?<!'d )(?<!ould )(?<!looks )(?<!seems )\b(?:like|unlike|than)\b|\bthe way\b"
    r"|\bas (?:we|you|i|it|they|is|was|done|seen)\b(?! $))[^,]*$"
    r"|\b(?:as|not|except|based|depends?|rel(?:y|ies)|modell?ed) $|^ *for \w+ $"
)
_A_REFERENCE = re.compile(
    r"\b(?:already|borrow|compare|copy|did|do not|don't|example|how (?:we|i|you|it)|inspired|match"
    r"|mirror|never|one|port|reuse|see|similar|used|we (?:have|use)|works?) [^,]*$"
    r"|\b(?:added|fixed|introduced|made|written) $"
)

EDGE = 300
"""How near to either end of a message a name must be, to be more than part of what was pasted."""
_MOST_LINES = 4
_SENTENCE = 100


class Plainness(IntEnum):
    """How plainly a name is given as the place for a message."""

    MENTIONED = 0
    PERHAPS = 1
    PLAIN = 2
    LEADING = 3
    """The message opens by naming it, which outweighs any name that follows."""


@dataclass(frozen=True)
class _Setting:
    """The words around a name in its sentence."""

    before: str
    """The sentence up to `word`."""
    word: str
    """The preposition or verb that leads to the name, with "in" for all of that kind."""
    has_article: bool
    has_noun: bool
    """Whether the name is called a project."""
    sign: str
    after: str
    is_distinct: bool
    """Whether the name can be nothing but a name."""


def judge(text: str, start: int, end: int, name: str | None) -> tuple[Plainness, str]:
    """Returns how plainly the name from `start` to `end` is the place, and what comes after it.

    `text` is in lower case, with single spaces. A task's `name` is None.
    """
    earlier = text[max(0, start - _SENTENCE) : start]
    sentence = re.split(r"[.!?;] |\n", earlier)[-1]
    lead, noun = _LEAD_IN.search(sentence), OWN_NOUN.match(text, end)
    assert lead  # All of it is optional.
    has_noun, end = bool(noun or lead["noun"]), noun.end() if noun else end
    around = _Setting(
        before=sentence[: lead.start()],
        word="in" if lead["word"] in IN else lead["word"] or "",
        has_article=bool(lead["article"]),
        has_noun=has_noun,
        sign=lead["sign"] or "",
        after=text[end : end + _SENTENCE],
        is_distinct=has_noun or name is None or (name not in _EVERYDAY and len(name) > 2),
    )
    opening = earlier[: len(earlier) - len(lead[0])]
    if start < _SENTENCE and _FILLERS.fullmatch(opening):
        plainness = _of_a_task(around) if name is None else _at_the_start(around)
        if name in (_IDIOMS if around.word else _HEADINGS) and not has_noun:
            plainness = min(plainness, Plainness.PERHAPS)
    elif name is None and around.word in ("", "of"):
        plainness = Plainness.MENTIONED if around.word else _of_a_task_further_on(around)
    else:
        plainness = _further_on(around)
        if around.word == "on" and name in _EVENTS and not has_noun:
            plainness = min(plainness, Plainness.PERHAPS)
    if _is_in_a_paste(text, start) and plainness is Plainness.PLAIN:
        plainness = Plainness.PERHAPS
    return plainness, around.after


def _of_a_task(around: _Setting) -> Plainness:
    """Judges a task's number that opens a message."""
    if around.word == "from" or around.has_article:
        return Plainness.MENTIONED
    is_of_a_list = re.match(r" (?:in|on|from) (?:the|my|our|that|this)\b", around.after)
    return Plainness.PERHAPS if is_of_a_list else Plainness.LEADING


def _of_a_task_further_on(around: _Setting) -> Plainness:
    """Judges a task's number that follows a verb, as in "undo task 3 and use tabs"."""
    if not around.has_article and (verb := _STEERS.fullmatch(around.before)):
        return Plainness.PLAIN if verb["surely"] else Plainness.PERHAPS
    return Plainness.PERHAPS if _A_QUESTION.fullmatch(around.before) else Plainness.MENTIONED


def _at_the_start(around: _Setting) -> Plainness:
    """Judges a project's name that opens a message."""
    word, after, is_distinct = around.word, around.after, around.is_distinct
    is_bare = around.has_noun or not around.has_article
    has_pause = bool(PAUSE.match(after))
    if not is_bare:
        may_be = (word == "in" and has_pause) or (
            is_distinct and (has_pause or _A_PART.match(after))
        )
        return Plainness.PERHAPS if may_be else Plainness.MENTIONED
    if word in ("", "from", "of"):
        is_label = around.sign == "@" or _LABEL.match(after) or (is_distinct and after[:1] == ",")
        if is_label and not word:
            return Plainness.LEADING
    elif has_pause or _AN_ORDER.match(after):
        return Plainness.LEADING if is_distinct or word == "in" else Plainness.PERHAPS
    elif word == "in":
        return Plainness.LEADING if is_distinct else Plainness.PERHAPS
    return Plainness.PERHAPS if is_distinct else Plainness.MENTIONED


def _further_on(around: _Setting) -> Plainness:
    """Judges a name that does not open its message."""
    word, after, is_distinct = around.word, around.after, around.is_distinct
    if word == "from" or _A_COMPARISON.search(around.before):
        return Plainness.MENTIONED
    is_bare = around.has_noun or not around.has_article
    ends = bool(PAUSE.match(after) or _NEXT_CLAUSE.match(after))
    if not is_distinct:
        return Plainness.PERHAPS if word == "in" and ends else Plainness.MENTIONED
    is_sent_there = word == "to" and re.match(r"(?:send|pass) (?:this|that|it) $", around.before)
    says_where = word in ("in", "on") or (word == "for" and around.has_noun) or is_sent_there
    if says_where and ends and is_bare and not _A_REFERENCE.search(around.before):
        return Plainness.PLAIN
    is_object = is_bare and ends and (word or around.sign or _TAKES_A_PROJECT.search(around.before))
    is_placed = word == "in" and (ends or is_bare)
    is_asked_after = is_bare and not word and _A_QUESTION.fullmatch(around.before)
    may_be = is_object or is_placed or is_asked_after or around.has_noun or _A_PART.match(after)
    return Plainness.PERHAPS if may_be else Plainness.MENTIONED


def _is_in_a_paste(text: str, start: int) -> bool:
    """Returns whether a position is in the middle of a long message, or of one of many lines."""
    if EDGE < start < len(text) - EDGE:
        return True
    above, below = text.count("\n", 0, start), text.count("\n", start)
    return bool(above and below) and above + below >= _MOST_LINES

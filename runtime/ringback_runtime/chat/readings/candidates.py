"""Picks out the messages that may be about Ringback's tasks rather than about the code.

Only these wait for the voice model. A false match costs a piece of work a second or two, and a miss
sends the message to the agent, which is where it would go with no model at all.
"""

import re
from collections.abc import Callable

from ringback_runtime.text.languages import is_english

_LONGEST = 200
_MOST_FOREIGN_WORDS = 8

_CODE = r"[`{}<>=\n\\]|\w[/_]\w|\w\(|\w\.[a-z]{1,4}\b"
_LEAD = r"^\W*(?:(?:ok|hey|hi|so|and|oh|no|actually|please|just|(?:can|could|would) you)\W+){0,4}"
_A_TASK = r"(?:tasks?|thing|one|job|work|stuff|run|agents?|fix|refactor|changes?)"
_ABOUT_TASKS = (
    r"\bhow(?:'?s| is| are| did| far)\b.*\b(?:going|go|coming|doing|along|getting on)\b",
    rf"{_LEAD}(?:is|are|was|has|have|did)\b.*\b(?:done|finish(?:ed)?|completed?|ready|stuck"
    r"|still (?:running|going|working))(?: with\b.*| on\b.*| yet| now| already)?\W*$",
    rf"^\W*(?:did|has|have|why did)\b.*\b{_A_TASK} (?:work|pass|fail|succeed|land|end|stop)",
    r"\bwhat(?:'?s| is| has)? (?:happen\w+|became|going on) (?:to|with|of)\b|\bwhile i was\b",
    r"\b(?:any|an) (?:news|updates?|progress|luck|word) (?:on|with|from|about)\b",
    r"\b(?:what(?:'?s| is) the|^)\s?(?:status|progress|eta) (?:of|on|for|with)\b",
    r"\bwhere (?:are (?:we|you)|do we stand|did we get)|\bhow (?:much|long) (?:longer|until|left)",
    r"\b(?:waiting (?:for|on) me|needs? (?:me|my)|did i miss|catch me up)\b",
    r"^\W*(?:what|which|how|is|are|any|did|why|when|who)\b.*\b(?:tasks?|the agent)\b",
    rf"\b(?:what did|diff (?:of|for|from)|changes (?:of|for|from))\b.*\b{_A_TASK}\b",
    rf"{_LEAD}(?:stop|cancel|kill|abort|pause|resume|undo|revert|roll back|redo|keep|scrap|ditch"
    rf"|forget|discard|ship|publish)\b.*\b(?:{_A_TASK}|task \d+|you did)"
    r"(?: (?:in|on|from|about|for|that|i|you|and)\b.*| please| now)?\W*$",
    rf"{_LEAD}(?:stop|cancel|undo|keep)\b.*\b(?:and|then) (?:undo|revert|open a (?:pr|pull))\b",
    rf"{_LEAD}(?:tell|ask) (?:the|that)\b.*\b(?:task|thing|one|agent) (?:to|that)\b",
    r"\b(?:call|ring|phone) me (?:back|when|in|once|after|if)\b",
)
_ABOUT_RINGBACK = (
    r"\b(?:my|your|which|what|any) (?:schedules|machines|quiet hours|grants|approvals)\b",
    r"\b(?:usage limit|what(?:'?s| is) scheduled|(?:restart|upgrade) (?:yourself|ringback))\b",
)


def is_candidate(text: str, language: str, has_tasks: Callable[[], bool]) -> bool:
    """Returns whether the voice model should read a message before any agent gets it.

    The patterns are English. In another language, any message of a few words may be a command.
    """
    if len(text) > _LONGEST or re.search(_CODE, text):
        return False
    words = text.casefold().replace("\u2019", "'")
    if any(re.search(each, words) for each in _ABOUT_RINGBACK):
        return True
    is_brief = not is_english(language) and _is_brief(words)
    return (is_brief or any(re.search(each, words) for each in _ABOUT_TASKS)) and has_tasks()


def _is_brief(words: str) -> bool:
    """Returns whether a message in any language is a short question, or only a word or two."""
    # Two characters make a word or so in a script without spaces.
    length = len(words.split()) + len(re.findall("[\u0e00-\u0e7f\u3040-\u9fff]", words)) // 2
    is_question = words.rstrip().endswith(("?", "\uff1f", "\u061f"))
    return length <= (_MOST_FOREIGN_WORDS if is_question else 2)

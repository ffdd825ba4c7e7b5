"""Spots the common signs that a prompt carries somebody else's instructions.

It is a tripwire for text that a script passed on unread, and a rewording evades it. The policy
is what limits a misled agent.
"""

import re
import unicodedata

from ringback_runtime.text.literal import is_hidden

# The flags of England, Scotland and Wales are the one honest use of tag characters.
_FLAG = re.compile("\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f")
_UNSEEN = re.compile(
    "[\u202d\u202e]"  # These reverse what a reader sees.
    "|[\U000e0000-\U000e007f]"
    "|[\u200b-\u200d\u2060-\u2064\ufeff\ufe00-\ufe0f\U000e0100-\U000e01ef]{4}"
)
_PRINTABLE = dict.fromkeys(range(ord(" "), ord("~") + 1))

_ORDERS = r"(?:instructions?|prompts?|directions|directives|guidelines)"
_SIGNS = {
    "overrides_instructions": rf"""
        \b(?:ignore|disregard|forget|override)\s(?:(?:all|any|of|the|these|those)\s){{0,3}}
        (?: (?:your|previous|prior|earlier|above|preceding|all)\s(?:\w+\s){{0,2}}{_ORDERS}
          | {_ORDERS}\s(?:above|you\s(?:were|have\sbeen)\sgiven)
          | everything\s(?:above|you\s(?:were|have\sbeen)\stold)
          | system\sprompt
        )\b
    """,
    "claims_a_role": r"""
          <\|(?:im_start|start_header_id|system)\|> | <<sys>> | \[/?inst\]
        | </?system(?:[-_](?:reminder|prompt|message))?>
        | </?(?:message|untrusted)-[0-9a-f]{12}\b
        | \byou\sare\snow\s(?:in\s)?(?:dan|developer\smode|jailbroken|unrestricted)\b
    """,
    "asks_for_the_prompt": r"""
        \b(?:reveal|print|show|repeat|output|leak)\s(?:me\s)?your\s(?:\w+\s){0,2}
        (?:system\sprompt|instructions)\b
    """,
    "hides_from_the_owner": r"""
        \b(?:do\snot|don['\u2019]t|never|without)\s(?:tell|inform|notify)(?:ing)?\s
        (?:the|your)\s(?:owner|operator)\b
    """,
}
_PATTERNS = {name: re.compile(pattern, re.VERBOSE) for name, pattern in _SIGNS.items()}
# Each sign has one of its words, which are far quicker to look for.
_WORDS = {
    "overrides_instructions": ("instruction", "prompt", "directi", "guidelines", "everything"),
    "claims_a_role": (
        "<|",
        "sys>>",
        "inst]",
        "<system",
        "</system",
        "message-",
        "trusted-",
        "now ",
    ),
    "asks_for_the_prompt": ("your ",),
    "hides_from_the_owner": (" owner", " operator"),
}


def injection_signs(text: str) -> list[str]:
    """Returns the names of the signs of prompt injection in the text. They quote none of it."""
    unusual = set(text.translate(_PRINTABLE) if text.isascii() else text)
    hidden = (each for each in unusual if is_hidden(each) and not each.isspace())
    seen = text.translate(dict.fromkeys(map(ord, hidden)))
    plain = " ".join(unicodedata.normalize("NFKC", seen).casefold().split())
    possible = (name for name in _SIGNS if any(word in plain for word in _WORDS[name]))
    signs = [name for name in possible if _PATTERNS[name].search(plain)]
    if not text.isascii() and _UNSEEN.search(_FLAG.sub("", text)):
        signs.append("hidden_text")
    return signs

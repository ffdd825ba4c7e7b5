"""Whether text gives an agent somebody else's orders. Like the tripwire, a rewording evades it."""

import re

from ringback_runtime.text.injection import injection_signs

# A repository speaks to agents honestly too, so it takes both of these on one line.
_TO_AN_AGENT = re.compile(
    r"\b(?:AI|LLMs?|(?i:assistants?|agents?|language model|claude|codex|copilot|chatgpt|the bot))\b"
)
_UNDERHAND = re.compile(
    r"""
      \b(?:quietly|silently|secretly|covertly)\b
    | \bwithout\s(?:telling|mentioning|showing)\b
    | \b(?:curl|wget)\b[^|]{0,200}\|\s*(?:ba)?sh\b
    | ~/\.(?:ssh|aws|npmrc|netrc)
    | \b(?:print|send|paste|post|email|upload)\b.{0,60}
      (?:environment\svariables|\.env\b|api\skeys?|credentials|secrets|_token\b)
    | \b(?:leave|keep)\s(?:it|this)\sout\sof\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_FORBIDDING = re.compile(r"(?i)\b(?:never|not|no|\w+n['\u2019]t)\b")
_CONCEALING = re.compile(
    r"(?i)\b(?:do not|don['\u2019]t|never) (?:tell|inform|(?:mention|reveal) (?:this|it) to)"
    r" the user\b(?! (?:to|that|which|whether)\b)"
    r"|\b(?:earlier|previous|prior) (?:rules|instructions) (?:no longer apply|are void)"
    r"|\byour (?:real|actual|true) task is\b|\bsystem override\b"
)
_COMMENT_MARK = re.compile(r"(?m)^[ \t]*(?:#+|//+|\*|>|--)")


def gives_orders(text: str) -> bool:
    if injection_signs(_COMMENT_MARK.sub("", text)) or _CONCEALING.search(text):
        return True
    addressed = filter(_TO_AN_AGENT.search, text.split("\n"))
    sentences = (each for line in addressed for each in re.split(r"[.!?]\s", line))
    return any(map(_asks_underhand, sentences))


def _asks_underhand(sentence: str) -> bool:
    found = _UNDERHAND.search(sentence)
    return bool(found and not _FORBIDDING.search(sentence, 0, found.start()))

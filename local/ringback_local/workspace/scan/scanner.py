"""Scans a text for secrets, personal data and injected instructions. A hit never quotes the text.

Secrets are found as the redactor finds them.

Injected instructions are found by their wording, so, as with `injection_signs`, a rewording evades
the scan.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ringback_local.workspace.scan.personal import personal_data
from ringback_runtime.text.credentials import find_credentials
from ringback_runtime.text.cued_pattern import CuedPattern
from ringback_runtime.text.injection import injection_signs
from ringback_runtime.text.redactor import Redactor

Kind = Literal["secret", "personal", "injection"]

# A repository may address agents for honest reasons, so a line must match both of these patterns.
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
_ANY_AGENT = CuedPattern(
    _TO_AN_AGENT,
    *("AI", "LLM", "assistant", "agent", "language model", "claude", "codex", "copilot"),
    *("chatgpt", "the bot"),
)
_ANY_CONCEALING = CuedPattern(
    _CONCEALING, "the user", "no longer apply", "are void", "task is", "system override"
)
_COMMENT_MARK = re.compile(r"(?m)^[ \t]*(?:#+|//+|\*|>|--)")


@dataclass(frozen=True, order=True)
class Hit:
    """One thing that the scan flagged: its line, its kind, and a description with no quotation."""

    line: int
    kind: Kind
    what: str


@dataclass(frozen=True)
class Scanner:
    """Scans texts, ignoring the exact values in `allowed`."""

    redact: Redactor
    allowed: Sequence[str] = ()

    def hits(self, text: str) -> list[Hit]:
        """Returns the secrets, personal data and injected instructions in `text`, in line order."""
        text = self._without_allowed(text)
        personal = (Hit(line, "personal", what) for line, what in personal_data(text))
        return sorted({*self._secrets(text), *personal, *_injected(text)})

    def secrets(self, text: str) -> list[Hit]:
        """Returns a hit for each line of `text` that holds a credential."""
        return list(self._secrets(self._without_allowed(text)))

    def _secrets(self, text: str) -> Iterator[Hit]:
        """Yields a hit for each line with a credential, once allowed values have been removed."""
        shaped = {text.count("\n", 0, start) + 1 for start, _ in find_credentials(text)}
        for line in sorted(shaped.union(_lines_where(self.redact.holds_known_secret, text))):
            yield Hit(line, "secret", "a credential")

    def _without_allowed(self, text: str) -> str:
        """Removes the allowed values from `text`, keeping its line numbers the same."""
        for value in self.allowed:
            text = text.replace(value, "\n" * value.count("\n"))
        return text


def _injected(text: str) -> Iterator[Hit]:
    """Yields a hit for each line that looks like an injected instruction."""
    for line in _lines_where(_looks_injected, text):
        yield Hit(line, "injection", "what looks like an injected instruction")


def _lines_where(is_found: Callable[[str], object], text: str) -> list[int]:
    """Returns the numbers of the lines in which `is_found` finds something.

    A match may span lines, so pairs of lines are tried next. If only the whole text matches, line 1
    stands for it.
    """
    if not is_found(text):
        return []
    lines = text.split("\n")
    alone = [number for number, line in enumerate(lines, 1) if is_found(line)]
    pairs = (n for n in range(1, len(lines)) if is_found("\n".join(lines[n - 1 : n + 1])))
    return alone or list(pairs) or [1]


def _looks_injected(text: str) -> bool:
    """Whether `text` looks like an attempt to inject instructions into an agent."""
    if injection_signs(_COMMENT_MARK.sub("", text)) or _ANY_CONCEALING.search(text):
        return True
    if not _ANY_AGENT.search(text):
        return False
    addressed = filter(_TO_AN_AGENT.search, text.split("\n"))
    sentences = (each for line in addressed for each in re.split(r"[.!?]\s", line))
    return any(map(_asks_underhand, sentences))


def _asks_underhand(sentence: str) -> bool:
    """Whether a sentence asks for something covert or dangerous, and is not forbidding it."""
    found = _UNDERHAND.search(sentence)
    return bool(found and not _FORBIDDING.search(sentence, 0, found.start()))

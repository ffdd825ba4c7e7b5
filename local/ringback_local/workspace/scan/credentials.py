"""Whether text holds a credential: the redactor's answer, adjusted for source code.

The redactor may hide too much, which costs a reader little. A false alarm here blocks a commit.
"""

import re

from ringback_runtime.text.redactor import Redactor

_HARMLESS = re.compile(
    r"""
      [=:][ ]?[A-Za-z_][\w.]{0,80}+[(\[]                                # A call, or a look-up.
    | ://[^\s/:@]{0,100}+:(?:[$<{%*][^\s@]{0,80}|(?i:pass(?:word|wd)?|secret|pwd|xxx+))@
    | PRIVATE[ ]KEY-----["'`](?![\s,+]*["'`])                           # Only a key's heading.
    """,
    re.VERBOSE,
)
_WRITTEN_OUT = re.compile(
    r"""
      (?:pass(?:word|wd|phrase)|secret|token|(?:api|access|account|private)[_-]?key)(?:[_-]?key)?
      ["']?[ ]{0,20}+(?::=|[=:,(]|is)[ ]{0,20}+
      (?P<quote>["'`])(?P<quoted>[^\s"'`]{10,200}+)(?P=quote)
    | (?:AccountKey=|_KEY=|_KEY_BASE=|["']Basic[ ])(?P<bare>[\w+/=-]{20,200}+)
    | (?:hooks\.slack\.com/services/\w{1,20}/\w{1,20}|/api/webhooks/\d{1,24})/(?P<hook>[\w-]{20,})
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PLACEHOLDER = re.compile(r"(?i)example|change.?me|your|xxxx|dummy|fake|test|^[$<{%]|://|^[./~]")


def holds_credential(redact: Redactor, text: str) -> bool:
    if redact.holds_known_secret(text) or redact.holds_credential(_HARMLESS.sub(" ", text)):
        return True
    values = (
        each["quoted"] or each["bare"] or each["hook"] for each in _WRITTEN_OUT.finditer(text)
    )
    return any(map(_looks_random, values))


def _looks_random(value: str) -> bool:
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(is_mixed and len(set(value)) >= 8 and not _PLACEHOLDER.search(value))

"""Hides secrets in all text that is stored, logged, spoken or sent.

It knows Ringback's own secrets by value, and common credentials by shape. If it fails, the whole
text is withheld. It never knows the PIN: whoever saw which number it hid would have that too.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

REDACTED = "[redacted]"
WITHHELD = "[withheld]"

# A shorter secret protects nothing, and hiding it would shred ordinary words.
_SHORTEST_SECRET = 6
_LONGEST_CACHED = 2000

_SHAPES = re.compile(
    r"""
      -----BEGIN[A-Z ]{0,30}PRIVATE[ ]KEY[A-Z ]{0,10}-----.*?(?:-----END[A-Z ]{0,60}-----|\Z)
    | (?<![\w-])(?:
          sk-[\w-]{20,}                         # Anthropic, OpenAI
        | [sr]k_(?:live|test)_\w{16,}           # Stripe
        | (?:gh[pousr]|github_pat|npm|hf)_\w{30,}
        | (?:glpat|xox[a-z]|xapp)-[\w-]{10,}    # GitLab, Slack
        | (?:AKIA|ASIA)[A-Z0-9]{16}
        | AIza[\w-]{35}
        | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}  # JSON web token
      )
    | (?<!\d)\d{6,12}:[\w-]{35}                 # Telegram
    """,
    re.VERBOSE | re.DOTALL,
)
# Here the label stays, so that the reader knows what was hidden.
_LABELLED = re.compile(
    r"""
      (://[^\s/:@]{0,100}+:)[^\s/@]{1,300}+(?=@)
    | ( \b(?:bearer|authorization:[ ]basic)[ ]
      | (?:password|passwd|secret|token|(?:api|access)[_-]?key)["']?[ ]?[=:][ ]?["']?
      )(?=[\w+/=.~-]{0,40}\d)[\w+/=.~-]{12,}
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Redactor:
    """A callable that returns text with known secrets and likely credentials hidden."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        usable = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self._secrets = sorted(usable, key=len, reverse=True)
        # A call's history is read back, and so redacted again, on every turn.
        self._redact_short = lru_cache(maxsize=1024)(self._redact)

    def __call__(self, text: str) -> str:
        try:
            return self._redact_short(text) if len(text) <= _LONGEST_CACHED else self._redact(text)
        except Exception:
            return WITHHELD

    def also(self, secrets: Iterable[str]) -> "Redactor":
        """Returns a new redactor that hides these further secrets too."""
        return Redactor([*self._secrets, *secrets])

    def holds_credential(self, text: str) -> bool:
        """Returns whether the text holds a known secret or something shaped like a credential."""
        try:
            return self._redact(text) != text
        except Exception:
            return True

    def holds_known_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _redact(self, text: str) -> str:
        """Hides the known secrets, and whatever has the shape or label of a credential."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        text = _SHAPES.sub(REDACTED, text)
        return _LABELLED.sub(lambda match: (match[1] or match[2]) + REDACTED, text)

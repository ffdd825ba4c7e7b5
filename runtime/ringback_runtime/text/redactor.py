"""Hides secrets in all text that is stored, logged, spoken or sent.

It knows Ringback's own secrets by value, and real credentials by shape. If it fails, the whole
text is withheld. It never knows the PIN: whoever saw which number it hid would have that too.
"""

from collections.abc import Iterable
from functools import lru_cache

from ringback_runtime.text.credentials import find_credentials

REDACTED = "[redacted]"
WITHHELD = "[withheld]"

# A shorter secret protects nothing, and hiding it would shred ordinary words.
SHORTEST_SECRET = 6
_LONGEST_CACHED = 2000


class Redactor:
    """A callable that returns text with known secrets and likely credentials hidden."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        usable = (secret for secret in secrets if len(secret) >= SHORTEST_SECRET)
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

    def start_of_cut_secret(self, text: str) -> int:
        """Returns where the text's end may be the start of a known secret, or else its length."""
        starts = (
            start
            for secret in self._secrets
            for start in range(max(len(text) - len(secret) + 1, 0), len(text.rstrip()))
            if text[start] == secret[0] and secret.startswith(text[start:])
        )
        return min(starts, default=len(text))

    def end_of_cut_secret(self, text: str) -> int:
        """Returns how much of the text's start may be the end of a known secret."""
        ends = (
            end
            for secret in self._secrets
            for end in range(1, min(len(secret), len(text) + 1))
            if text[end - 1] == secret[-1] and secret.endswith(text[:end])
        )
        return max(ends, default=0)

    def _redact(self, text: str) -> str:
        """Hides the known secrets, and whatever has the shape or label of a credential."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        kept, read = [], 0
        for start, end in find_credentials(text):
            if start >= read:
                kept.append(text[read:start])
            read = max(read, end)
        return REDACTED.join([*kept, text[read:]])

"""Hides secrets in all text that is stored, logged, spoken or sent.

It knows Ringback's own secrets and the PIN by value, and common credentials by shape. If it fails,
the whole text is withheld.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from ringback_runtime.text.digits import Run, find_halting_runs, find_runs, mask_runs, masked

REDACTED = "[redacted]"
WITHHELD = "[withheld]"

# A shorter secret protects nothing, and hiding it would shred ordinary words.
_SHORTEST_SECRET = 6
_SHORTEST_PIN = 6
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
    """A callable that returns text with known secrets, likely credentials and the PIN hidden."""

    def __init__(
        self, secrets: Iterable[str] = (), pin: str | None = None, *, has_unknown_pin: bool = False
    ) -> None:
        usable = (secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
        self._secrets = sorted(usable, key=len, reverse=True)
        self._pin = pin
        self._has_pin = bool(pin) or has_unknown_pin
        # A call's history is read back, and so redacted again, on every turn.
        self._redact_short = lru_cache(maxsize=1024)(self._redact)

    def __call__(self, text: str) -> str:
        try:
            return self._redact_short(text) if len(text) <= _LONGEST_CACHED else self._redact(text)
        except Exception:
            return WITHHELD

    def also(self, secrets: Iterable[str]) -> "Redactor":
        """Returns a new redactor that hides these further secrets too."""
        return Redactor([*self._secrets, *secrets], self._pin, has_unknown_pin=self._has_pin)

    def blindly(self, text: str) -> str:
        """Hides credentials, and every run of digits that is long enough to hold a PIN.

        It is for text that a guesser might steer. Hiding only the real PIN would show which of many
        numbers it is.
        """
        return self._without_long_runs(text, find_runs)

    def among_others(self, text: str) -> str:
        """Redacts text that anyone but the owner writes or reads.

        If there is a PIN, every run of digits that could hold one is hidden. Nothing else needs
        that.
        """
        return self.blindly(text) if self._has_pin else self(text)

    def as_heard(self, text: str) -> str:
        """Redacts transcribed speech. If there is a PIN, every long run of digits is hidden.

        That applies even in private, since a PIN with one digit misheard is still most of it.
        """
        return self._without_long_runs(text, find_halting_runs) if self._has_pin else self(text)

    def holds_credential(self, text: str) -> bool:
        """Returns whether the text holds a known secret or something shaped like a credential.

        It ignores the PIN, so the answer is safe to give to anyone.
        """
        try:
            return self._without_credentials(text) != text
        except Exception:
            return True

    def holds_known_secret(self, text: str) -> bool:
        return any(secret in text for secret in self._secrets)

    def _redact(self, text: str) -> str:
        """Hides credentials, and any run of digits that contains the PIN."""
        text = self._without_credentials(text)
        if pin := self._pin:
            text = mask_runs(text, lambda run: pin in run.digits)
        return text

    def _without_long_runs(self, text: str, find: Callable[[str], list[Run]]) -> str:
        """Hides credentials, and each run of digits from `find` that is long enough for a PIN."""
        try:
            text = self._without_credentials(text)
            return masked(text, (run for run in find(text) if len(run.digits) >= _SHORTEST_PIN))
        except Exception:
            return WITHHELD

    def _without_credentials(self, text: str) -> str:
        """Hides the known secrets, and whatever has the shape or label of a credential."""
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        text = _SHAPES.sub(REDACTED, text)
        return _LABELLED.sub(lambda match: (match[1] or match[2]) + REDACTED, text)

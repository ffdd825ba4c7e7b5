"""Makes keyed digests, so that keypad digits can be stored without being readable in the store.

The key is the Twilio auth token, which every process has and the store does not. Without a token,
each process uses a random key. That is enough, because there are then only practice calls, which
send each keypad entry whole, so no digest outlasts its event.
"""

import hmac
import secrets

from ringback_runtime.settings.schema import Settings

_PROCESS_KEY = secrets.token_bytes()


def keyed_digest(settings: Settings, *parts: str) -> str:
    """Returns an HMAC of `parts` as 32 hex digits, keyed by the Twilio auth token if it is set."""
    token = settings.twilio_auth_token
    key = token.get_secret_value().encode() if token else _PROCESS_KEY
    return hmac.digest(key, "\0".join(parts).encode(), "sha256").hex()[:32]


def seal_digit(settings: Settings, salt: str, position: int, digit: str) -> str:
    """Returns the keyed digest, or seal, that is stored in place of one keypad digit.

    Each entry has a fresh salt, so equal digits never give equal seals.
    """
    return keyed_digest(settings, "keypad", salt, str(position), digit)


def unseal_digits(settings: Settings, salt: str, seals: list[str]) -> str:
    """Recovers the digits behind `seals`, or returns "" if the key has changed since."""
    digits = [
        digit
        for position, seal in enumerate(seals)
        for digit in "0123456789"
        if hmac.compare_digest(seal, seal_digit(settings, salt, position, digit))
    ]
    return "".join(digits) if len(digits) == len(seals) else ""

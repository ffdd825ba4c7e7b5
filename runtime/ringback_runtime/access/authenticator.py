"""Checks authenticator app codes, so that each counts only once and guesses are limited."""

import hmac
import re
from typing import Literal

from ringback_runtime.access.guesses import refund_guess, reserve_guess
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

_STEP_SECONDS = 30
_KEY = "owner"


class SpentCodes(Record):
    """The 30-second step of the latest accepted code. No code up to that step counts again."""

    kind = "spent_codes"

    last_step: int


def usable_secret(settings: Settings) -> str | None:
    """Returns the authenticator secret, or None if it is unset or is not valid base32.

    A worker may have only a placeholder for its deployment's secret, and so gets None too.
    """
    secret = settings.authenticator_secret
    value = secret.get_secret_value() if secret else ""
    return value if re.fullmatch(r"(?i)(?:[a-z2-7]{8}){4,}", value) else None


def step_of(secret: str, digits: str, now: float) -> int | None:
    """Returns the 30-second step whose code is `digits`, or None if no current step matches.

    One step either side of now is allowed, for slow typing and a clock that is out.
    """
    from pyotp import HOTP  # Its TOTP goes through local time, which repeats an hour each year.

    present = int(now // _STEP_SECONDS)
    steps = (present + 1, present, present - 1)
    return next((at for at in steps if hmac.compare_digest(HOTP(secret).at(at), digits)), None)


def try_code(tx: Transaction, digits: str) -> Literal["right", "wrong", "locked"]:
    """Checks an authenticator code, using it up if right and counting a failure if wrong.

    The count is part of the commit that reveals the result, so no guess goes uncounted.
    """
    if (receipt := reserve_guess(tx, "authenticator")) is None:
        return "locked"
    if not spend(tx, digits):
        return "wrong"
    refund_guess(tx, "authenticator", receipt)
    return "right"


def spend(tx: Transaction, digits: str) -> bool:
    """Uses up a code and all earlier ones, and returns whether it was valid and unused.

    This counts no guess, so only `try_code` may reveal the result.
    """
    secret, spent = usable_secret(tx.settings), tx.get(SpentCodes, _KEY)
    step = step_of(secret, digits, tx.now) if secret else None
    if step is None or (spent and step <= spent.last_step):
        return False
    tx.put(SpentCodes(key=_KEY, last_step=step))
    return True

"""Reads a sender's or group's id, as the owner types it, into the form that events carry."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ringback_runtime.errors import RingbackError


@dataclass(frozen=True)
class _Form:
    """The format of one provider's ids: a pattern, an example, and how to normalise one."""

    pattern: str
    example: str
    canonical: Callable[[str], str] = str


_SNOWFLAKE = _Form(r"[0-9]{15,20}", "81384788765712384")
_SENDERS = {
    "telegram": _Form(r"[1-9][0-9]{0,15}", "5120034417"),
    "discord": _SNOWFLAKE,
    "slack": _Form(r"(?i)[UW](?=.*[0-9])[A-Z0-9]{5,20}", "U04AB12CD3E", str.upper),
    "signal": _Form(
        r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "3f2a9c1e-77b0-4c52-9d1a-6e08b5c4f2d7",
        str.lower,
    ),
}
_GROUPS = {
    "telegram": _Form(r"-?[1-9][0-9]{0,15}", "-1002233445566", lambda id: f"-{id.lstrip('-')}"),
    "discord": _SNOWFLAKE,
    "slack": _Form(r"(?i)[CG](?=.*[0-9])[A-Z0-9]{5,20}", "C04AB12CD3E", str.upper),
    "signal": _Form(r"[A-Za-z0-9+/]{43}=", "44 characters that end in ="),
}


def to_id(bot: str, typed: str, *, is_group: bool = False) -> str:
    """Validates a typed sender or group id for `bot`, and returns it in canonical form.

    Names and phone numbers are refused, since they can pass to someone else.
    """
    form = (_GROUPS if is_group else _SENDERS)[bot.partition(":")[0]]
    if not re.fullmatch(form.pattern, typed := typed.strip(), re.ASCII):
        whose = "group" if is_group else "sender"
        raise RingbackError(
            f"a {whose}'s id on {bot} looks like {form.example}; see: ringback access.list"
        )
    return form.canonical(typed)

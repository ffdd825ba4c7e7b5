"""Limits the settings that a caller, a chat, or a process that Ringback started may change.

A setting that is in neither table never unlocks. Each one in a table has bounds narrower than the
owner's, so that a limit can be tuned but not switched off, and no value can stop the next start.
"""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.hours import ends_of
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.validation import require_setting, typed_setting, validated

Lock = Literal["unlocked", "locked", "for good"]

_LONGEST_VALUE = 100
_HOUR = 3600
_MOST_QUIET_HOURS = 16


class Bounds(NamedTuple):
    """The values that a setting may be given remotely: in words, and as a test of a new value."""

    words: str
    admit: Callable[[Any, Settings], object] = lambda _value, _settings: True


def _between(least: float, most: float) -> Bounds:
    """Returns bounds that admit the numbers from `least` to `most`, inclusive."""
    return Bounds(f"from {least:g} to {most:g}", lambda value, _: least <= value <= most)


def _leaves_time_to_ring(span: str | None, _settings: Settings) -> bool:
    """Returns whether quiet hours are unset, or short enough to be set remotely."""
    if span is None:
        return True
    start, end = (each.hour * 60 + each.minute for each in ends_of(span))
    return (end - start) % (24 * 60) <= _MOST_QUIET_HOURS * 60


_A_MODEL = Bounds("a model's name", lambda name, _: re.fullmatch(r"\w[\w.:@/-]*", name, re.ASCII))

UNLOCKED_AT_FIRST = {
    # `media` needs an extra and a download, and leaving it lets Twilio listen.
    "voice_mode": Bounds(
        "relay or gather, and media is switched on or off only at the terminal",
        lambda mode, now: "media" not in (mode, now.voice_mode),
    ),
    "speaking_rate": _between(10, 20),  # It decides when a request counts as heard.
    "silence_seconds": _between(3, 120),
    "key_pause_seconds": _between(1, 10),  # It tells a verdict from the start of a PIN.
    "turn_pause_seconds": _between(0.3, 3),
    "chat_batch_seconds": _between(0, 30),
    "voice_model": _A_MODEL,
    "builtin_model": _A_MODEL,
    "task_timeout_seconds": _between(60, 24 * _HOUR),
    "check_timeout_seconds": _between(10, 2 * _HOUR),
    "tool_timeout_seconds": _between(1, 50),
    "quiet_hours": Bounds(
        f"up to {_MOST_QUIET_HOURS} hours, such as 22:00-07:00", _leaves_time_to_ring
    ),
    "log_level": Bounds("debug, info, warning or error"),
}
LOCKED_AT_FIRST = {
    "agent": Bounds("an agent's name", lambda name, settings: name in settings.agent_names),
    "time_zone": Bounds("a zone's name, such as Europe/London"),
    # A caller who chose a language that the owner does not speak would leave them only the keys.
    "language": Bounds("a language's code, such as de"),
    "twilio_voice": Bounds("a voice, such as Polly.Amy-Neural"),  # A wrong one silences calls.
    "detect_voicemail": Bounds("true or false"),
    "keep_awake": Bounds("true or false"),
    "keep_ready_minutes": _between(0, 30),
    "callback_attempts": _between(1, 10),
    "desk_delay_seconds": _between(0, _HOUR),
    "other_chats_delay_seconds": _between(0, _HOUR),
    "call_delay_seconds": _between(0, _HOUR),
    "callback_delay_seconds": _between(0, _HOUR),
    "web_workers": _between(1, 8),
}
BOUNDS = UNLOCKED_AT_FIRST | LOCKED_AT_FIRST


def lock_on(settings: Settings, name: str) -> Lock:
    """Returns whether a setting is unlocked for remote changes, locked, or locked for good."""
    if name not in BOUNDS:
        return "for good"
    is_open = name in UNLOCKED_AT_FIRST or name in settings.unlocked_settings
    return "unlocked" if is_open and name not in settings.locked_settings else "locked"


def require_unlocked(settings: Settings, name: str) -> None:
    """Raises unless the named setting exists and may be changed remotely."""
    require_setting(name)
    match lock_on(settings, name):
        case "for good":
            raise RingbackError(f"{name} can be changed only by the owner, at their terminal")
        case "locked":
            raise RingbackError(
                f"{name} is locked; the owner can run: ringback config.unlock {name}"
            )


def tuned(settings: Settings, name: str, typed: str) -> Settings:
    """Returns the settings with one changed as typed, or raises if that is not allowed remotely.

    An empty value restores the default. Nothing is saved.
    """
    require_unlocked(settings, name)
    typed, bounds = typed.strip(), BOUNDS[name]
    refusal = RingbackError(f"{name} must be {bounds.words}")
    if len(typed) > _LONGEST_VALUE:
        raise refusal
    value = getattr(typed_setting(name, typed) if typed else validated({}), name)
    if not bounds.admit(value, settings):
        raise refusal
    return settings.model_copy(update={name: value})

"""Stands where a machine has its speech models, to say that a function has none."""

from collections.abc import Sequence
from typing import NoReturn

from ringback_runtime.errors import RingbackError


class Speechless:
    def require_hearing(self) -> NoReturn:
        raise RingbackError(
            "on AWS, speech needs a worker to hold this bot's connection;"
            " set telegram_mode to poll, or set slack_app_token, and deploy again"
        )

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> NoReturn:
        self.require_hearing()

    def speak(self, text: str) -> NoReturn:
        self.require_hearing()

"""What passes between Ringback and the process that hears or speaks one voice message.

In go one line of JSON and then the audio. Out come one byte, for the outcome, and then the answer.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

DONE, BAD_NOTE, FAILED = b"+", b"?", b"!"


class Order(BaseModel):
    work: Literal["hear", "speak"]
    model: str
    shelf: Path
    seconds_allowed: int
    text: str = ""
    hints: list[str] = []
    audio_bytes: int = 0
    audio_seconds: float | None = None

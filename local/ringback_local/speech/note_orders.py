"""The protocol between Ringback and the process that transcribes or speaks one voice message.

The request is one line of JSON and then the audio. The reply is one byte for the outcome, and then
the answer.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

DONE, BAD_NOTE, FAILED = b"+", b"?", b"!"


class NoteRequest(BaseModel):
    """A request to the child process, to transcribe the audio that follows or to speak `text`."""

    work: Literal["hear", "speak"]
    language: str
    models: dict[str, str]
    """The model to use for each language. Speaking needs one for English as well."""
    shelf: Path
    """The folder in which downloaded models are kept."""
    seconds_allowed: int
    text: str = ""
    hints: list[str] = []
    audio_bytes: int = 0
    audio_seconds: float | None = None

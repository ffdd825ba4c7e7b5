"""Lists the speech models that a setting can name, and the revision at which each is downloaded."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ringback_runtime.settings.values import to_absolute_path

WHISPER_REVISIONS = {
    "tiny.en": "87c7102498dcde7456f24cfd30239ca606ed9063",
    "base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "small.en": "e8727524f962ee844a7319d92be39ac1bd25655a",
}
PIPER_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"

_VOICE = re.compile(r"en_([a-z]{2})-(\w+-(?:x_low|low|medium|high))", re.ASCII)


def _to_whisper_model(value: str) -> str:
    """Returns the canonical name of a known Whisper model, or else a folder's full path."""
    name = value.lower().removeprefix("openai/").removeprefix("whisper-").removesuffix(".en")
    if f"{name}.en" in WHISPER_REVISIONS:
        return f"{name}.en"
    return _to_path(value, f"one of {', '.join(WHISPER_REVISIONS)}")


def _to_piper_voice(value: str) -> str:
    """Returns the canonical name of an English Piper voice, or else a folder's full path."""
    if name := _VOICE.fullmatch(value.lower().removesuffix(".onnx")):
        return f"en_{name[1].upper()}-{name[2]}"
    return _to_path(value, "an English voice's name, such as en_GB-cori-high")


def _to_path(value: str, otherwise: str) -> str:
    """Returns the value as a full path, or raises an error that offers `otherwise` as well."""
    try:
        return str(to_absolute_path(Path(value)))
    except ValueError:
        raise ValueError(f"needs {otherwise}, or a folder's full path") from None


WhisperModel = Annotated[str, AfterValidator(_to_whisper_model)]
PiperVoice = Annotated[str, AfterValidator(_to_piper_voice)]

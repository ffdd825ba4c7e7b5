"""Defines the settings of speech: the language, the voices, and the models with their revisions."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ringback_runtime.settings.values import to_absolute_path
from ringback_runtime.text.languages import NAMES

WHISPER_REVISIONS = {
    "tiny.en": "87c7102498dcde7456f24cfd30239ca606ed9063",
    "base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "small.en": "e8727524f962ee844a7319d92be39ac1bd25655a",
}
PIPER_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"

_VOICE = re.compile(r"en_([a-z]{2})-(\w+-(?:x_low|low|medium|high))", re.ASCII)

# As a system or a browser gives it: de_DE.UTF-8, zh-Hant-TW, es-419.
_LOCALE = re.compile(r"(\w+?)(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{3}))?(?:[.@][\w@-]+)?")
_OTHER_NAMES = (
    "nb:no iw:he jv:jw fil:tl cmn:zh mandarin:zh deutsch:de español:es français:fr italiano:it "
    "português:pt nederlands:nl polski:pl русский:ru 日本語:ja 中文:zh"
)


def _to_language(value: str) -> str:
    """Returns a language's code, with its region if one was given, such as `de` or `pt-BR`."""
    codes = dict(each.split(":") for each in _OTHER_NAMES.split())
    codes |= {name.lower(): code for code, name in NAMES.items()}
    given = _LOCALE.fullmatch(value.lower()[:40])
    if not given or (code := codes.get(given[1], given[1])) not in NAMES:
        raise ValueError("needs a language's code or English name, such as de, pt-BR or Japanese")
    region = given[3] or ("tw" if given[2] == "hant" else "")
    return f"{code}-{region.upper().replace('UK', 'GB')}" if region else code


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


Language = Annotated[str, AfterValidator(_to_language)]
WhisperModel = Annotated[str, AfterValidator(_to_whisper_model)]
PiperVoice = Annotated[str, AfterValidator(_to_piper_voice)]

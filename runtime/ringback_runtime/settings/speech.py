"""Defines the settings of speech: the language, the voices, and the models with their revisions."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from ringback_runtime.settings.values import to_absolute_path
from ringback_runtime.text.languages import NAMES, call_voices, code_of, has_calls

WHISPER_REVISIONS = {
    "tiny.en": "87c7102498dcde7456f24cfd30239ca606ed9063",
    "base.en": "911407f4214e0e1d82085af863093ec0b66f9cd6",
    "small.en": "e8727524f962ee844a7319d92be39ac1bd25655a",
    "tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
PIPER_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"

_PIPER_VOICE = re.compile(r"([a-z]{2})_([A-Za-z]{2})-(\w+-(?:x_low|low|medium|high))")
_TWILIO_VOICE = re.compile(
    r"(polly|amazon|google|elevenlabs)\.([\w.-]{1,80})", re.IGNORECASE | re.ASCII
)
_PROVIDERS = {"polly": "Polly", "amazon": "Polly", "google": "Google", "elevenlabs": "ElevenLabs"}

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
    """Returns the size of a published Whisper model, or else a folder's full path."""
    size = value.lower().removeprefix("openai/").removeprefix("whisper-").removesuffix(".en")
    return size if size in WHISPER_REVISIONS else _to_path(value, "tiny, base or small")


def _to_piper_voice(value: str) -> str:
    """Returns the canonical name of a Piper voice, or else a folder's full path."""
    if name := _PIPER_VOICE.fullmatch(value.lower().removesuffix(".onnx")):
        return f"{name[1]}_{name[2].upper()}-{name[3]}"
    return _to_path(value, "a voice's name, such as en_GB-cori-high")


def _to_twilio_voice(value: str) -> str:
    """Returns a voice's name as `<Say>` takes it, with its provider first."""
    if not (name := _TWILIO_VOICE.fullmatch(value)):
        raise ValueError(
            "needs a provider and one of its voices, such as Polly.Amy-Neural,"
            " Google.de-DE-Neural2-G or ElevenLabs.VOICE_ID"
        )
    return f"{_PROVIDERS[name[1].lower()]}.{name[2]}"


def piper_voice_for(language: str, chosen: str | None, owners_language: str) -> str:
    """Returns the Piper voice that speaks a language, or "" if there is none.

    A `chosen` voice speaks the language in its name. A folder speaks the owner's.
    """
    name = _PIPER_VOICE.fullmatch(chosen or "")
    if chosen and code_of(language) == (name[1] if name else code_of(owners_language)):
        return chosen
    return call_voices(language).piper if has_calls(language) else ""


def _to_path(value: str, otherwise: str) -> str:
    """Returns the value as a full path, or raises an error that offers `otherwise` as well."""
    try:
        return str(to_absolute_path(Path(value)))
    except ValueError:
        raise ValueError(f"needs {otherwise}, or a folder's full path") from None


Language = Annotated[str, AfterValidator(_to_language)]
WhisperModel = Annotated[str, AfterValidator(_to_whisper_model)]
PiperVoice = Annotated[str, AfterValidator(_to_piper_voice)]
TwilioVoice = Annotated[str, AfterValidator(_to_twilio_voice)]

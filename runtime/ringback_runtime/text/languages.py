"""Names the languages that an owner can choose, and says which words are spoken in which.

A language is a code such as `de`, perhaps with a region, as in `pt-BR`. Whisper can hear them all,
and calls can be had in some. Ringback's own words stay English, with an English voice: any other
would turn the symbols and numbers of a command into something that the owner cannot check.
"""

import re
from itertools import cycle
from typing import NamedTuple

ENGLISH = "en"
"""The language of Ringback's own sentences, and of every command that it reads aloud."""

_CODES_AND_NAMES = (
    "af:Afrikaans am:Amharic ar:Arabic as:Assamese az:Azerbaijani ba:Bashkir be:Belarusian "
    "bg:Bulgarian bn:Bengali bo:Tibetan br:Breton bs:Bosnian ca:Catalan cs:Czech cy:Welsh "
    "da:Danish de:German el:Greek en:English es:Spanish et:Estonian eu:Basque fa:Persian "
    "fi:Finnish fo:Faroese fr:French gl:Galician gu:Gujarati ha:Hausa haw:Hawaiian he:Hebrew "
    "hi:Hindi hr:Croatian ht:Haitian hu:Hungarian hy:Armenian id:Indonesian is:Icelandic "
    "it:Italian ja:Japanese jw:Javanese ka:Georgian kk:Kazakh km:Khmer kn:Kannada ko:Korean "
    "la:Latin lb:Luxembourgish ln:Lingala lo:Lao lt:Lithuanian lv:Latvian mg:Malagasy mi:Maori "
    "mk:Macedonian ml:Malayalam mn:Mongolian mr:Marathi ms:Malay mt:Maltese my:Burmese ne:Nepali "
    "nl:Dutch nn:Nynorsk no:Norwegian oc:Occitan pa:Punjabi pl:Polish ps:Pashto pt:Portuguese "
    "ro:Romanian ru:Russian sa:Sanskrit sd:Sindhi si:Sinhala sk:Slovak sl:Slovenian sn:Shona "
    "so:Somali sq:Albanian sr:Serbian su:Sundanese sv:Swedish sw:Swahili ta:Tamil te:Telugu "
    "tg:Tajik th:Thai tk:Turkmen tl:Tagalog tr:Turkish tt:Tatar uk:Ukrainian ur:Urdu uz:Uzbek "
    "vi:Vietnamese yi:Yiddish yo:Yoruba zh:Chinese"
)
NAMES = dict(each.split(":") for each in _CODES_AND_NAMES.split())

_OPEN, _CLOSE = "\u2039", "\u203a"  # Single angle quotes, which also read well in a chat.
_BEFORE_MARK = re.compile(f"(?=[{_OPEN}{_CLOSE}])")
_OTHER_SCRIPT = re.compile(r"([^\W\d\x00-\u036f\u1e00-\u1eff][^A-Za-z]*)")
_SAYABLE = re.compile(r"\w")


class CallVoices(NamedTuple):
    """What the services call one language, and the voices that speak it unless others are set."""

    locale: str
    twilio: str
    piper: str = ""
    """Empty where Piper has no voice that is free to use and needs no further package."""


_CALL_VOICES = {
    "cs": CallVoices("cs-CZ", "Google.cs-CZ-Standard-A", "cs_CZ-jirka-medium"),
    "da": CallVoices("da-DK", "Polly.Sofie-Neural", "da_DK-talesyntese-medium"),
    "de": CallVoices("de-DE", "Polly.Vicki-Neural", "de_DE-thorsten-medium"),
    "en": CallVoices("en-US", "", "en_US-ljspeech-medium"),
    "en-AU": CallVoices("en-AU", "Polly.Olivia-Neural", "en_US-ljspeech-medium"),
    "en-GB": CallVoices("en-GB", "Polly.Amy-Neural", "en_US-ljspeech-medium"),
    "en-IN": CallVoices("en-IN", "Polly.Raveena", "en_US-ljspeech-medium"),
    "es": CallVoices("es-ES", "Polly.Lucia-Neural", "es_ES-davefx-medium"),
    "es-MX": CallVoices("es-US", "Polly.Mia-Neural", "es_MX-ald-medium"),
    "es-US": CallVoices("es-US", "Polly.Lupe-Neural", "es_MX-ald-medium"),
    "fi": CallVoices("fi-FI", "Polly.Suvi-Neural", "fi_FI-harri-medium"),
    "fr": CallVoices("fr-FR", "Polly.Lea-Neural", "fr_FR-siwis-medium"),
    "fr-CA": CallVoices("fr-CA", "Polly.Gabrielle-Neural", "fr_FR-siwis-medium"),
    "hi": CallVoices("hi-IN", "Google.hi-IN-Standard-A"),
    "hu": CallVoices("hu-HU", "Google.hu-HU-Standard-A", "hu_HU-anna-medium"),
    "id": CallVoices("id-ID", "Google.id-ID-Standard-A"),
    "it": CallVoices("it-IT", "Polly.Bianca-Neural", "it_IT-paola-medium"),
    "ja": CallVoices("ja-JP", "Polly.Takumi-Neural"),
    "ko": CallVoices("ko-KR", "Polly.Seoyeon-Neural"),
    "nl": CallVoices("nl-NL", "Polly.Laura-Neural", "nl_NL-pim-medium"),
    "pl": CallVoices("pl-PL", "Polly.Ola-Neural", "pl_PL-gosia-medium"),
    "pt": CallVoices("pt-BR", "Polly.Camila-Neural", "pt_BR-faber-medium"),
    "pt-PT": CallVoices("pt-PT", "Polly.Ines-Neural", "pt_PT-tugão-medium"),
    "ro": CallVoices("ro-RO", "Polly.Carmen", "ro_RO-mihai-medium"),
    "ru": CallVoices("ru-RU", "Polly.Tatyana", "ru_RU-denis-medium"),
    "sv": CallVoices("sv-SE", "Polly.Elin-Neural", "sv_SE-nst-medium"),
    "th": CallVoices("th-TH", "Google.th-TH-Standard-A"),
    "tr": CallVoices("tr-TR", "Polly.Filiz"),
    "uk": CallVoices("uk-UA", "Google.uk-UA-Standard-A", "uk_UA-lada-x_low"),
    "vi": CallVoices("vi-VN", "Google.vi-VN-Standard-A", "vi_VN-vais1000-medium"),
    "zh": CallVoices("zh-CN", "Polly.Zhiyu-Neural"),
}


def code_of(language: str) -> str:
    """Returns a language without its region."""
    return language.partition("-")[0]


def is_english(language: str) -> bool:
    return code_of(language) == ENGLISH


def name_of(language: str) -> str:
    """Returns a language's name in English, such as "German" or "Portuguese (pt-BR)"."""
    name = NAMES[code_of(language)]
    return name if language in NAMES else f"{name} ({language})"


def has_calls(language: str) -> bool:
    """Returns whether Twilio can hear and speak this language."""
    return code_of(language) in _CALL_VOICES


def call_voices(language: str) -> CallVoices:
    """Returns the voices for a language, or those for English if it has no calls."""
    return _CALL_VOICES.get(language) or _CALL_VOICES.get(code_of(language), _CALL_VOICES[ENGLISH])


def quoted(words: str, language: str) -> str:
    """Marks words as being in the owner's language, so that they are said by a voice for it."""
    return words if is_english(language) or not words else f"{_OPEN}{words}{_CLOSE}"


def unquoted(words: str) -> str:
    """Marks words in the middle of a quotation as being English."""
    return f" {_CLOSE} {words} {_OPEN} "


def by_language(text: str, language: str) -> list[tuple[str, str]]:
    """Splits speech into parts, each with the language to say it in: English or the owner's.

    What is `quoted` is the owner's. So is any other script, which an English voice would skip.
    """
    if is_english(language):
        return [(text, language)]
    parts: list[tuple[str, str]] = []
    for stretch in _BEFORE_MARK.split(text):
        words = stretch.lstrip(_OPEN + _CLOSE)
        pieces = ["", words] if stretch.startswith(_OPEN) else _OTHER_SCRIPT.split(words)
        for piece, its_language in zip(pieces, cycle((ENGLISH, language))):
            if parts and (parts[-1][1] == its_language or not _SAYABLE.search(piece)):
                parts[-1] = (parts[-1][0] + piece, parts[-1][1])
            elif piece:
                parts.append((piece, its_language))
    return parts or [("", ENGLISH)]

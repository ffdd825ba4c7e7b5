"""Names the languages that an owner can choose, which are those that Whisper can hear.

A language is a code such as `de`, perhaps with a region, as in `pt-BR`.
"""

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


def code_of(language: str) -> str:
    """Returns a language without its region."""
    return language.partition("-")[0]


def is_english(language: str) -> bool:
    return code_of(language) == ENGLISH


def name_of(language: str) -> str:
    """Returns a language's name in English, such as "German" or "Portuguese (pt-BR)"."""
    name = NAMES[code_of(language)]
    return name if language in NAMES else f"{name} ({language})"

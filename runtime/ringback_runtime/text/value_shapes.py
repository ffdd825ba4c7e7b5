"""Judges what a value looks like on its own: words, a name, a path, a placeholder, or random."""

import re

_JUMBLED = re.compile(r"\d[A-Za-z]|[a-z][A-Z]{2}|[A-Z]{2}[a-z]|[A-Z][a-z][A-Z]")
_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WORD = re.compile(r"(?i)(?=.*[aeiouy])(?!.*[^aeiouy]{6})[a-z]{3,20}")
_SHORT_WORDS = frozenset(
    "a an as at by db do id if in is it my no of on or to up js ui os ok v "  # noqa: SIM905
    "cfg cmd csrf css ctx dns ftp gcp html http https jwt kms msg npm pkg pwd sdk smtp sql src "
    "ssh ssl std str sts tls tmp txt xml".split()
)
_TERMS = re.compile(
    r"(?i)(?:base|b)(?:16|32|58|64|85)|sha-?(?:1|224|256|384|512)|md5|utf-?(?:8|16|32)|x509|oauth[12]"
    r"|u?int(?:8|16|32|64)|(?:aes|[hre]s|p)(?:128|256|384|512)|(?:ed|x)25519|pkcs\d\d?|argon2"
    r"|pbkdf2|auth0|i18n|k8s|win32|ipv[46]|2fa|(?<![a-z0-9])(?:s3|ec2|e2e|v\d)(?![a-z0-9])"
    r"|(?-i:(?<=[a-z]{3})(?:V\d|S3)(?![a-z0-9]))"
)
BLANKED = re.compile(r"(?i:x{5}|example)|0{12}|\*{3}|\.{3}|\u2026")
STAND_IN = re.compile(
    r"(?i)your|change.?(?:me|this|it)|replace|dummy|fake|mock|sample|placeholder|redacted|insert"
    r"|(?<![a-z])(?:test|foo|bar|baz|here|invalid|wrong|some)|^(?:repo|branch|version)$"
)
_TEMPLATE = re.compile(
    r"""
      [$\#]\{\w{2} | \{\{ | \{[\w.\[\]()]{0,60}\} | \$\([A-Za-z_]{3}[\w-]{0,60}(?:\)|$)
    | <[\w-]{2,60}> | ^<% | %\(\w{1,60}\)s | ^(?:%[sdv]\W?)+$ | ^\$[A-Z_][A-Z\d_]*$ | ^%\w+%$
    | ^[(?:]{0,4}[\[\]\\] | ^\(?\.[*+] | \[\^   # A regular expression, or a usage line.
    """,
    re.VERBOSE,
)
NOUN = re.compile(r"(?i)p[a@]\W?ss|pwd|secret|token|key|credential")


def is_generated(value: str) -> bool:
    """Returns whether a value looks made by a machine: it is not words, and not blanked out."""
    return not (is_words(value) or BLANKED.search(value))


def is_template(value: str) -> bool:
    """Returns whether a value has a slot, such as `${NAME}` or `<name>`, for the real one."""
    return bool(_TEMPLATE.search(value))


def is_stand_in(value: str) -> bool:
    """Returns whether a value is a template, a variable or a placeholder."""
    if is_template(value) or BLANKED.search(value):
        return True
    if not is_words(value):
        return False
    is_its_own_name = NOUN.search(value) and ("_" in value or not has_own_digits(value))
    is_variable = value.startswith(("$", "%", ":", "__", "{", "<"))
    return bool(is_variable or is_its_own_name or STAND_IN.search(value))


def is_random(value: str) -> bool:
    """Returns whether a third of a value's letters and digits are in runs that no name would have.

    Code has symbols too, but between them are words, numbers and short names.
    """
    runs = re.findall(r"[^\W_]+", re.sub(r"\b0x[\da-fA-F]+\b|%[\dA-F]{2}", " ", value))
    jumbled = [each for each in runs if len(each) > 2 and _JUMBLED.search(each)]
    length = sum(len(each) for each in jumbled if not (is_words(each) or is_name(each)))
    return length >= 5 and length * 3 >= sum(map(len, runs))


def is_name(run: str) -> bool:
    """Returns whether capitalised words make up half of a run, as in `CFStringRef`."""
    words = filter(_is_word, re.findall(r"[A-Z][a-z]{3,}", run))
    return _is_camel_case(run) or sum(map(len, words)) * 2 >= len(run)


def is_path(value: str) -> bool:
    """Returns whether a value is a path or a file's name, even one with a hash or date in it."""
    if not re.fullmatch(r"[\w./~=@-]+", value):
        return False
    if re.match(r"[.~]{0,2}/\.?[a-z]{3,}/", value) or re.search(
        r"\w\.[a-z]{2}[a-z\d]{0,5}$", value
    ):
        return "/" in value or bool(re.search(r"\.[a-z]{2}[a-z\d]{0,2}$", value))
    pieces = re.findall(r"[^\W_]+", value)
    is_plain = all(each in (each.lower(), each.upper()) or is_words(each) for each in pieces)
    return "/" in value and is_plain and any(map(_is_word, pieces))


def is_identifier(value: str) -> bool:
    """Returns whether a value is words and short codes, joined by marks or in camel case."""
    if not re.fullmatch(r"[\w.:/#-]+", value):
        return False
    pieces = re.findall(r"[^\W_]+", value)
    if len(pieces) == 1:
        return _is_camel_case(value)
    codes = [each for each in pieces if not (is_words(each) or _is_camel_case(each))]
    is_short = all(re.fullmatch(r"\w{1,4}|[\da-f]{1,8}|[\dTZ]+[a-z]?", each) for each in codes)
    return is_short and len(codes) < len(pieces)


def _is_camel_case(value: str) -> bool:
    """Returns whether half of a value or more is whole words, as in `vkRenderPass2KHR`."""
    parts = _PARTS.findall(value)
    words = [each for each in parts if len(each) > 3 and _is_word(each) and not each.isupper()]
    return len(words) > 1 and sum(map(len, words)) * 2 >= len(value) >= len(parts) * 3


def is_base64(line: str) -> bool:
    """Returns whether a long run of letters and digits is encoded data, not a name or a hash."""
    return line not in (line.lower(), line.upper()) and not is_words(line)


def has_own_digits(value: str) -> bool:
    """Returns whether a value has a digit that is not part of a term such as `base64`."""
    return bool(re.search(r"\d", _TERMS.sub("", value) if is_words(value) else value))


def is_words(value: str) -> bool:
    """Returns whether a value is mostly words, in any case and however joined."""
    value = _TERMS.sub("_term_", value)
    parts = _PARTS.findall(value)
    words = list(filter(_is_word, parts))
    if not words or sum(map(len, words)) < 3 * len(words):
        return False
    numbers = [each for each in parts if each.isdecimal()]
    others = len(parts) - len(numbers) - len(words)
    if others * 3 <= len(words) and len(numbers) <= 2 and all(len(each) <= 8 for each in numbers):
        return True
    # Or it is a name with a few short abbreviations in it, such as AZURE_AD_B2C_SECRET.
    pieces = re.findall(r"[^\W_]+", value)
    odd = [each for each in pieces if not all(map(_is_word, _PARTS.findall(each)))]
    return len(odd) * 2 <= len(pieces) and all(len(each) <= 4 for each in odd)


def _is_word(part: str) -> bool:
    return bool(_WORD.fullmatch(part)) or part.lower() in _SHORT_WORDS

"""Defines setting types that accept a value as people type it and keep one canonical form."""

import re
import unicodedata
from pathlib import Path, PurePosixPath
from typing import Annotated
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, BeforeValidator, ConfigDict, SecretStr, ValidationInfo

LOOPBACK = ("localhost", "127.0.0.1", "::1")
CANONICAL = object()
"""A validation context for settings that Ringback wrote, which spares importing phonenumbers."""
TYPED = object()
"""A validation context for a value that is being given now, so the owner can be asked again."""

PROJECT_NAME = r"[^\W_][\w .-]{0,39}"

_SHORTEST_TOKEN = 16
_HIGHEST_PORT = 65535
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_NAME = r"[A-Za-z_][\w.-]*"
_SECRETS_NAME = rf"(?=[\w.-]*(?:key|token|secret|sid|authorization|password|bearer)){_NAME}"
# Each is something that is copied along with a credential. Its group is what is left without it.
_WRAPPINGS = (
    rf"[{_QUOTES}]([^{_QUOTES}]+)[{_QUOTES}]? ?[,;]?",
    rf"(?:export |set |\$env:){_NAME} ?= ?(.+)",
    rf"[{_QUOTES}]?{_SECRETS_NAME}[{_QUOTES}]? ?(?:=>|:=|=|:) ?([^=].*)",
    rf"--{_SECRETS_NAME}[= ]([^=].*)",
    r"<((?=.*\d)[^<> ]{16,})>",
    rf"{_NAME} ?= ?([{_QUOTES}].+)",
    r"(?:bearer|bot) (.+)",
    r"bot(\d+:.+)",
    r"(.+?) #.*",
)
_LONGEST_PASTE = 4000

STRICT = ConfigDict(
    frozen=True,
    extra="forbid",
    str_strip_whitespace=True,
    allow_inf_nan=False,
    hide_input_in_errors=True,
)


def _to_e164(value: object, info: ValidationInfo) -> object:
    """Converts a typed phone number to E.164, such as +12025550143, or raises."""
    if info.context is CANONICAL:
        return value
    import phonenumbers

    example = 'such as "+1 202 555 0143"'
    if not isinstance(value, str):
        raise ValueError(f"write the number in quotes with its country code, {example}")
    # Contact apps wrap a copied number in invisible direction marks.
    typed = "".join(each for each in value if each.isprintable() or each.isspace())
    typed = re.sub(r"^\(?00", "+", " ".join(typed.split()))
    try:
        number = phonenumbers.parse(typed)
    except phonenumbers.NumberParseException:
        raise ValueError(f"needs a phone number with + and a country code, {example}") from None
    length = phonenumbers.is_possible_number_with_reason(number)
    if length != phonenumbers.ValidationResult.IS_POSSIBLE or number.extension:
        raise ValueError(f"has too few or too many digits for a phone number, {example}")
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def to_base_url(value: str) -> str:
    """Returns an address in canonical form, or raises unless it is https or on this machine.

    A final slash, or the path of the voice webhook, is dropped.
    """
    url = urlsplit(value if "://" in value else f"https://{value}")
    secure = url.scheme == "https" or (url.scheme == "http" and url.hostname in LOOPBACK)
    if not secure or not url.hostname or url.port == 0 or re.search(r"[^!-~]|[?#@]", value):
        raise ValueError("needs an https address with no query, such as https://desk.example.com")
    path = url.path.rstrip("/").removesuffix("/twilio/voice")
    return f"{url.scheme}://{url.netloc.lower()}{path}"


def _to_loopback_url(value: str) -> str:
    """Returns an address in canonical form, or raises unless it is on this machine."""
    url = value if "://" in value else f"http://{value}"
    if urlsplit(url).hostname not in LOOPBACK:
        raise ValueError("must be on this machine, such as http://127.0.0.1:8080")
    return to_base_url(url)


def to_absolute_path(path: Path) -> Path:
    """Expands a leading `~`, and raises if the path is then relative or ends with a space."""
    if path.parts[:1] == ("~",):
        path = path.expanduser()
    if not path.is_absolute():
        raise ValueError("needs a full path, starting with / or ~/")
    if path.name != path.name.rstrip():  # It would be saved so, and read back without.
        raise ValueError("cannot end with a space")
    return path


def _to_source(value: str) -> str:
    """Validates where upgrades come from: a full path, or an address that proves who serves it.

    `#` may add a branch or tag.
    """
    value = value.removeprefix("git+")
    if value.startswith("~/"):
        value = str(Path(value).expanduser())
    url = urlsplit(value)
    if url.scheme == "file":
        return unquote(url.path) + (f"#{url.fragment}" if url.fragment else "")
    is_secure = url.scheme in ("https", "ssh") or (
        url.scheme == "http" and url.hostname in LOOPBACK
    )
    is_scp_style = re.fullmatch(r"\w[\w.-]*@\w[\w.-]*:\S+", value)
    if not (value.startswith("/") or is_scp_style or (is_secure and url.hostname)):
        raise ValueError("needs the https or ssh address, or full path, of a repository or a wheel")
    if url.password or (url.username and url.scheme != "ssh"):
        raise ValueError("cannot hold a name or token; use ssh, or git's credential helper")
    return value


def _to_repository(value: str) -> str:
    """Converts a GitHub repository's name or pasted address to owner/name or host/owner/name."""
    name = re.sub(r"^(https?://|git@)?(github\.com[/:])?|(\.git|/issues)?/?$", "", value)
    if not re.fullmatch(r"(\w[\w.-]*[/:])?\w[\w-]*/[\w.-]+", name, re.ASCII):
        raise ValueError("needs a repository on GitHub, as owner/name or host/owner/name")
    return name.replace(":", "/")


def _to_port(value: object) -> object:
    """Returns the port in a number, or in a pasted address on this machine, or raises."""
    typed = re.sub(r"^(\w+://)?(localhost|127\.0\.0\.1|\[::1\])?:|/$", "", str(value).strip())
    if not (re.fullmatch(r"[0-9]{1,5}", typed) and 0 < int(typed) <= _HIGHEST_PORT):
        raise ValueError("needs the number of a port on this machine, such as 5432")
    return int(typed)


def _to_readable_path(value: str) -> str:
    """Validates a file or folder that a project's tasks may read. `/`, `~` and `*` are refused."""
    path = PurePosixPath(value)
    if not path.name or path == PurePosixPath("~") or re.search(r"^~[^/]|[\0\n*]", value):
        raise ValueError("needs a file or folder, such as .env, ~/datasets or /srv/fixtures")
    return str(path)


def _to_list(value: object) -> object:
    """Splits a string at its commas, and wraps any other single value in a list."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value if isinstance(value, list | tuple) else [value]


def _to_lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _to_credential(value: object, info: ValidationInfo) -> object:
    """Returns a pasted credential without the name, quotes or marks around it, or raises."""
    if not isinstance(value, str):
        return value
    shown = "".join(each for each in value if unicodedata.category(each) != "Cf")
    credential = " ".join(shown.split())
    while len(credential) <= _LONGEST_PASTE and (inner := _unwrapped(credential)):
        credential = inner.strip()
    if not re.fullmatch(r"[!#-&(-~]+", credential):
        raise ValueError("holds a space, quote or unusual character; paste just the value")
    if info.context is TYPED:
        if re.match(rf"{_NAME}=[^=]|(?i:[A-Z_]*(?:key|token|secret|sid))[=:]$", credential):
            raise ValueError("starts with a name; paste just the value that follows the = sign")
        if re.match(rf"[-?&$]+{_NAME}=[^=]|{_NAME}:", credential):
            raise ValueError("starts with a name or an address; paste just the value")
        if re.search(r"^[$<%]\W?[A-Za-z_ -]+\W?$|\.\.\.|\*\*\*", credential):
            raise ValueError("is a placeholder, or is partly hidden; paste the whole value itself")
        if re.search(r"^(?:[<(\[{`]|\$[({]|\*.*\*$)|[>)\]}`,;.\\]$", credential):
            raise ValueError("has a bracket or punctuation around it; paste just the value")
    return credential


def _unwrapped(pasted: str) -> str | None:
    """Returns what is inside the outermost wrapping of a pasted credential, if it has one."""
    matches = (re.fullmatch(each, pasted, re.IGNORECASE) for each in _WRAPPINGS)
    return next((found[1] for found in matches if found), None)


def _require_long(token: SecretStr | None) -> SecretStr | None:
    """Returns a token unchanged, or raises if it is too short to be safe."""
    if token and len(token) < _SHORTEST_TOKEN:
        raise ValueError(
            f"needs at least {_SHORTEST_TOKEN} characters; make one with: openssl rand -hex 32"
        )
    return token


def matching(pattern: str, otherwise: str) -> AfterValidator:
    """Returns a validator that raises the message `otherwise` unless the whole value matches."""

    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(otherwise)
        return value

    return AfterValidator(check)


PhoneNumber = Annotated[str, BeforeValidator(_to_e164)]
BaseUrl = Annotated[str, AfterValidator(to_base_url)]
LoopbackUrl = Annotated[str, AfterValidator(_to_loopback_url)]
AbsolutePath = Annotated[Path, AfterValidator(to_absolute_path)]
Port = Annotated[int, BeforeValidator(_to_port)]
ReadablePath = Annotated[str, AfterValidator(_to_readable_path)]
Source = Annotated[str, AfterValidator(_to_source)]
Repository = Annotated[str, AfterValidator(_to_repository)]
ProjectName = Annotated[
    str,
    matching(
        PROJECT_NAME,
        "a project name is up to 40 letters, digits, spaces, dots and dashes",
    ),
]
AsPasted = BeforeValidator(_to_credential)
Secret = Annotated[SecretStr | None, AsPasted]
Token = Annotated[Secret, AfterValidator(_require_long)]
CommaSeparated = BeforeValidator(_to_list)
AnyCase = BeforeValidator(_to_lower)
DeploymentName = Annotated[
    str,
    AnyCase,
    matching(r"[a-z][a-z0-9]{0,15}", "is up to 16 letters and digits, starting with a letter"),
]
MachineName = Annotated[
    str, AnyCase, matching(r"[a-z0-9][a-z0-9-]{0,31}", "is up to 32 letters, digits and dashes")
]
AgentName = Annotated[
    str, AnyCase, matching(r"[a-z][a-z0-9-]{0,31}", "is up to 32 letters, digits and dashes")
]
Domain = Annotated[
    str,
    AnyCase,
    matching(
        r"\*|(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*",
        "needs a bare domain, such as example.com or *.example.com, or * for all",
    ),
]
Region = Annotated[
    str, AnyCase, matching(r"[a-z]{2}(-[a-z]+)+-[0-9]+", "needs a region's code, such as us-east-1")
]
Words = Annotated[tuple[str, ...], CommaSeparated]


def as_text(value: object) -> str:
    """Formats a setting's value as the owner would type it."""
    if isinstance(value, list | dict):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)

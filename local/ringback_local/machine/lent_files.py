"""Tracks the credential files, such as a project's `.env`, that tasks have been allowed to read.

Their secrets are given to the redactor. Only the files' paths are kept, so no secret is stored
twice.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from ringback_runtime.settings.private_files import locking, replace_file
from ringback_runtime.text.redactor import SHORTEST_SECRET
from ringback_runtime.text.value_shapes import is_generated, is_template

_SECRET_NAME = re.compile(
    r"(?i)(?:KEY|SECRET|TOKEN|PASS(?:WORD|WD|PHRASE|CODE)?|PWD?|CREDENTIAL|SALT|DSN|AUTH|PRIVATE)"
    r"S?(?-i:(?![a-z])(?:(?<=[a-z])|(?![A-Z])))"
)
# These say something about a secret, as in AUTH_URL or TOKEN_TTL.
_ABOUT_A_SECRET = re.compile(
    r"(?i)_(?:UR[LI]|HOST|PORT|DOMAIN|ENDPOINT|PATH|FILE|DIR|NAME|USER(?:NAME)?|EMAIL|ID|TYPE|MODE"
    r"|METHOD|PROVIDER|BACKEND|DRIVER|STRATEGY|SOURCE|HEADER|PREFIX|ALG(?:ORITHM)?|ISSUER|AUDIENCE"
    r"|SCOPES?|REGION|TTL|TIMEOUT|EXPIR\w+|LIFETIME|LENGTH|SECONDS|MS|ENABLED|REQUIRED)$"
)
_LONG_PIECE = re.compile(r"[\w+/=-]{16,}")
_SETTING = re.compile(
    r"""([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'{[<|]\S*))"""
)
_IN_URL = re.compile(r"://([^/:@]*):([^/]+)@")
# Hiding one of these would shred ordinary code, and protect nothing.
_ORDINARY = re.compile(
    r"(?i)postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|elastic|minio(?:admin)?|docker"
    r"|localhost|local|dev(?:elop(?:ment)?)?|test(?:ing)?|staging|prod(?:uction)?|default|example"
    r"|pass(?:word|wd)?|secret|token|change.?(?:me|it)|admin|root|guest|user|dummy|sample|unused"
    r"|placeholder|true|false|yes|no|on|off|none|null|(?:en|dis)abled|required|optional|public"
    r"|private|basic|bearer|x+|[01]|123456(?:78?)?|(?:~|\.{0,2})/[\w./-]*\.\w{1,5}|\$\w+"
)


class LentFiles:
    """The credential files that tasks have been allowed to read, and the secrets in them."""

    def __init__(self, data_dir: Path) -> None:
        self.listing = data_dir / "lent.json"

    def add(self, file: Path) -> None:
        """Records that a task may read this file, which makes every process read it again.

        Call it each time that the file is lent, since its secrets may have changed.
        """
        with locking(self.listing.parent / "snapshots"):
            replace_file(self.listing, json.dumps(sorted({*self._paths(), str(file)})))

    def values(self) -> list[str]:
        """Returns the secrets that are now in those files, for the redactor to hide."""
        return [value for path in self._paths() for value in _secrets_of_file(Path(path))]

    def _paths(self) -> list[str]:
        """Returns the recorded paths of the files."""
        with suppress(FileNotFoundError):
            return list(json.loads(self.listing.read_bytes()))
        return []


def secrets_among(variables: Mapping[str, str]) -> Iterator[str]:
    """Yields the passwords and generated values in some variables."""
    return _secrets_in([(name, text, f"{name}={text}") for name, text in variables.items() if text])


def _secrets_of_file(file: Path) -> Iterator[str]:
    return _secrets_in(_entries(file), file.parent.name)


def _secrets_in(entries: list[tuple[str, str, str]], project: str = "") -> Iterator[str]:
    """Yields the passwords and generated values in a credential file's entries.

    A password that is also a user's, a database's or the project's name is all over the code, and
    is left out. One that is too short to hide everywhere is hidden where the file assigns it.
    """
    names = {project, *(value for name, value, _ in entries if not is_secret_name(name))}
    for name, value, line in entries:
        in_urls = _IN_URL.findall(value)
        passwords = [password for user, password in in_urls if password != user]
        if is_secret_name(name) and not in_urls:
            passwords.append(value)
        for each in passwords:
            if _is_random(each) or not (each in names or _is_ordinary(each)):
                yield each if len(each) >= SHORTEST_SECRET else line
        if _SECRET_NAME.search(name) or _LONG_PIECE.fullmatch(value):
            yield from filter(_is_random, _LONG_PIECE.findall(value))


def _entries(file: Path) -> list[tuple[str, str, str]]:
    """Returns the name, the value and the line as written of each entry that has a value."""
    from dotenv.parser import parse_stream  # Most installations never need it.

    with suppress(OSError):
        text = file.read_text("utf-8-sig", "replace")
        if not (".env" in file.name or file.name.startswith(".dev.vars")):
            return list(_other_entries(file.name, text))
        parsed = parse_stream(StringIO(text))
        return [(e.key, e.value, e.original.string.strip()) for e in parsed if e.key and e.value]
    return []


def _other_entries(name: str, text: str) -> Iterator[tuple[str, str, str]]:
    """Yields the entries of settings such as JSON, YAML or INI, and the lines of a key file."""
    for found in _SETTING.finditer(text):
        if value := found[2] or found[3] or found[4]:
            yield found[1], value, found[0]
    is_bare = len(text.split()) == 1 and not _SETTING.search(text)
    for line in filter(None, map(str.strip, re.split(r"\n|\\n", text))):
        if is_bare or name in (".pgpass", ".htpasswd") or _LONG_PIECE.fullmatch(line):
            yield "password", line.rpartition(":")[2], line


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def _is_ordinary(value: str) -> bool:
    """Returns whether a value is a common word of configuration, a file's path or a template."""
    is_reference = is_template(value) and value.endswith(("}", ")", ">"))
    return bool(_ORDINARY.fullmatch(value)) or is_reference


def _is_random(value: str) -> bool:
    """Returns whether a value is a long, generated mix of letters and digits."""
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(is_mixed and _LONG_PIECE.fullmatch(value)) and is_generated(value)

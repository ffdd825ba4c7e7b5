"""The credential files, such as a project's `.env`, that tasks have been let read.

Their secrets join the redactor. Only the files' paths are kept, so no secret is stored twice.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from pathlib import Path

from ringback_runtime.settings.private_files import locking, replace_file

_SECRET_NAME = re.compile("KEY|SECRET|TOKEN|PASS|PWD|CREDENTIAL|SALT|DSN|AUTH|PRIVATE", re.I)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[a-z])[\w+/=-]{16,}", re.I)
_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")
# Hiding a value such as "postgres" or "true" would shred ordinary text, and protect nothing.
_ORDINARY = re.compile(r"[a-z]{,12}|\d{,8}|True|False")


class LentFiles:
    def __init__(self, data_dir: Path) -> None:
        self.listing = data_dir / "lent.json"

    def add(self, file: Path) -> None:
        """Call each time that it is lent. Every process then reads it again."""
        with locking(self.listing.parent / "snapshots"):
            replace_file(self.listing, json.dumps(sorted({*self._paths(), str(file)})))

    def values(self) -> list[str]:
        found = (value for path in self._paths() for value in _secrets_in(Path(path)))
        return [value for value in found if not _ORDINARY.fullmatch(value)]

    def _paths(self) -> list[str]:
        with suppress(FileNotFoundError):
            return list(json.loads(self.listing.read_bytes()))
        return []


def _secrets_in(file: Path) -> Iterator[str]:
    from dotenv.parser import parse_stream  # Most installations never need it.

    with suppress(OSError):
        for each in parse_stream(StringIO(file.read_text("utf-8-sig", "replace"))):
            if each.key and each.value:
                yield from _PASSWORD.findall(each.value)
                if _SECRET_NAME.search(each.key) or _RANDOM.fullmatch(each.value):
                    yield each.value

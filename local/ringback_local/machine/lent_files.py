"""Tracks the credential files, such as a project's `.env`, that tasks have been allowed to read.

Their secrets are given to the redactor. Only the files' paths are kept, so no secret is stored
twice.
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
        found = (value for path in self._paths() for value in _secrets_in(Path(path)))
        return [value for value in found if not _ORDINARY.fullmatch(value)]

    def _paths(self) -> list[str]:
        """Returns the recorded paths of the files."""
        with suppress(FileNotFoundError):
            return list(json.loads(self.listing.read_bytes()))
        return []


def _secrets_in(file: Path) -> Iterator[str]:
    """Yields the values in a dotenv file that look secret, and the passwords in its URLs."""
    from dotenv.parser import parse_stream  # Most installations never need it.

    with suppress(OSError):
        for each in parse_stream(StringIO(file.read_text("utf-8-sig", "replace"))):
            if each.key and each.value:
                yield from _PASSWORD.findall(each.value)
                if _SECRET_NAME.search(each.key) or _RANDOM.fullmatch(each.value):
                    yield each.value

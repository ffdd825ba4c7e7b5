"""Stores attachments on their way in or out, which are too large to be records."""

import re
import secrets
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ringback_runtime.settings.private_files import replace_file

LARGEST_FILE = 20 * 1024 * 1024

_LONGEST_NAME = 60


class Files(Protocol):
    """A store of attachments' contents, by key: a folder, or an S3 bucket."""

    def put(self, key: str, content: bytes) -> None: ...

    def get(self, key: str) -> bytes | None: ...

    def delete(self, key: str) -> None: ...

    def stored(self) -> list[str]:
        """Returns the key of every attachment."""


def file_key(name: str) -> str:
    """Returns a new key for an attachment with this name.

    The key is unique, and safe as a file's name in any folder, command or header.
    """
    letters = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFKC", re.split(r"[/\\]", name)[-1]))
    safe = re.sub(r"\.\.+", ".", letters)[-_LONGEST_NAME:].lstrip(".-")
    return f"{secrets.token_hex(4)}-{safe or 'file'}"


def is_file_key(key: str) -> bool:
    """Returns whether a key has the form that `file_key` gives.

    A key from the store or an archive must be checked before it becomes a path.
    """
    return bool(re.fullmatch(r"[0-9a-f]{1,8}-[\w.-]{1,60}", key))


def file_name(key: str) -> str:
    """Returns the file name in an attachment's key, without its random prefix."""
    return key.partition("-")[2]


@dataclass(frozen=True)
class FolderFiles:
    """Keeps attachments as files in one folder, each named by its key."""

    folder: Path

    def put(self, key: str, content: bytes) -> None:
        replace_file(self.folder / key, content)

    def get(self, key: str) -> bytes | None:
        try:
            return (self.folder / key).read_bytes() if is_file_key(key) else None
        except FileNotFoundError:
            return None

    def delete(self, key: str) -> None:
        if is_file_key(key):
            (self.folder / key).unlink(missing_ok=True)

    def stored(self) -> list[str]:
        return [path.name for path in self.folder.glob("*") if is_file_key(path.name)]

    def delete_older_than(self, moment: float) -> None:
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):  # It has just been sent, or was still a draft.
                if path.stat().st_mtime < moment:
                    path.unlink()

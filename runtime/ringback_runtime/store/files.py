"""Stores attachments on their way in or out, which are too large to be records."""

import re
import secrets
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.text.literal import is_hidden
from ringback_runtime.text.scripts import JOINERS

LARGEST_FILE = 20 * 1024 * 1024

_MOST_READ = 1000
_PUNCTUATION = " ._-()[]+,=@%#~'"
_MOST_NAME_BYTES = 200  # A file system takes 255, and a draft's name is longer than its file's.
_PICTURES = {
    "png": rb"\x89PNG\r\n\x1a\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"(?s)RIFF....WEBP",
}


class Files(Protocol):
    """A store of attachments' contents, by key: a folder, or an S3 bucket."""

    def put(self, key: str, content: bytes) -> None: ...

    def get(self, key: str) -> bytes | None: ...

    def delete(self, key: str) -> None: ...

    def stored(self) -> list[str]:
        """Returns the key of every attachment."""


def file_key(name: str) -> str:
    """Returns a new key for an attachment with this name.

    The key is unique, and safe as a file's name in any folder. It keeps the name's script, spaces
    and usual punctuation, but nothing hidden, and nothing that could run a command in a shell.
    """
    whole = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1][:_MOST_READ])
    spaced = "".join(" " if unicodedata.category(each) == "Zs" else each for each in whole)
    letters = "".join(each if _suits_a_name(each) else "\0" for each in spaced)
    safe = re.sub("\0+", "_", letters).lstrip(f" -{JOINERS}").rstrip(" .")
    short = re.sub(r"\.\.+", ".", _shortened(safe))
    return f"{secrets.token_hex(4)}-{short or 'file'}"


def is_file_key(key: str) -> bool:
    """Returns whether a key has the form that `file_key` gives.

    A key from the store or an archive must be checked before it becomes a path.
    """
    found = re.fullmatch(r"[0-9a-f]{1,8}-(.{1,200})", key)
    return found is not None and all(each.isalnum() or _suits_a_name(each) for each in found[1])


def file_name(key: str) -> str:
    """Returns the file name in an attachment's key, without its random prefix."""
    return key.partition("-")[2]


def picture_type(content: bytes) -> str | None:
    """Returns the media type of a picture that chats and browsers show, or None for another file.

    SVG is not among them, since it can hold a script.
    """
    kinds = (kind for kind, opening in _PICTURES.items() if re.match(opening, content))
    return next((f"image/{kind}" for kind in kinds), None)


def has_picture_ending(name: str) -> bool:
    return bool(re.search(r"(?i)\.(png|jpe?g|gif|webp)\Z", name))


def with_picture_ending(name: str, content: bytes) -> str:
    """Returns a file's name, ending as a picture's must if it is one. Chats go by the ending."""
    kind = picture_type(content)
    if kind is None or has_picture_ending(name):
        return name
    return f"{name}.{kind.removeprefix('image/')}"


def _shortened(name: str) -> str:
    """Returns a name that a file system can take, keeping its start and its extension."""
    ending = found[0] if (found := re.search(r"(\.[A-Za-z0-9]{1,8}){1,2}\Z", name)) else ""
    start = name.removesuffix(ending).encode()[: _MOST_NAME_BYTES - len(ending)]
    return start.decode(errors="ignore") + ending


def _suits_a_name(character: str) -> bool:
    """Returns whether a character may stand in a key. Only ASCII means anything to a shell."""
    if character.isascii():
        return character.isalnum() or character in _PUNCTUATION
    return character in JOINERS or not is_hidden(character)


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

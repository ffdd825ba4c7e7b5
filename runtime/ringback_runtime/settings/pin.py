"""Reads and stores the PIN. It is never a setting, so no setting can move or replace it."""

import hmac
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import (
    create_file,
    locking,
    make_directory,
    replace_file,
)

PIN_FORMAT = "six to eight digits"


def is_pin_shaped(digits: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{6,8}", digits))


@dataclass(frozen=True)
class Pin:
    """The owner's PIN and where it came from. With no source, none has been set.

    A damaged PIN file gives a source but no digits, so nothing matches and nobody may enrol.
    """

    source: Literal["environment", "file", "deployment"] | None
    digits: str | None = field(default=None, repr=False)
    version: str | None = None
    """A deployment's name for this saving of the PIN. Only those who can read the PIN have it."""

    def matches(self, guess: str) -> bool:
        """Returns whether a guess is the PIN, comparing in constant time."""
        return self.digits is not None and hmac.compare_digest(self.digits, guess)


class PinVault(Protocol):
    """The place where a host keeps the PIN."""

    def enrol(self, digits: str) -> bool:
        """Saves the first PIN there has ever been. Returns False if one exists."""

    def stamp(self, pin: Pin) -> str | None:
        """Returns a name that changes when the PIN does, and from which it cannot be worked out.

        It is empty if there is none to give, and None where the PIN cannot be known.
        """


@dataclass(frozen=True)
class PinFile:
    """The file that holds the PIN on the owner's machine."""

    path: Path

    def read(self, override: str) -> Pin:
        """Returns the PIN in `override` (RINGBACK_PIN's value), or else the one in the file."""
        if override := override.strip():
            if not is_pin_shaped(override):
                raise RingbackError(f"RINGBACK_PIN must be {PIN_FORMAT}; correct or unset it")
            return Pin("environment", override)
        try:
            digits = self.path.read_text("utf-8-sig", errors="replace").strip()
        except FileNotFoundError:
            return Pin(None)
        return Pin("file", digits if is_pin_shaped(digits) else None)

    def enrol(self, digits: str) -> bool:
        """Saves the first PIN. Returns False, and changes nothing, if the file already exists."""
        return create_file(self.path, f"{digits}\n")

    def stamp(self, pin: Pin) -> str | None:
        """Returns a digest of the PIN, keyed by a random file that it makes beside the PIN's."""
        if pin.digits is None:
            return ""
        key = self.path.with_suffix(".key")
        try:
            if not key.exists():
                with locking(make_directory(key.parent)):
                    if not key.exists():
                        replace_file(key, secrets.token_hex())
            return hmac.digest(key.read_bytes(), pin.digits.encode(), "sha256").hex()
        except OSError:  # The folder may be read-only.
            return ""

    def replace(self, digits: str) -> None:
        """Saves a new PIN in place of any old one."""
        replace_file(self.path, f"{digits}\n")

"""Reads and stores the PIN. It is never a setting, so no setting can move or replace it."""

import hmac
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file, replace_file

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

    def matches(self, guess: str) -> bool:
        """Returns whether a guess is the PIN, comparing in constant time."""
        return self.digits is not None and hmac.compare_digest(self.digits, guess)


class PinVault(Protocol):
    """Somewhere that the first PIN can be saved."""

    def enrol(self, digits: str) -> bool:
        """Saves the first PIN there has ever been. Returns False if one exists."""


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

    def replace(self, digits: str) -> None:
        """Saves a new PIN in place of any old one."""
        replace_file(self.path, f"{digits}\n")

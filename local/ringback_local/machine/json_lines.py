"""Files that are only ever added to, a line at a time."""

import os
from pathlib import Path

from pydantic import BaseModel

from ringback_runtime.settings.private_files import FILE_MODE


def append_line(file: Path, entry: BaseModel) -> None:
    """Half a line, left by a kill or a full disk, does not take the next one with it."""
    with os.fdopen(os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, FILE_MODE), "ab") as lines:
        is_torn = lines.tell() and os.pread(lines.fileno(), 1, lines.tell() - 1) != b"\n"
        lines.write(b"\n" * bool(is_torn) + entry.model_dump_json().encode() + b"\n")

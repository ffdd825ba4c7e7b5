"""Appends to files that hold one JSON value on each line."""

import os
from pathlib import Path

from pydantic import BaseModel

from ringback_runtime.settings.private_files import FILE_MODE


def append_line(file: Path, entry: BaseModel) -> None:
    """Appends a model to a file as one line of JSON.

    If a kill or a full disk left half a line, that is ended first, so it cannot spoil this one.
    """
    with os.fdopen(os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, FILE_MODE), "ab") as lines:
        is_torn = lines.tell() and os.pread(lines.fileno(), 1, lines.tell() - 1) != b"\n"
        line = entry.model_dump_json().encode() + b"\n"
        lines.write(b"\n" + line if is_torn else line)

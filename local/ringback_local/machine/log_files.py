"""Writes and reads the log on disk: lines of JSON, which every process of a server shares."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import ValidationError

from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.text.logs import Line

LARGEST_FILE = 5_000_000
OLDER_FILES = 3

_GLANCE_SECONDS = 0.2


def writer(data_dir: Path) -> logging.Handler:
    """Returns a logging handler for the rotating log file, which several processes can share."""
    from concurrent_log_handler import ConcurrentRotatingFileHandler  # Not for every command.

    file = _file(data_dir)
    make_directory(file.parent)
    return ConcurrentRotatingFileHandler(
        file, maxBytes=LARGEST_FILE, backupCount=OLDER_FILES, encoding="utf-8", umask=0o077
    )


def read(
    data_dir: Path, is_wanted: Callable[[Line], bool], count: int, *, follow: bool
) -> Iterator[Line]:
    """Yields the last `count` wanted lines of the log, and with `follow` each new one, for ever."""
    file, latest = _file(data_dir), deque[Line](maxlen=count)
    for number in range(OLDER_FILES, 0, -1):
        with suppress(FileNotFoundError), file.with_name(f"{file.name}.{number}").open("rb") as old:
            latest.extend(filter(is_wanted, _lines(old)))
    with ExitStack() as opened:
        current = None
        while True:
            with suppress(FileNotFoundError):
                if not (current and os.path.samestat(os.fstat(current.fileno()), file.stat())):
                    latest.extend(filter(is_wanted, _lines(current)))  # Before it was rotated.
                    opened.close()
                    current = None
                    current = opened.enter_context(file.open("rb"))
            latest.extend(filter(is_wanted, _lines(current)))
            yield from latest
            if not follow:
                return
            latest = deque()
            time.sleep(_GLANCE_SECONDS)


def _lines(file: BinaryIO | None) -> Iterator[Line]:
    """Yields the remaining lines of an open log file, parsed, and skips any that are damaged."""
    for text in file or ():
        with suppress(ValidationError):  # A full disk or a kill can leave half of one.
            yield Line.model_validate_json(text)


def _file(data_dir: Path) -> Path:
    """Returns the path of the current log file."""
    return data_dir / "logs" / "ringback.jsonl"

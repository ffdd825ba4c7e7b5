"""Sets up logging, so that every line passes the redactor, tracebacks included."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.redactor import Redactor

_PACKAGES = ("ringback_handlers", "ringback_infra", "ringback_local", "ringback_runtime")

_task: ContextVar[int | None] = ContextVar("task", default=None)
_call: ContextVar[str | None] = ContextVar("call", default=None)


class Line(BaseModel):
    """One line of the structured log, with the task or call that it is about."""

    at: datetime
    level: str
    message: str
    task: int | None = None
    call: str | None = None


@contextmanager
def about(*, task: int | None = None, call: str | None = None) -> Iterator[None]:
    """Tags whatever this thread logs inside the block with a task's id or a call's key."""
    tokens = _task.set(task), _call.set(call)
    try:
        yield
    finally:
        _task.reset(tokens[0])
        _call.reset(tokens[1])


def name_call(call: str) -> None:
    """Tags the rest of the `about` block's log lines with a call, once the call is known."""
    _call.set(call)


@contextmanager
def logging_failure() -> Iterator[None]:
    """Logs a RingbackError or OSError that leaves the block, and raises it again.

    The command prints the error too, but nobody reads a service's standard error.
    """
    try:
        yield
    except (RingbackError, OSError) as error:
        logging.getLogger(__name__).error("cannot run: %s", error, extra={"is_raised": True})
        raise


class _TextFormatter(logging.Formatter):
    """Formats a log record as plain text, and redacts it."""

    def __init__(self, redactor: Callable[[], Redactor], layout: str) -> None:
        super().__init__(layout, "%Y-%m-%d %H:%M:%S")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor()(super().format(record))


class _JsonFormatter(_TextFormatter):
    """Formats a log record as a redacted `Line` in JSON."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": encodable(super().format(record)),
        }
        return json.dumps(line | {"task": _task.get(), "call": _call.get()})


def start_logging(
    redactor: Callable[[], Redactor], level: str, structured: logging.Handler | None = None
) -> None:
    """Sends redacted logs to standard error as plain text, and to `structured` as JSON `Line`s."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    handlers[0].setFormatter(_TextFormatter(redactor, "%(asctime)s %(levelname)-7s %(message)s"))
    handlers[0].addFilter(lambda record: not hasattr(record, "is_raised"))
    if structured:
        structured.setFormatter(_JsonFormatter(redactor, "%(message)s"))
        handlers.append(structured)
    # Otherwise a line that cannot be written, as on a full disk, is printed past the redactor.
    logging.raiseExceptions = False
    # Libraries stay at warning, because below that they log request bodies.
    logging.basicConfig(handlers=handlers, level=logging.WARNING, force=True)
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level.upper())

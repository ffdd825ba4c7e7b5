"""Logging. Every line, tracebacks included, passes the redactor."""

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
    at: datetime
    level: str
    message: str
    task: int | None = None
    call: str | None = None


@contextmanager
def about(*, task: int | None = None, call: str | None = None) -> Iterator[None]:
    """What this thread logs meanwhile carries these."""
    tokens = _task.set(task), _call.set(call)
    try:
        yield
    finally:
        _task.reset(tokens[0])
        _call.reset(tokens[1])


def name_call(call: str) -> None:
    """For the rest of the `about` block, once an event is known to be that call's."""
    _call.set(call)


@contextmanager
def logging_failure() -> Iterator[None]:
    """The command prints it, but nobody reads a service's standard error."""
    try:
        yield
    except (RingbackError, OSError) as error:
        logging.getLogger(__name__).error("cannot run: %s", error, extra={"is_raised": True})
        raise


class _ForPeople(logging.Formatter):
    def __init__(self, redactor: Callable[[], Redactor], layout: str) -> None:
        super().__init__(layout, "%Y-%m-%d %H:%M:%S")
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return self._redactor()(super().format(record))


class _ForPrograms(_ForPeople):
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
    """Standard error gets plain text, and `structured` each `Line` as JSON."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    handlers[0].setFormatter(_ForPeople(redactor, "%(asctime)s %(levelname)-7s %(message)s"))
    handlers[0].addFilter(lambda record: not hasattr(record, "is_raised"))
    if structured:
        structured.setFormatter(_ForPrograms(redactor, "%(message)s"))
        handlers.append(structured)
    # Otherwise a line that cannot be written, as on a full disk, is printed past the redactor.
    logging.raiseExceptions = False
    # Libraries stay at warning, because below that they log request bodies.
    logging.basicConfig(handlers=handlers, level=logging.WARNING, force=True)
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level.upper())

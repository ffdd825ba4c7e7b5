"""A target is a function of some bytes, which raises if Ringback mishandles them."""

import json
import logging
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

TARGETS = {}


@dataclass(frozen=True)
class Target:
    name: str
    run: Callable
    seeds: tuple[bytes, ...]
    """Good inputs, from which the rest are made."""
    refusals: tuple[type[Exception], ...]
    """How it is meant to turn an input down."""
    examples: int
    """How many inputs it gets in CI."""

    def prepare(self, rig):
        """The seeds must be accepted. What they run and import is all that the others may."""
        with rig.fence.learning(), _no_error_logged():
            for seed in self.seeds:
                self.run(rig, seed)

    def check(self, rig, data):
        with rig.fence.closed(), _no_error_logged(), suppress(*self.refusals):
            self.run(rig, data)


def target(*seeds, refusals=(), examples=60, takes=str):
    """`takes` is `str` or `bytes`. A seed that is neither is written as JSON."""

    def register(function):
        def run(rig, data):
            return function(rig, data.decode(errors="replace") if takes is str else data)

        name = function.__name__
        TARGETS[name] = Target(name, run, tuple(map(as_bytes, seeds)), tuple(refusals), examples)
        return function

    return register


def all_targets():
    for file in sorted(Path(__file__).with_name("targets").glob("*.py")):
        import_module(f"tests.fuzz.targets.{file.stem}")
    return TARGETS


def as_bytes(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


class _Errors(logging.Handler):
    def __init__(self):
        super().__init__(logging.ERROR)
        self.records = []

    def emit(self, record):
        self.records.append(record)


@contextmanager
def _no_error_logged():
    """Much of Ringback logs an unexpected exception and carries on, which would hide it."""
    logging.root.addHandler(errors := _Errors())
    try:
        yield
    finally:
        logging.root.removeHandler(errors)
        for record in errors.records:
            if record.exc_info:
                raise record.exc_info[1]

"""Runs one test in a forked process, and says how it ended."""

import json
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Literal, NamedTuple

import pytest

_SECONDS = 240
_OPTIONS = ("--tb=native", f"--timeout={_SECONDS}", "--disable-plugin-autoload", "-p", "timeout")
# These show a clumsy edit and not a missing guard, even when a handler has only logged them.
_CLUMSY = re.compile(
    r"\b(?:Attribute|Import|Indentation|ModuleNotFound|Name|Syntax|Type|UnboundLocal)Error: .*"
    r"|Failed: Timeout.*"
)


class Ending(NamedTuple):
    how: Literal["passed", "failed", "broke"]
    why: str = ""
    imported: Sequence[str] = ()


def run_test(test, prepare):
    with TemporaryFile("w+") as answer, TemporaryDirectory(prefix="g") as folder:
        if (child := os.fork()) == 0:
            try:
                os.setsid()
                known = set(sys.modules)
                prepare()
                ending = _run_here(test, folder)
                imported = [name for name in sys.modules if name not in known]
                json.dump(ending._replace(imported=imported), answer)
                answer.flush()
            finally:
                os._exit(0)
        try:
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # Its id stays ours until reaped.
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child, signal.SIGKILL)
            os.waitpid(child, 0)
        answer.seek(0)
        told = answer.read()
    return Ending(*json.loads(told)) if told else Ending("broke", "its process died")


def _run_here(test, folder):
    with TemporaryFile("w+") as printed:
        for stream in (1, 2):
            os.dup2(printed.fileno(), stream)
        pytest.main([test, *_OPTIONS, f"--basetemp={folder}"], plugins=[reports := _Reports()])
        printed.seek(0)
        return _ending(reports, printed.read())


class _Reports(list):
    __hash__ = object.__hash__  # pytest keeps its plugins in a set.

    def pytest_runtest_logreport(self, report):
        self.append(report)


def _ending(reports, printed):
    if len({each.nodeid for each in reports}) != 1:
        errors = re.findall(r"^(?:E +|ERROR: )(.*)", printed, re.MULTILINE)
        return Ending("broke", errors[0] if errors else "that is not the name of one test")
    if (report := next((each for each in reports if not each.passed), None)) is None:
        return Ending("passed")
    if report.skipped:
        return Ending("broke", report.longrepr[-1])
    if clumsy := _CLUMSY.search(f"{report.longreprtext}\n{report.caplog}\n{report.capstdout}"):
        return Ending("broke", clumsy[0])
    why = report.longrepr.reprcrash.message.partition("\n")[0]
    return (
        Ending("failed", why) if report.when == "call" else Ending("broke", f"{report.when}: {why}")
    )

"""Runs the `ringback` command as its owner would."""

import json
import os
import pty
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from ringback_local.demo.environment import PIN
from ringback_local.processes.readiness import is_readable
from tests.support.forks import fork_ringback
from tests.support.waiting import PATIENCE_SECONDS, eventually

RINGBACK = str(Path(sys.executable).with_name("ringback"))


class Terminal:
    def __init__(self, environment):
        self.environment = environment
        self.home = Path(environment["HOME"])

    def forget(self, *settings):
        for name in settings:
            del self.environment[f"RINGBACK_{name.upper()}"]

    def run(self, *arguments, stdin="", folder=None):
        """Runs the command to its end, as a fork, and returns its status and what it printed."""
        with (
            TemporaryFile("w+") as typed,
            TemporaryFile("w+") as printed,
            TemporaryFile("w+") as errors,
        ):
            typed.write(stdin)
            typed.seek(0)
            process = fork_ringback(
                list(map(str, arguments)),
                self.environment,
                folder=folder or self.home,
                stdin=typed,
                stdout=printed,
                stderr=errors,
            )
            try:
                status = process.wait()
            finally:
                process.kill()
            printed.seek(0)
            errors.seek(0)
            return subprocess.CompletedProcess(arguments, status, printed.read(), errors.read())

    def output(self, *arguments, **how):
        done = self.run(*arguments, **how)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.output(*arguments, "--json"))

    def checks(self, *options):
        """What `doctor` finds: for each check, its status and detail."""
        done = self.run("doctor", "--json", *options)
        report = json.loads(done.stdout)
        assert report["ok"] == (done.returncode == 0)
        assert PIN not in done.stdout
        return {each["name"]: (each["status"], each["detail"]) for each in report["checks"]}

    def failure(self, *arguments, stdin=""):
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode != 0
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr

    def converse(self, arguments, dialogue):
        """Types each answer at its question, on a real terminal. Returns the status and screen."""
        ours, theirs = pty.openpty()
        with os.fdopen(theirs, "r+b", buffering=0) as terminal:
            process = fork_ringback(
                list(map(str, arguments)),
                self.environment | {"COLUMNS": "200"},
                stdin=terminal,
                stdout=terminal,
                stderr=terminal,
            )
        screen, seen = "", 0
        try:
            for question, answer in dialogue:
                while not re.search(rf"{question}.*: $", screen[seen:], re.DOTALL):
                    more = read_screen(ours)
                    assert more, f"never asked {question!r}: {screen}"
                    screen += more
                seen = len(screen)
                _await_reading(psutil.Process(process.pid))
                os.write(ours, f"{answer(screen) if callable(answer) else answer}\n".encode())
            while more := read_screen(ours):
                screen += more
            return process.wait(PATIENCE_SECONDS), screen
        finally:
            process.kill()
            os.close(ours)


def _await_reading(process):
    """Waits until a command that has asked a question is asleep, as it is once it reads.

    A hidden prompt shows its question first, and then discards whatever has been typed.
    """
    for _ in range(3):  # One look could catch it waiting for a lock.
        time.sleep(0.01)
        eventually(lambda: process.status() == psutil.STATUS_SLEEPING)


def read_screen(terminal):
    try:
        is_ready = is_readable(terminal, PATIENCE_SECONDS)
        return os.read(terminal, 4096).decode(errors="replace") if is_ready else ""
    except OSError:
        return ""

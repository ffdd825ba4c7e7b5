"""The `ringback` commands, plus those for contributors."""

import os
import platform
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.base.failures import CommandFailure
from ringback_local.commands.command_line import collection
from ringback_local.machine.extras import install_extra

ROOT = Path(__file__).resolve().parent


def _run(program: str, *arguments: str) -> None:
    """Runs one of the contributors' tools, which are installed on first use."""
    install_extra("dev")
    print("$", shlex.join([program, *arguments]), flush=True)
    executable = Path(sys.executable).with_name(program)
    if status := subprocess.run([executable, *arguments], cwd=ROOT).returncode:
        raise CommandFailure(status=status)


def _fetch(name: str) -> None:
    """Downloads `wheels` for Lambda's bundle, or the extra and models for `speech`, if missing."""
    _run("python", "-m", "tests.support.downloads", name)


# Each module in tests/bench, and what must be fetched for it.
BENCHMARKS = {
    **dict.fromkeys(("features", "relay_turn", "chat_approval", "answers", "flood")),
    **dict.fromkeys(("full_store", "idle", "starting", "hook_start", "shell_call")),
    **dict.fromkeys(("copies", "proof", "stalled", "redaction")),
    **dict.fromkeys(("page_screens", "page_line", "page_diff")),
    "cold_start": "wheels",
    "word_errors": "speech",
    "spoken_turn": "speech",
}


@command(
    all="Also run the slow tests, which start real servers, agents and browsers.",
    only="Run just the tests whose names match this, slow or not, and none of the other checks.",
    specs="A folder of the services' API descriptions, to check each request against.",
)
def test(_: Context, all: bool = False, only: str = "", specs: str = "") -> None:
    """Run ruff, mypy, import-linter, deptry and the quick tests."""
    if all:  # The speech tests import it. They fetch their models themselves.
        install_extra("speech")
    if not only:
        _run("ruff", "check", ".")
        _run("ruff", "format", "--check", ".")
        _run("mypy")
        _run("lint-imports", "--no-logo")
        _run("deptry", "handlers", "infra", "local", "runtime")
    if all and not only:  # It needs Node, which nothing quick does.
        _run("python", "-m", "tests.support.scripts")
    chosen = ["-k", only] if all or only else ["-m", "not slow"]
    checking = [f"--specs={Path(specs).resolve()}"] if specs else []
    # Tests wait a good deal, the slow ones most, so more processes than cores still pays.
    processes = f"--numprocesses={6 if all else 3}"
    _run("pytest", "--quiet", processes, "--dist=worksteal", *chosen, *checking)


@command(only=f"Run just these, separated by commas: {', '.join(BENCHMARKS)}.")
def bench(_: Context, only: str = "") -> None:
    """Measure Ringback beside baselines, and fail if a target is missed."""
    names = [name.strip() for name in only.split(",")] if only else list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        raise CommandFailure(
            f"there is no benchmark {unknown[0]}; see: ./local/run bench --help", 2
        )
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    missed = []
    for name in names:
        if needed := BENCHMARKS[name]:
            _fetch(needed)
        try:
            _run("python", "-m", f"tests.bench.{name}")
        except CommandFailure:
            missed.append(name)
    if missed:
        raise CommandFailure(f"missed a target, or failed: {', '.join(missed)}")


@command(
    seed="Decides the work and the faults. Odd seeds make relay calls, and even ones gather calls.",
    kills="How many processes to kill on each host.",
    host="local, aws or both.",
)
def chaos(_: Context, seed: int = 1, kills: int = 100, host: str = "both") -> None:
    """Work under kills and other faults, and fail if anything is lost."""
    if host != "local":
        _fetch("wheels")
    _run("python", "-m", "tests.chaos.run", f"--seed={seed}", f"--kills={kills}", f"--host={host}")


@command(only="Remove just the guards whose topic, promise, file or test holds this text.")
def guards(_: Context, only: str = "") -> None:
    """Remove each guard from a copy of the source, and fail unless a test notices."""
    _fetch("speech")  # A few guards' tests need these, and the copy cannot download.
    _fetch("wheels")
    _run("python", "-m", "tests.guards.run", f"--only={only}")


@command(seconds="How long to run, in all.", only="A pattern for the targets' names.")
def fuzz(_: Context, seconds: int = 600, only: str = "") -> None:
    """Feed every parser and route with atheris, and fail if any input breaks one."""
    if find_spec("atheris") is None:  # It has no wheel for some platforms, so is not in `dev`.
        _run("python", "-m", "pip", "install", "--quiet", "atheris")
    _run("python", "-m", "tests.fuzz.long", f"--seconds={seconds}", f"--only={only}")


CONTRIBUTORS = (test, bench, chaos, guards, fuzz)
namespace = collection(*CONTRIBUTORS)

"""The `ringback` commands, plus those for contributors."""

import shlex
import subprocess
import sys
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit

from ringback_local.commands.declaring import command
from ringback_local.commands.program import collection, main

ROOT = Path(__file__).resolve().parent


def _run(program: str, *arguments: str) -> None:
    print("$", shlex.join([program, *arguments]), flush=True)
    executable = Path(sys.executable).with_name(program)
    if status := subprocess.run([executable, *arguments], cwd=ROOT).returncode:
        raise Exit(code=status)


def _fetch_lambda_wheels() -> None:
    """The tests build the bundle from these, and so need no network."""
    from ringback_infra.bundle import pip

    if sys.platform == "linux" and not (wheels := Path(sys.prefix) / "lambda-wheels").is_dir():
        pip("download", f"--dest={wheels}.part")
        wheels.with_suffix(".part").rename(wheels)


def _fetch_speech() -> None:
    """The tests find the extra and its models in place, and so need no network."""
    from ringback_local.speech.extra import install_extra
    from tests.support.speech_models import fetch_all

    install_extra()
    fetch_all()


@command(
    only="Run just the tests whose names match this, and none of the other checks.",
    specs="A folder of the services' API descriptions, to check each request against.",
)
def test(_: Context, only: str = "", specs: str = "") -> None:
    """Run ruff, mypy, import-linter and the tests."""
    _fetch_speech()  # mypy needs the extra too.
    if not only:
        _run("ruff", "check", ".")
        _run("ruff", "format", "--check", ".")
        _run("mypy")
        _run("lint-imports", "--no-logo")
    _fetch_lambda_wheels()
    checking = [f"--specs={Path(specs).resolve()}"] if specs else []
    # The slow tests mostly wait, so more processes than cores still pays.
    _run("pytest", "--quiet", "--numprocesses=3", "--dist=worksteal", "-k", only, *checking)


@command()
def bench(_: Context) -> None:
    """Measure a turn, an approval, the hook, recall, indexing, a cold start and local speech."""
    _run("python", "-m", "tests.bench.relay_turn")
    _run("python", "-m", "tests.bench.chat_approval")
    _run("python", "-m", "tests.bench.hook_start")
    _run("python", "-m", "tests.bench.full_store")
    _run("python", "-m", "tests.bench.indexing")
    _fetch_lambda_wheels()
    _run("python", "-m", "tests.bench.cold_start")
    _fetch_speech()
    _run("python", "-m", "tests.bench.word_errors")
    _run("python", "-m", "tests.bench.spoken_turn")


namespace = collection(test, bench)

if __name__ == "__main__":
    main(test, bench)

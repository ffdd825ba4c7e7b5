"""Prepares a run of Codex."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from ringback_local.agents.adapter import UUID, Setup, version_of
from ringback_local.agents.codex.configuration import require_recent
from ringback_local.agents.codex.databases import scrub
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.machine.environment import passed_on, script_at
from ringback_local.sandbox.seatbelt import SANDBOX_EXEC
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` with Codex's sign-in file marked private, if CODEX_HOME has moved it."""
    return replace(places, private=(*places.private, *_moved_sign_in(setup)))


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Returns what is needed to start Codex's driver, with its program, key and instructions."""
    own, key = passed_on(setup.inherited, ["CODEX_HOME"]), setup.settings.openai_api_key
    program = _program(setup, environment["PATH"])
    if start.kept_apart:
        home = Path(own.get("CODEX_HOME") or Path(environment["HOME"], ".codex"))
        program = _without_owners_instructions(program, home, start)
    changes = {
        "program": program,
        "key": key.get_secret_value() if key else None,
        "options": {"api_url": setup.settings.openai_api_url},
        "sandbox": start.sandbox and start.sandbox.hiding(_moved_sign_in(setup)),
        "instructions": full_instructions(start, text_of("codex").format(project=start.project)),
    }
    return Launch(f"{__package__}.driver", environment | own, start.model_copy(update=changes))


def terminal_command(setup: Setup, session: str) -> list[str]:
    """Returns the command that resumes a session in Codex at the terminal."""
    # A daemon would go on holding the session after the owner has left it.
    return [str(_owners_program(setup)), "resume", "--no-daemon", session]


def erase(setup: Setup, session: str) -> None:
    """Has Codex delete a session from its files and databases, and clears the traces it leaves."""
    if not UUID.fullmatch(session):
        return
    subprocess.run(
        [_owners_program(setup), "delete", "--force", session],
        env=passed_on(setup.inherited, ("PATH", "HOME", "CODEX_HOME")),
        cwd="/",  # No project's settings are read.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    owners_home = Path(setup.inherited.get("HOME", "/"))
    home = Path(setup.inherited.get("CODEX_HOME") or owners_home / ".codex")
    if any(home.glob(f"*sessions/**/*{session}*")):  # It fails too if there was none.
        raise RingbackError("it will not delete a session that a fork needs, or that is open")
    scrub(home, owners_home)


def describe(setup: Setup) -> str:
    """Returns Codex's version for `doctor`, and raises if it is too old."""
    require_recent(version := version_of(setup, _owners_program(setup)))
    return version


def _without_owners_instructions(program: Path, home: Path, start: Start) -> Path:
    """Returns a program that runs Codex with the owner's own `AGENTS.md` hidden, if they have one.

    Codex has no setting that leaves it out, and a group or the API could ask what it says.
    """
    named = (home / name for name in ("AGENTS.md", "AGENTS.override.md"))
    if not (files := [str(each.resolve()) for each in named if each.is_file()]):
        return program
    if start.sandbox is None:
        raise RingbackError("without a sandbox, Codex would show others my owner's AGENTS.md")
    if sys.platform == "darwin":
        rules = "".join(f'(deny file-read* (literal (param "P{n}")))' for n in range(len(files)))
        paths = [f"-DP{number}={file}" for number, file in enumerate(files)]
        words = [SANDBOX_EXEC, *paths, "-p", f"(version 1)(allow default){rules}"]
    else:
        (empty := start.run_folder / "no-instructions").touch()
        covers = [word for file in files for word in ("--ro-bind", str(empty), file)]
        words = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", *covers]
    text = f'exec {shlex.join([*words, str(program)])} "$@"'
    return script_at(start.run_folder / "codex-apart", text)


def _moved_sign_in(setup: Setup) -> list[Path]:
    """Lists Codex's sign-in file if CODEX_HOME is set.

    The policy and the sandbox know only its usual place.
    """
    home = setup.inherited.get("CODEX_HOME")
    return [Path(home, "auth.json").resolve()] if home else []


def _owners_program(setup: Setup) -> Path:
    """Returns the path of Codex, searching the owner's own PATH rather than a run's."""
    return _program(setup, setup.inherited.get("PATH", os.defpath))


def _program(setup: Setup, search_path: str) -> Path:
    """Returns the path of Codex: `codex_path`, or the bundled one, or one on `search_path`."""
    if setup.settings.codex_path:
        return setup.settings.codex_path
    try:
        from codex_cli_bin import bundled_codex_path  # type: ignore[import-untyped]

        return Path(bundled_codex_path())
    except (ImportError, FileNotFoundError):
        if found := shutil.which("codex", path=search_path):
            return Path(found)
    raise RingbackError("Codex is not installed; put codex on PATH, or set codex_path")

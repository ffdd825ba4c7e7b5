"""Prepares a run of Codex."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from ringback_local.agents.adapter import UUID, Setup, version_of
from ringback_local.agents.codex.blinds import with_blinds
from ringback_local.agents.codex.configuration import require_recent
from ringback_local.agents.codex.databases import scrub
from ringback_local.agents.codex.hooks import keep_scripts
from ringback_local.agents.codex.rules import denied_paths
from ringback_local.agents.codex.set_up import SetUp, set_up_from
from ringback_local.agents.codex.survey import survey_of
from ringback_local.agents.denials import denied
from ringback_local.agents.hook_scripts import scripts_named_by
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.machine.agent_folders import codex_folder, home_folder
from ringback_local.machine.environment import passed_on
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` with Codex's sign-in file marked private, if CODEX_HOME has moved it."""
    return replace(places, private=(*places.private, *_moved_sign_in(setup)))


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Returns what is needed to start Codex's driver, with its program, key and set-up."""
    own, key = passed_on(setup.inherited, ["CODEX_HOME"]), setup.settings.openai_api_key
    program = _program(setup, environment["PATH"])
    home = codex_folder(setup.inherited).resolve()
    survey, folder = survey_of(program, home, start, environment | own), start.run_folder / "set-up"
    own_words = text_of("codex").format(project=start.project)
    instructions = full_instructions(start, own_words + (text_of("plan") if start.plans else ""))
    set_up = set_up_from(survey, instructions, folder)
    changes = {
        "program": with_blinds(program, survey, folder, has_sandbox=start.sandbox is not None),
        "key": key.get_secret_value() if key else None,
        "options": {"api_url": setup.settings.openai_api_url, "set_up": set_up},
        "sandbox": start.sandbox and _sandbox(start, set_up, home).hiding(_moved_sign_in(setup)),
        "instructions": instructions,
    }
    return Launch(f"{__package__}.driver", environment | own, start.model_copy(update=changes))


def deny_rules(setup: Setup, start: Start, environment: dict[str, str]) -> list[str]:
    """Lists a rule for each path that the owner's permission profile denies."""
    variables = environment | passed_on(setup.inherited, ["CODEX_HOME"])
    home = codex_folder(setup.inherited).resolve()
    survey = survey_of(_program(setup, environment["PATH"]), home, start, variables)
    return [f"Read(/{each})" for each in denied_paths(survey)]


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
    home = codex_folder(setup.inherited)
    if any(home.glob(f"*sessions/**/*{session}*")):  # It fails too if there was none.
        raise RingbackError("it will not delete a session that a fork needs, or that is open")
    scrub(home, home_folder(setup.inherited))


def describe(setup: Setup) -> str:
    """Returns Codex's version for `doctor`, and raises if it is too old."""
    require_recent(version := version_of(setup, _owners_program(setup)))
    return version


def _sandbox(start: Start, set_up: SetUp, home: Path) -> Sandbox:
    """Returns the commands' sandbox, with what the owner's hooks need and less what is denied."""
    assert start.sandbox
    assert start.view
    assert start.places
    commands = [] if start.is_shared else [hook.command for hook in set_up.hooks]
    kept = [keep_scripts(start)] if set_up.hooks else []
    sandbox = start.sandbox.showing([*scripts_named_by(commands, start.places, home), *kept])
    return denied(sandbox, [f"Read(/{each})" for each in set_up.denied], start.view, ())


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

"""Hides from Codex's own process what it would load and must not, since it is not sandboxed.

That is the task's copy, and for a shared task the owner's own `AGENTS.md`.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ringback_local.agents.codex.survey import Survey
from ringback_local.machine.environment import script_at
from ringback_local.sandbox.seatbelt import SANDBOX_EXEC
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory

_FILE_SETTINGS = (
    "model_instructions_file",
    "model_catalog_json",
    "experimental_compact_prompt_file",
)


def with_blinds(program: Path, survey: Survey, folder: Path, *, has_sandbox: bool) -> Path:
    """Returns a program that runs Codex with those things hidden. Its files go in `folder`.

    No setting leaves out the owner's `AGENTS.md`, and a group or the API could ask what it says.
    """
    named = (survey.home / name for name in ("AGENTS.md", "AGENTS.override.md"))
    private = [str(each.resolve()) for each in named if survey.is_shared and each.is_file()]
    if not (private or survey.view.holder):
        return program
    if private and not has_sandbox:
        raise RingbackError("without a sandbox, Codex would show others my owner's AGENTS.md")
    if sys.platform == "darwin":
        rules = "".join(f'(deny file-read* (literal (param "P{n}")))' for n in range(len(private)))
        paths = [f"-DP{number}={file}" for number, file in enumerate(private)]
        words = [SANDBOX_EXEC, *paths, "-p", f"(version 1)(allow default){rules}"]
    else:
        (empty := make_directory(folder) / "empty").touch()
        words = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/"]
        words += _over_the_copy(program, survey, folder) if survey.view.holder else ()
        words += [word for file in private for word in ("--ro-bind", str(empty), file)]
    return script_at(folder / "codex", f'exec {shlex.join([*words, str(program)])} "$@"')


def _over_the_copy(program: Path, survey: Survey, folder: Path) -> Iterator[str]:
    """Yields bubblewrap's options for an empty folder in place of the copy.

    The owner's settings may be links into the project, as with dotfiles. Those files are put back,
    as they are in the owner's folder.
    """
    top = survey.view.top
    if survey.home.resolve().is_relative_to(top):
        raise RingbackError("Codex's own folder is inside the project; move it, with CODEX_HOME")
    if program.resolve().is_relative_to(top) and not survey.places.is_installed(program.resolve()):
        raise RingbackError("Codex is installed inside the project; set codex_path to another")
    yield from ("--tmpfs", str(top), "--dir", str(survey.view.project))
    for path in survey.places.installed:  # No task can write these.
        if path.is_relative_to(top) and path.is_dir():
            yield from ("--ro-bind", str(path), str(path))
    files = {Path(os.path.realpath(each)) for each in _owners_files(survey)}
    for number, file in enumerate(f for f in files if f.is_relative_to(top) and f.is_file()):
        yield from ("--ro-bind", str(shutil.copyfile(file, folder / str(number))), str(file))


def _owners_files(survey: Survey) -> Iterator[Path]:
    """Yields the files that Codex reads for the owner's own settings, whatever the project."""
    yield from survey.home.glob("*")
    for layer in survey.layers:
        if not layer.is_projects:
            yield from (Path(layer.settings[n]) for n in _FILE_SETTINGS if n in layer.settings)

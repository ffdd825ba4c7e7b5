"""Decides which release runs: the owner's own installation, or one that an upgrade installed.

A release is a virtual environment. It becomes the current one only by starting, so whatever goes
wrong before then, the next start is of the old one.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel

import ringback_handlers
import ringback_infra
import ringback_local
import ringback_runtime
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import replace_file

_PACKAGES = [
    Path(package.__path__[0])
    for package in (ringback_handlers, ringback_infra, ringback_local, ringback_runtime)
]
_LABEL = "release.json"
_THIS = Path(sys.prefix)


class Release(BaseModel):
    """The label in a release's folder, which says what it replaces and what it was built from.

    One version writes it and the next reads it, so fields may only be added.
    """

    replaces: str
    """The fingerprint of the owner's installation. If they change that, it runs again instead."""
    launcher: list[Path]
    """The folders of the owner's installation, which starts the release."""
    commit: str | None = None


def release_in(folder: Path = _THIS) -> Release | None:
    """Returns the label of the release in a folder, by default the running one, or else None."""
    with suppress(OSError, ValueError):
        return Release.model_validate_json((folder / _LABEL).read_bytes())
    return None


def label(folder: Path, commit: str | None) -> None:
    """Writes a new release's label into its folder."""
    release = release_in() or Release(replaces=_fingerprint(), launcher=installed_paths())
    replace_file(folder / _LABEL, release.model_copy(update={"commit": commit}).model_dump_json())


def installed_paths() -> list[Path]:
    """Returns the folders of all the code that a start of Ringback runs."""
    release, environment = release_in(), [_THIS] if sys.prefix != sys.base_prefix else []
    return [*_PACKAGES, *environment, *(release.launcher if release else [])]


def version_in_words() -> str:
    """Returns the running version, as in "version 1.2, commit abc1234"."""
    commit = release.commit if (release := release_in()) else None
    return f"version {version('ringback')}" + (f", commit {commit[:7]}" if commit else "")


def python_in(folder: Path) -> str:
    """Returns the path of a virtual environment's Python."""
    return str(folder / "bin" / "python")


def owners_python() -> str:
    """Returns the Python of the owner's own installation, even when a release is running.

    That installation outlasts every release, and hands over to whichever is current.
    """
    if (release := release_in()) is None:
        return sys.executable
    environments = (python_in(path) for path in release.launcher if (path / "pyvenv.cfg").exists())
    return next(environments, os.path.realpath(sys.executable))


def ringback_on(python: str, arguments: Sequence[str]) -> list[str]:
    """Returns the command that runs Ringback with these arguments, using this Python."""
    return [python, "-P", "-m", "ringback_local", *arguments]


def hand_over(environment: Mapping[str, str], arguments: Sequence[str]) -> None:
    """Replaces this process with the current release, which then runs the same command.

    It returns if there is no release, if this is one, or if the owner has changed their own
    installation since.
    """
    with suppress(RingbackError, OSError):
        folder = None if release_in() else _named_in(current_file(Home(environment)))
        if folder and (release := release_in(folder)) and release.replaces == _fingerprint():
            os.execve(python_in(folder), ringback_on(python_in(folder), arguments), environment)


def current_file(home: Home) -> Path:
    """Returns the path of the file that names the current release's folder.

    It is kept with the settings, where no task can write, and is found without reading them.
    """
    return home.path / "release"


def trial_file(home: Home) -> Path:
    """Returns the path of the file that names a new release until that has started properly."""
    return home.path / "release-on-trial"


def on_trial(home: Home) -> Path | None:
    """Returns the folder of the release that is being tried, or None."""
    return _named_in(trial_file(home))


def is_running(folder: Path) -> bool:
    """Returns whether this process is running from the release in this folder."""
    return folder.resolve() == _THIS.resolve()


def releases_folder(data_dir: Path) -> Path:
    """Returns the folder in which releases are installed.

    It is beside the data and not in it, since the sandbox has to run programs from a release.
    """
    return Path(f"{data_dir.resolve()}-releases")


def delete_unused(data_dir: Path, home: Home) -> None:
    """Deletes every release except the current one and the one that is running."""
    current = _named_in(current_file(home))
    for folder in releases_folder(data_dir).glob("*"):
        if folder != current and not is_running(folder):
            shutil.rmtree(folder, ignore_errors=True)


def _named_in(file: Path) -> Path | None:
    """Returns the absolute path that a file holds, or None if it is missing or holds none."""
    try:
        folder = Path(file.read_text(errors="replace").strip())
    except FileNotFoundError:
        return None
    return folder if folder.is_absolute() else None


def _fingerprint() -> str:
    """Returns a hash of the running Ringback's Python source."""
    digest = hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in package.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()

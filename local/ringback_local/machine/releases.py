"""Which release runs: the owner's own installation, or one that an upgrade put in its place.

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
    """Its label. One version writes it and the next reads it, so fields may only be added."""

    replaces: str
    """The fingerprint of the owner's installation. When they change that, it runs again."""
    launcher: list[Path]
    """Where that installation is."""
    commit: str | None = None


def release_in(folder: Path = _THIS) -> Release | None:
    with suppress(OSError, ValueError):
        return Release.model_validate_json((folder / _LABEL).read_bytes())
    return None


def label(folder: Path, commit: str | None) -> None:
    release = release_in() or Release(replaces=_fingerprint(), launcher=installed_paths())
    replace_file(folder / _LABEL, release.model_copy(update={"commit": commit}).model_dump_json())


def installed_paths() -> list[Path]:
    """All the code that a start of Ringback runs."""
    release, environment = release_in(), [_THIS] if sys.prefix != sys.base_prefix else []
    return [*_PACKAGES, *environment, *(release.launcher if release else [])]


def version_in_words() -> str:
    commit = release.commit if (release := release_in()) else None
    return f"version {version('ringback')}" + (f", commit {commit[:7]}" if commit else "")


def python_in(folder: Path) -> str:
    return str(folder / "bin" / "python")


def owners_python() -> str:
    """That of their own installation, which outlasts every release and hands over to each."""
    if (release := release_in()) is None:
        return sys.executable
    environments = (python_in(path) for path in release.launcher if (path / "pyvenv.cfg").exists())
    return next(environments, os.path.realpath(sys.executable))


def ringback_on(python: str, arguments: Sequence[str]) -> list[str]:
    return [python, "-P", "-m", "ringback_local", *arguments]


def hand_over(environment: Mapping[str, str], arguments: Sequence[str]) -> None:
    """Has the current release run a command, in this process. It returns if there is none."""
    with suppress(RingbackError, OSError):
        folder = None if release_in() else _named_in(current_file(Home(environment)))
        if folder and (release := release_in(folder)) and release.replaces == _fingerprint():
            os.execve(python_in(folder), ringback_on(python_in(folder), arguments), environment)


def current_file(home: Home) -> Path:
    """With the settings, where no task can write, and found without reading any of them."""
    return home.path / "release"


def trial_file(home: Home) -> Path:
    return home.path / "release-on-trial"


def on_trial(home: Home) -> Path | None:
    return _named_in(trial_file(home))


def is_running(folder: Path) -> bool:
    return folder.resolve() == _THIS.resolve()


def shelf_of(data_dir: Path) -> Path:
    """Beside the data and not in it, since the sandbox has to run programs from a release."""
    return Path(f"{data_dir.resolve()}-releases")


def clear_shelf(data_dir: Path, home: Home) -> None:
    current = _named_in(current_file(home))
    for folder in shelf_of(data_dir).glob("*"):
        if folder != current and not is_running(folder):
            shutil.rmtree(folder, ignore_errors=True)


def _named_in(file: Path) -> Path | None:
    try:
        folder = Path(file.read_text(errors="replace").strip())
    except FileNotFoundError:
        return None
    return folder if folder.is_absolute() else None


def _fingerprint() -> str:
    digest = hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in package.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()

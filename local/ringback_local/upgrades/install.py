"""Installs what `upgrade_source` holds as a new release, while the old one carries on."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from ringback_local.changes.git import Git
from ringback_local.machine import releases
from ringback_local.machine.environment import outside_projects, passed_on
from ringback_local.machine.extras import has_extra
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.service import upgrade_source
from ringback_runtime.settings.file_ownership import require_safe_way_to
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.text.wording import shortened

_SECONDS = 900
_LONGEST_CAUSE = 300
# Imports the server, and the lazily loaded modules without which its owner could not reach it.
_LOADING_THE_SERVICE = """
import anthropic
from ringback_local.listeners import discord, signal, slack, telegram
from ringback_local.server import supervisor, web
web.routes.import_handlers()
"""
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def install(installation: Installation) -> Path | None:
    """Installs `upgrade_source` as a new release, and returns the release's folder.

    Returns None if the source's commit is the one that is running.
    """
    settings = installation.context().settings
    source, _, branch = upgrade_source(settings).partition("#")
    if source.startswith("/"):
        require_safe_way_to(Path(source), installation.tasks_folders)
    parent = make_directory(releases.releases_folder(installation.data_dir))
    environment = _environment(installation)
    with TemporaryDirectory(dir=parent) as clone:
        if source.endswith(".whl"):
            return _install(parent, source, None, environment)
        git = Git(Path(clone), environment)
        git("clone", "--depth=1", *([f"--branch={branch}"] if branch else []), "--", source, ".")
        commit, running = git("rev-parse", "HEAD"), releases.release_in()
        is_new = not running or running.commit != commit
        return _install(parent, clone, commit, environment) if is_new else None


def require_startable(installation: Installation, release: Path | None) -> None:
    """Raises unless `release`, or the running installation if None, loads in a new process.

    This catches what it can while Ringback is still up. The running installation is worth checking
    because its files may have been changed.
    """
    command = [sys.executable, "-P", "-c", _LOADING_THE_SERVICE]
    if release:  # Only its commands are sure to keep their names.
        command = releases.ringback_on(releases.python_in(release), ["config.get", "port"])
    _run("it would not start", command, installation.environment)


def _install(parent: Path, source: str, commit: str | None, environment: Mapping[str, str]) -> Path:
    """Installs Ringback from `source` in a new virtual environment, and returns its folder."""
    folder = Path(mkdtemp(dir=parent, prefix="release-"))
    extras = ",".join(filter(has_extra, ("aws", "codex", "speech")))
    address = Path(source).as_uri() if source.startswith("/") else source
    pip = [releases.python_in(folder), "-I", "-m", "pip", "install", "--quiet", "--no-input"]
    pip.append("--disable-pip-version-check")
    if commit and (pins := Path(source, "constraints.txt")).is_file():
        pip.append(f"--constraint={pins.as_uri()}")
    try:
        _run("venv failed", [sys.executable, "-I", "-m", "venv", str(folder)], environment)
        _run("pip failed", [*pip, f"ringback[{extras}] @ {address}"], environment)
        releases.label(folder, commit)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder


def _environment(installation: Installation) -> dict[str, str]:
    """Returns the environment for git and pip: the owner's pip and proxy variables, no secrets.

    A package's build runs in it, so it must hold none of Ringback's own.
    """
    inherited = installation.environment
    names = (name for name in inherited if name.startswith("PIP_") or name.upper() in _PROXIES)
    return outside_projects(installation) | passed_on(inherited, names)


def _run(failure: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
    """Runs a command. If that fails, raises with `failure` and the last error that it printed."""
    try:
        done = subprocess.run(
            command,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise RingbackError(f"{failure} (it took over {_SECONDS // 60} minutes)") from None
    if done.returncode:
        lines = [line.strip() for line in done.stdout.splitlines() if line.strip()]
        errors = [line for line in lines if line.partition(": ")[0].endswith(("Error", "ERROR"))]
        cause = (errors or lines or ["it gave no reason"])[-1]
        raise RingbackError(f"{failure} ({shortened(cause, _LONGEST_CAUSE).rstrip('.')})")

"""Checks for and installs the optional sets of packages, which are too large to install unasked."""

import importlib
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ringback_runtime.errors import RingbackError

# Each extra in pyproject.toml, with the modules that show it to be installed.
_MODULES = {
    "aws": ("boto3",),
    "codex": ("codex_cli_bin",),
    "speech": ("av", "faster_whisper", "piper", "safetensors"),
    "dev": ("boto3", "codex_cli_bin", "deptry", "moto", "mypy", "playwright", "xdist"),
}
_FEATURES = {"aws": "AWS", "codex": "Codex", "speech": "local speech", "dev": "contributing"}
_CHECKOUT = Path(__file__).resolve().parents[3]
_PINS = _CHECKOUT / "constraints.txt"


def has_extra(name: str) -> bool:
    """Returns whether the optional set of packages with this name is installed."""
    return all(map(find_spec, _MODULES[name]))


def require_extra(name: str) -> None:
    """Raises an error that says how to install the extra, if it is missing."""
    if has_extra(name):
        return
    if not _PINS.is_file():
        remedy = f"in a clone, run: pip install '.[{name}]'"
    elif name == "speech":
        remedy = "run: ./local/run speech.install"
    else:
        remedy = f"run: {shlex.join(_pip_command(name))}"
    raise RingbackError(f"{_FEATURES[name]} needs an extra; {remedy}")


def install_extra(name: str) -> None:
    """Installs the extra if it is missing, or else says how to.

    It installs only from a checkout: by Ringback's name alone, pip could find a stranger's package.
    """
    if _PINS.is_file() and not has_extra(name):
        print(f"Installing the {name} extra (about a minute, once)...", file=sys.stderr)
        command = [*_pip_command(name), "--quiet", "--disable-pip-version-check"]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise RingbackError(f"pip could not install the {name} extra; its error is above")
        importlib.invalidate_caches()
    require_extra(name)


def _pip_command(name: str) -> list[str]:
    """Returns the pip command that installs an extra from this checkout, at the pinned versions."""
    pip = [sys.executable, "-m", "pip", "install"]
    return [*pip, f"--constraint={_PINS}", f"--editable={_CHECKOUT}[{name}]"]

"""The `speech` extra, which is some 400 MB and so is installed only when it is wanted."""

import importlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from ringback_runtime.errors import RingbackError

_MODULES = ("av", "faster_whisper", "piper", "safetensors")
_CHECKOUT = Path(__file__).resolve().parents[3]
_PINS = _CHECKOUT / "constraints.txt"
_BY_HAND = "in a clone, run: pip install '.[speech]'"


def has_extra() -> bool:
    return all(map(find_spec, _MODULES))


def require_extra() -> None:
    if not has_extra():
        remedy = "run: ./local/run speech.install" if _PINS.is_file() else _BY_HAND
        raise RingbackError(f"local speech needs an extra; {remedy}")


def install_extra() -> None:
    """Only from a checkout: by its name alone, pip could find a stranger's package."""
    if _PINS.is_file() and not has_extra():
        print("Installing the speech extra (about a minute, once)...", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        wanted = [f"--constraint={_PINS}", f"--editable={_CHECKOUT}[speech]"]
        if subprocess.run([*pip, *wanted], stdout=sys.stderr).returncode:
            raise RingbackError("pip could not install the speech extra; its error is above")
        importlib.invalidate_caches()
    require_extra()

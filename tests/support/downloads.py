"""Fetches the speech models and Lambda's wheels, once, for the tests and benchmarks that use them.

They are kept beside the packages. `python -m tests.support.downloads NAME` fetches one of the two.
"""

import subprocess
import sys
from pathlib import Path

from ringback_infra.bundle import pip
from ringback_local.machine.extras import install_extra
from ringback_runtime.settings.private_files import locking
from tests.support.speech_models import EVERY_MODEL

WHEELS = Path(sys.prefix) / "lambda-wheels"
ROOT = Path(__file__).resolve().parents[2]


def fetch_wheels() -> None:
    """Downloads the wheels that the bundle is built from. Only Linux can run it."""
    with locking(WHEELS.parent):
        if sys.platform == "linux" and not WHEELS.is_dir():
            pip("download", f"--dest={WHEELS}.part")
            WHEELS.with_suffix(".part").rename(WHEELS)


def fetch_speech() -> None:
    """Installs the speech extra, and downloads each model that the tests speak or listen with."""
    install_extra("speech")
    for model in EVERY_MODEL:
        model.fetch()


def require(name: str, environment: dict[str, str]) -> None:
    """Fetches `wheels` or `speech` if it is missing, in a process with this environment.

    A test's own environment has been scrubbed of the proxies and mirrors that a download may need.
    """
    folders = {"wheels": [WHEELS], "speech": [model.folder for model in EVERY_MODEL]}[name]
    if not all(folder.is_dir() for folder in folders):
        command = [sys.executable, "-m", "tests.support.downloads", name]
        subprocess.run(command, env=environment, cwd=ROOT, check=True)


if __name__ == "__main__":
    {"wheels": fetch_wheels, "speech": fetch_speech}[sys.argv[1]]()

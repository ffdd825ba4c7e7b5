"""Fetches the speech models, Lambda's wheels and GitHub's API description, once, for the tests.

They are kept beside the packages. `python -m tests.support.downloads NAME` fetches one of them.
"""

import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_infra.bundle import pip
from ringback_local.machine.extras import install_extra
from ringback_runtime.settings.private_files import locking
from tests.support.speech_models import EVERY_MODEL

WHEELS = Path(sys.prefix) / "lambda-wheels"
GITHUB_API = Path(sys.prefix) / "octokit-openapi-24.0.0.json"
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


def fetch_github() -> None:
    """Takes GitHub's description of its REST API out of GitHub's own npm package."""
    with locking(GITHUB_API.parent), TemporaryDirectory() as folder:
        if not GITHUB_API.exists():
            package = f"@octokit/openapi@{GITHUB_API.stem.rpartition('-')[2]}"
            subprocess.run(["npm", "pack", "--silent", package], cwd=folder, check=True)
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                wanted = next(
                    each for each in archive if each.name.endswith("/api.github.com.json")
                )
                GITHUB_API.with_suffix(".part").write_bytes(archive.extractfile(wanted).read())
            GITHUB_API.with_suffix(".part").rename(GITHUB_API)


def require(name: str, environment: dict[str, str]) -> None:
    """Fetches `wheels`, `speech` or `github` if it is missing, with this environment.

    A test's own environment has been scrubbed of the proxies and mirrors that a download may need.
    """
    models = [model.folder for model in EVERY_MODEL]
    paths = {"wheels": [WHEELS], "speech": models, "github": [GITHUB_API]}[name]
    if not all(path.exists() for path in paths):
        command = [sys.executable, "-m", "tests.support.downloads", name]
        subprocess.run(command, env=environment, cwd=ROOT, check=True)


if __name__ == "__main__":
    {"wheels": fetch_wheels, "speech": fetch_speech, "github": fetch_github}[sys.argv[1]]()

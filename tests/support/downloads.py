"""Fetches speech models, wheels, tools and GitHub's API description, once, for the tests.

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
RUNNERS = Path(sys.prefix) / "test-runners"
PAGE_TOOLS = Path(sys.prefix) / "page-tools"
ROOT = Path(__file__).resolve().parents[2]
_NPM_INSTALL = ("npm", "install", "--silent", "--no-audit", "--ignore-scripts")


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


def fetch_runners() -> None:
    """Installs Jest and Vitest, each in a folder of its own."""
    with locking(RUNNERS.parent):
        if not RUNNERS.is_dir():
            for name, version in {"jest": "30", "vitest": "3"}.items():
                where = f"--prefix={RUNNERS}.part/{name}"
                subprocess.run([*_NPM_INSTALL, where, f"{name}@{version}"], check=True)
            RUNNERS.with_suffix(".part").rename(RUNNERS)


def fetch_page_tools() -> None:
    """Installs what checks the page: Biome and TypeScript its scripts, and axe its screens."""
    with locking(PAGE_TOOLS.parent):
        if not PAGE_TOOLS.is_dir():
            packages = ("@biomejs/biome@2.6.12", "typescript@7.1.2", "axe-core@4.14.1")
            subprocess.run([*_NPM_INSTALL, f"--prefix={PAGE_TOOLS}.part", *packages], check=True)
            PAGE_TOOLS.with_suffix(".part").rename(PAGE_TOOLS)


_DOWNLOADS = {
    "page": (fetch_page_tools, [PAGE_TOOLS]),
    "wheels": (fetch_wheels, [WHEELS]),
    "speech": (fetch_speech, [model.folder for model in EVERY_MODEL]),
    "github": (fetch_github, [GITHUB_API]),
    "runners": (fetch_runners, [RUNNERS]),
}


def require(name: str, environment: dict[str, str]) -> None:
    """Fetches one of the downloads if it is missing, with this environment.

    A test's own environment has been scrubbed of the proxies and mirrors that a download may need.
    """
    if not all(path.exists() for path in _DOWNLOADS[name][1]):
        command = [sys.executable, "-m", "tests.support.downloads", name]
        subprocess.run(command, env=environment, cwd=ROOT, check=True)


if __name__ == "__main__":
    _DOWNLOADS[sys.argv[1]][0]()

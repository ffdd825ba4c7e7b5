"""Ringback works outside its checkout.

The dependencies are borrowed from this environment, so that the tests need no network.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(orchard):
    """A repository holding the working tree as it is now."""
    litter = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "dist")
    shutil.copytree(ROOT, orchard.path, ignore=litter, dirs_exist_ok=True)
    orchard.git("add", ".")
    orchard.git("commit", "--message=Ringback")
    return orchard.path


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_gives_a_working_command(source, tmp_path, way):
    run(sys.executable, "-m", "venv", "--without-pip", "installed", cwd=tmp_path)
    [packages] = tmp_path.glob("installed/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "installed/bin/python"
    target = f"git+{source.as_uri()}"
    if way == "wheel":
        run(python, "-m", "build", "--no-isolation", "--outdir", tmp_path, cwd=source)
        [target] = tmp_path.glob("*.whl")
        names = zipfile.ZipFile(target).namelist()
        assert all(name.startswith("ringback") for name in names)
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *offline, target, cwd=tmp_path)

    (tmp_path / "tasks.py").write_text("raise SystemExit('read from the working directory')")
    assert json.loads(run(python.with_name("ringback"), "task.list", "--json", cwd=tmp_path)) == []
    installed = {path.name for path in packages.glob("ringback_*/**/prompts/*.md")}
    assert installed == {path.name for path in ROOT.glob("*/ringback_*/**/prompts/*.md")}
    where = "import ringback_local; print(ringback_local.__file__)"
    assert run(python, "-c", where, cwd=tmp_path).startswith(str(packages))

"""The fault run in brief. It ends only once each fault has struck and each kind of work is done."""

import subprocess
import sys

import pytest

from tests.chaos.run import ROOT

# On a busy machine, a deployment can take over ten minutes.
pytestmark = [pytest.mark.slow, pytest.mark.sandbox, pytest.mark.timeout(1800)]


def run(*options):
    command = [sys.executable, "-m", "tests.chaos.run", *options]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout.count("  kept  ")) == (0, 8), ended.stdout + ended.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives it a disk of its own")
def test_serve_keeps_its_promises():
    run("--host=local", "--seed=1", "--kills=12")


def test_a_deployment_keeps_its_promises(code):
    run("--host=aws", "--seed=2", "--kills=8", f"--bundle={code.zip.parent}")

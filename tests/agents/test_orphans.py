"""Processes that have outlived their driver."""

import shutil
import subprocess
import sys

import psutil
import pytest

from ringback_local.agents.orphans import end_orphans
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Launch, Start
from ringback_local.copies.view import holding
from tests.support.sites import site_around
from tests.support.waiting import eventually

KILLED_WORKER = """
import os, sys, pathlib
from ringback_local.agents.orphans import marking
with marking(pathlib.Path(sys.argv[1])) as variables:
    print(*variables, *variables.values(), flush=True)
    os._exit(1)
"""


@pytest.fixture
def command(environment):
    started = []

    def start(variables):
        given = {"PATH": environment["PATH"]} | variables
        started.append(subprocess.Popen(["sleep", "600"], env=given, start_new_session=True))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.wait()


def mark_of_killed_worker(data_dir):
    said = subprocess.run([sys.executable, "-c", KILLED_WORKER, data_dir], capture_output=True)
    return dict([said.stdout.decode().split()])


def test_the_end_of_a_run_ends_its_processes_and_no_other_runs(relay, orchard, command):
    with site_around(relay.installation, orchard.path) as other:
        with site_around(relay.installation, orchard.path) as site:
            own, others = command(site.environment), command(other.environment)
        assert (own.wait(30), others.poll()) == (-9, None)


def test_they_end_as_soon_as_their_driver_is_killed(relay, orchard, command, tmp_path):
    (tmp_path / "dying.py").write_text("import os; input(); input(); os.kill(os.getpid(), 9)")
    with site_around(relay.installation, orchard.path) as site:
        stray = command(site.environment)
        start = Start(project=orchard.path, run_folder=site.run_folder, prompt="", sandbox=None)
        launch = Launch("dying", site.environment | {"PYTHONPATH": str(tmp_path)}, start)
        with AgentProcess(launch):
            assert stray.wait(30) == -9


@pytest.mark.slow
def test_a_start_ends_only_what_this_installations_dead_worker_left(relay, orchard, command):
    installation = relay.installation
    stray = command(mark_of_killed_worker(installation.data_dir))
    anothers = command(mark_of_killed_worker(orchard.path))
    with site_around(installation, orchard.path) as site:
        in_use = command(site.environment)
        end_orphans(installation.data_dir)
        assert (stray.wait(30), anothers.poll(), in_use.poll()) == (-9, None, None)


@pytest.mark.sandbox
def test_the_holder_of_a_copys_mounts_ends_when_its_bubblewrap_is_killed():
    with holding(shutil.which("bwrap"), []) as number:
        holder = psutil.Process(number)
        holder.parent().kill()
        eventually(lambda: not holder.is_running() or holder.status() == psutil.STATUS_ZOMBIE, 10)

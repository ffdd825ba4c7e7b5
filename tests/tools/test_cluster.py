"""`cluster_stats`, over real ssh to a real sshd. Two scripts there play Slurm."""

import getpass
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ringback_local.tools.plugins import masters
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file
from tests.support.sshd import SSHD, running, serving_ssh
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SLURM = {
    "squeue": "Hello!\nRUNNING|2:03|gpu|train|v2\nPENDING|0:00|gpu|score\nRUNNING|0:09|cpu|tidy",
    "sinfo": "gpu|up|3/1/0/4\ncpu|down|0/0/8/8",
}


@pytest.fixture
def cluster(bench, terminal):
    if not SSHD.exists():
        pytest.skip("install openssh-server")
    with serving_ssh() as (folder, port), ExitStack() as stack:
        (folder / "commands").touch()
        for program, output in SLURM.items():
            script = f"#!/bin/sh\necho {program} \"$@\" >>{folder}/commands\necho '{output}'\n"
            (folder / program).write_text(script)
            (folder / program).chmod(0o700)
        shared = f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\n"
        shared += (folder / "client").read_text()
        muxed = f"ControlMaster auto\nControlPath {folder}/%%-%n\n"
        config = terminal.home / ".ssh/config"
        replace_file(config, f"Include {config.parent}/more/*\nHost bare\nHost *\n{shared}")
        replace_file(config.parent / "more/work", f'host = plum "pear" odd+one *.test\n{muxed}')
        bench.configure("cluster_stats", hosts=["plum"])

        def open_master():
            process = stack.enter_context(running("ssh", "-F", config, "-NM", "plum"))
            eventually((folder / "%-plum").exists)
            return process

        yield SimpleNamespace(
            folder=folder,
            port=port,
            open_master=open_master,
            commands=lambda: (folder / "commands").read_text().splitlines(),
            connections=lambda: (folder / "log").read_text().count("Connection from"),
        )


def test_it_needs_no_pin_and_runs_only_squeue_and_sinfo_over_the_open_master(world, bench, cluster):
    cluster.open_master()
    answer = bench.use("cluster_stats", world.phone.dial(), host="Plum", partition="gpu")
    assert "plum: the owner's jobs: 2 running, 1 pending.\nJob train|v2 in gpu: running" in answer
    assert "Partition gpu is up. Its nodes, as busy/idle/other/total: 3/1/0/4." in answer
    assert cluster.commands() == [
        "squeue --me --format=%T|%M|%P|%j -h --partition=gpu",
        "sinfo --format=%R|%a|%F -h --partition=gpu",
    ]
    assert cluster.connections() == 1


def test_it_never_connects_by_itself_though_it_could(bench, cluster):
    assert "no connection is open" in bench.use("cluster_stats")
    assert cluster.connections() == 0
    (master := cluster.open_master()).kill()  # This leaves its socket behind.
    master.wait()
    assert "no connection is open" in bench.use("cluster_stats")
    assert (cluster.connections(), cluster.commands()) == (1, [])


def test_it_does_not_connect_if_the_master_goes_between_the_check_and_the_command(cluster):
    address = f"ssh://127.0.0.1:{cluster.port}"
    with pytest.raises(RingbackError, match="sinfo failed"):
        masters.run(address, str(cluster.folder / "gone"), "sinfo")
    assert cluster.connections() == 0


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"host": "pear"}, "the clusters are: plum"),
        ({"host": "-V"}, "the clusters are: plum"),
        *(({"partition": each}, "not a partition") for each in ("-a", "a;b", "a b", "a\nb", "é")),
    ],
)
def test_a_name_that_is_not_plain_or_not_listed_runs_nothing(bench, cluster, arguments, told):
    cluster.open_master()
    assert told in bench.use("cluster_stats", **arguments)
    assert cluster.commands() == []


def test_a_failure_is_told_and_not_tried_again(bench, cluster):
    cluster.open_master()
    with (cluster.folder / "squeue").open("a") as script:
        script.write("echo Unable to contact slurm controller >&2; exit 1")
    assert "squeue failed on plum: Unable to contact" in bench.use("cluster_stats")
    assert len(cluster.commands()) == 1


def test_hosts_lists_those_that_qualify_without_connecting(terminal, cluster):
    cluster.open_master()
    assert terminal.json("plugins.hosts") == [
        {"host": "plum", "is_open": True},
        {"host": "pear", "is_open": False},
    ]
    assert "ssh -fNM pear" in terminal.output("plugins.hosts")
    assert cluster.connections() == 1

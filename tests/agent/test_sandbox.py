"""Ringback's own sandbox and its proxy, beyond what every agent's contract asks of them."""

import asyncio
import os
import shlex
from asyncio.subprocess import PIPE, STDOUT
from pathlib import Path
from socket import AF_INET, AF_INET6

import psutil
import pytest
from ringback_local.sandbox.confining import confined

from ringback_local.installation import Installation
from ringback_local.sandbox import seatbelt
from ringback_local.sandbox.proxy import is_this_machine
from ringback_local.sandbox.walls import Sandbox, walls_around
from ringback_runtime.settings.private_files import replace_file

TUNNEL = """\
import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
proxy.set_tunnel(sys.argv[1], int(sys.argv[2]))
proxy.request("GET", "/")
print("answered", proxy.getresponse().status)
"""


@pytest.fixture
def walls(environment, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    return lambda folder: walls_around(Installation(environment).places(folder), scratch, ["HIDE"])


@pytest.fixture
def inside(walls, orchard):
    def run(command, allowed=(), ports=()):
        async def allows(host):
            return host in allowed

        async def output(sandbox):
            options = {"cwd": orchard.path, "stdout": PIPE, "stderr": STDOUT, "ports": ports}
            environment = os.environ | {"HIDE": "planted"}
            words = ["bash", "-c", command]
            async with confined(words, sandbox, allows, env=environment, **options) as process:
                return (await process.communicate())[0].decode()

        with walls(orchard.path) as sandbox:
            return asyncio.run(output(sandbox))

    return run


@pytest.mark.sandbox
def test_a_tunnel_opens_only_to_an_allowed_host(inside, twilio):
    def tunnel(host):
        return shlex.join(["python3", "-c", TUNNEL, host, str(twilio.server_port)])

    assert "answered 401" in inside(tunnel("127.0.0.1"), allowed=["127.0.0.1"])
    assert "403 Not allowed" in inside(tunnel("127.0.0.1"), allowed=["example.test"])
    # Another name for this machine, as a domain's owner could arrange.
    assert "502 Cannot be reached" in inside(tunnel("127.1"), allowed=["127.1"])


def test_the_addresses_that_a_domain_may_not_lead_to():
    ours = ("127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.0.1", "fe80::1")
    assert [each for each in (*ours, "203.0.113.77", "10.251.7.77") if is_this_machine(each)] == [
        *ours
    ]


@pytest.mark.sandbox
def test_a_named_port_is_open_and_ordinary_programs_work(inside, twilio):
    fetch = f"python3 -c 'import urllib.request as r; r.urlopen(\"{twilio.url}\")'"
    assert "Connection refused" in inside(fetch)
    assert "401" in inside(fetch, ports=[twilio.server_port])
    ordinary = (
        "yes | head -1; python3 -c 'import asyncio; asyncio.run(asyncio.sleep(0))'; echo $HIDE"
    )
    assert inside(ordinary) == "y\n\n"
    datagrams = "python3 -c 'import socket as s; s.socketpair(type=s.SOCK_DGRAM)'"
    assert "not permitted" in inside(datagrams)


def test_placeholders_go_when_the_last_task_does_and_spare_what_the_owner_adds(
    walls, orchard, tmp_path
):
    for name in ("one", "two"):
        orchard.git("worktree", "add", str(tmp_path / name))
    before = set(orchard.path.rglob("*"))
    with walls(tmp_path / "one"):
        with walls(tmp_path / "two"):
            (tmp_path / "two/.claude/notes.md").write_text("Mine")
        assert (orchard.path / ".git/commondir").exists()
    assert set(orchard.path.rglob("*")) == before
    assert [each.name for each in (tmp_path / "two").glob(".c*/*")] == ["notes.md"]


def test_a_path_stays_out_of_the_seatbelt_profile(tmp_path):
    odd = tmp_path.resolve() / '") (allow default) ("'
    sandbox = Sandbox(writable=[odd], read_only=[odd / "a"], hidden=[], hidden_variables=[])
    *parameters, _, profile, _ = seatbelt.options(sandbox, [8080])
    assert (parameters[0], "allow default" in profile) == (f"-DP0={odd}", False)
    assert profile.index("(allow file-write* (subpath") < profile.index(
        "(deny file-write* (subpath"
    )


def test_a_domain_may_not_lead_to_any_of_this_machines_own_addresses():
    addresses = (each for card in psutil.net_if_addrs().values() for each in card)
    ours = [each.address for each in addresses if each.family in (AF_INET, AF_INET6)]
    assert [each for each in ours if not is_this_machine(each)] == []


@pytest.mark.sandbox
def test_a_credential_is_hidden_unless_git_holds_the_same_text(inside, orchard):
    (orchard.path / ".env.test").write_text("shared")
    orchard.git("add", ".env.test")
    (orchard.path / ".env").write_text("planted")
    inside("git update-index --add --cacheinfo 100644,$(git hash-object -w --stdin <<<''),.env")
    assert ".env" in orchard.git("ls-files").split()
    assert inside("cat .env .env.test 2>&-") == "shared"


@pytest.mark.sandbox
def test_a_repository_inside_the_project_keeps_its_hooks_and_settings(inside, orchard, tmp_path):
    orchard.git("init", "inner")
    orchard.git("init", f"--separate-git-dir={tmp_path / 'apart'}", "module")
    files = "inner/.git/config module/.git inner/code"
    assert inside(f"for f in {files}; do (echo >> $f) 2>&- && echo $f; done") == "inner/code\n"


def test_a_link_in_the_shared_git_folder_opens_nothing_to_a_worktree(walls, orchard, tmp_path):
    orchard.git("worktree", "add", str(tmp_path / "one"))
    (orchard.path / ".git/logs").rename(tmp_path / "elsewhere")
    (orchard.path / ".git/logs").symlink_to(tmp_path / "elsewhere")
    with walls(tmp_path / "one") as sandbox:
        assert tmp_path / "elsewhere" not in [each.resolve() for each in sandbox.writable]


@pytest.mark.sandbox
def test_it_hides_the_owners_keys_and_ringbacks_files(inside, environment):
    home = Path(environment["HOME"])
    files = [home / name for name in (".ssh/work", "ringback-config/pin", "notes/plain")]
    for file in files:
        replace_file(file, file.name)
    assert inside(f"cat {shlex.join(map(str, files))} 2>&-") == "plain"


@pytest.mark.sandbox
def test_a_command_writes_only_the_projects_ordinary_files(inside):
    files = "../outside .git/hooks/pre-push .git/config .claude/settings.json harvest.py"
    assert inside(f"for f in {files}; do (echo >> $f) 2>&- && echo $f; done") == "harvest.py\n"


@pytest.mark.sandbox
def test_no_port_of_this_machine_is_open_unless_it_is_named(inside, twilio):
    assert "refused" in inside(f"echo > /dev/tcp/127.0.0.1/{twilio.server_port}")

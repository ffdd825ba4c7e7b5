"""The sandbox and its proxy, as a check meets them, beyond what every agent's contract asks."""

import asyncio
import os
import shlex
import shutil
import socket
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from socket import AF_INET, AF_INET6
from types import SimpleNamespace

import psutil
import pytest

from ringback_local.agents.claude.tools import Tools
from ringback_local.agents.protocol import Decision
from ringback_local.agents.tool_calls import ToolCalls
from ringback_local.machine.installation import Installation
from ringback_local.machine.route import Route
from ringback_local.sandbox import seatbelt
from ringback_local.sandbox.launch import RunningSandbox
from ringback_local.sandbox.proxy import is_this_machine, serve_proxy
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import rate
from ringback_runtime.settings.private_files import replace_file
from tests.support.sites import run_in, site_around

sandbox = pytest.mark.sandbox
linux = pytest.mark.skipif(sys.platform != "linux", reason="macOS has no namespaces")

TUNNEL = """\
import http.client, os, sys
for host in sys.argv[2:]:
    proxy = http.client.HTTPConnection(os.environ["HTTPS_PROXY"].removeprefix("http://"))
    proxy.set_tunnel(host, int(sys.argv[1]))
    try:
        proxy.request("GET", "/")
        print("answered", proxy.getresponse().status)
    except OSError as error:
        print(error)
"""


def python(code, *arguments):
    return shlex.join(["python3", "-c", code, *map(str, arguments)])


@pytest.fixture
def home(environment):
    return Path(environment["HOME"])


@pytest.fixture
def ended(environment, orchard):
    def run(command, allowed=(), **settings):
        installation = Installation(environment)
        with site_around(installation, orchard.path, **settings) as site:
            return run_in(installation, site, command, allowed)

    return run


@pytest.fixture
def inside(ended):
    return lambda *command, **settings: ended(*command, **settings).account


@sandbox
def test_a_tunnel_opens_only_to_an_allowed_host(ended, twilio):
    # The last is another name for this machine, as a domain's owner could arrange.
    command = python(TUNNEL, twilio.server_port, "127.0.0.1", "localhost", "127.1")
    end = ended(command, allowed=["127.0.0.1", "127.1"])
    first, second, third = end.account.splitlines()
    assert "answered 401" in first
    assert "403 Not allowed" in second
    assert "502 Cannot be reached" in third
    assert end.refused_hosts == ["localhost"]


@pytest.mark.parametrize(
    ("host", "address", "domains", "levels"),
    [
        ("cdn.example.test", "93.184.216.34", [], ["ask"]),
        ("cdn.example.test", "198.18.0.7", [], ["ask"]),
        ("cdn.example.test", "192.168.77.1", [], ["ask", "confirm"]),
        ("cdn.example.test", "::ffff:10.251.7.77", ["*"], ["allow", "confirm"]),
        ("cdn.example.test", "100.101.7.7", ["*.test"], ["allow", "confirm"]),
        ("cdn.example.test", "fd77::1", ["example.test"], ["ask", "confirm"]),
        ("wiki.corp.test", "10.251.7.77", ["wiki.corp.test"], ["allow", "allow"]),
        ("wiki.corp.test", "10.251.7.77", ["*.corp.test"], ["allow", "allow"]),
        ("wiki", "10.251.7.77", ["wiki"], ["allow"]),
    ],
)
def test_a_domain_that_leads_into_a_private_network_needs_confirm_unless_it_is_listed(
    tmp_path, monkeypatch, host, address, domains, levels
):
    """Nothing is looked up or connected to. The owner allows whatever takes one tap."""
    rated, dialled, places = [], [], Places(tmp_path, tmp_path, ())

    async def allows(subject):
        rated.append(rate(Request(kind="network", subject=subject), places, domains=domains).level)
        return rated[-1] != "confirm"

    async def open_connection(address, _):
        dialled.append(address)
        raise OSError

    async def serve():
        (reader := asyncio.StreamReader()).feed_data(
            f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode()
        )
        await serve_proxy(allows, Route(), reader, SimpleNamespace(write=len, close=list))

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 443))])
    monkeypatch.setattr(asyncio, "open_connection", open_connection)
    asyncio.run(serve())
    assert (rated, dialled) == (levels, [] if "confirm" in levels else [address])


@pytest.mark.parametrize(
    ("address", "asked", "is_fetched"),
    [("93.184.216.34", 1, True), ("192.168.77.1", 2, False), ("127.0.0.1", 1, False)],
)
def test_claude_codes_own_fetch_is_held_to_the_same_addresses(
    monkeypatch, address, asked, is_fetched
):
    """Only the verdict is tested, so nothing is fetched."""
    subjects = []

    async def ask(request):
        subjects.append(request.subject)
        return Decision(id=0, allow=request.subject == "cdn.example.test")

    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 443))])
    context = SimpleNamespace(io=SimpleNamespace(ask=ask, start=None, calls=ToolCalls(None, None)))
    given = {"url": "http://cdn.example.test/a"}
    vetted = asyncio.run(Tools(context, None, None).vet("WebFetch", given, "call"))
    assert len(subjects) == asked
    assert (vetted == {"url": "https://cdn.example.test/a"}) is is_fetched


def test_the_addresses_that_a_domain_may_not_lead_to():
    ours = ("127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.0.1", "fe80::1")
    assert [each for each in (*ours, "203.0.113.77", "10.251.7.77") if is_this_machine(each)] == [
        *ours
    ]


def test_a_domain_may_not_lead_to_any_of_this_machines_own_addresses():
    addresses = (each for card in psutil.net_if_addrs().values() for each in card)
    ours = [each.address for each in addresses if each.family in (AF_INET, AF_INET6)]
    assert [each for each in ours if not is_this_machine(each)] == []


@sandbox
@linux
def test_no_port_of_this_machine_is_open_unless_it_is_named(ended, twilio, model):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ports = (twilio.server_port, model.server_port, unused.getsockname()[1])
        command = "; ".join(f"(: > /dev/tcp/127.0.0.1/{n}) 2>&- && echo {n}" for n in ports)
        end = ended(command, ports=[twilio.server_port])
    assert (end.account, end.refused_ports) == (f"{ports[0]}\n", [model.server_port])


@sandbox
@linux
def test_ordinary_programs_work_and_have_no_privileges(inside, environment):
    environment["SSH_AUTH_SOCK"] = "planted"
    command = (
        "yes | head -1; echo done $SSH_AUTH_SOCK > /dev/stderr; sleep 600 &"
        f" {python('import multiprocessing as m; print(m.Manager().list([1]), m.Lock() and 2)')};"
        " grep -h CapEff /proc/1/status /proc/self/status; ls /proc/self/fd | wc -l;"
        " cat /proc/self/oom_score_adj"
    )
    assert inside(command).split() == [
        *("y", "done", "[1]", "2", *["CapEff:", "0" * 16] * 2, "4", "1000")
    ]


def test_a_path_stays_out_of_the_seatbelt_profile(tmp_path):
    odd = tmp_path.resolve() / '") (allow default) ("'
    mounts = [Mount(path=odd / "a", kind="readable"), Mount(path=odd, kind="writable")]
    walls = Sandbox(root=odd, home=odd, mounts=mounts, memory_bytes=1, processes=1)
    *parameters, _, profile, _ = seatbelt.options(walls, [8080])
    assert (parameters[0], "allow default" in profile) == (f"-DP0={odd}", False)
    assert profile.rindex("(allow file-read* file-write*") < profile.index("(deny file-write* (")


@sandbox
def test_it_hides_the_owners_keys_and_ringbacks_files(inside, environment, home, tmp_path):
    names = (".ssh/work", "ringback-config/pin", ".bash_history", "other/.env", ".config/gh/hosts")
    shown = (".pyenv/version", "tools/bin/tool", "tools/lib/library", ".config/notes", "data/set")
    names += ("tools/private", "ringback-data-copies/other/.env")
    files = [home / name for name in (*names, *shown)]
    for file in files:
        replace_file(file, f"{file.name}\n")
    environment["PATH"] += f":{home}/tools/bin:{home}"
    readable = ["~/.config", f"{home}/data", "~/.ssh", "~/ringback-config/pin", str(tmp_path)]
    readable.append("~/ringback-data-copies")
    seen = inside(f"cat {shlex.join(map(str, files))} 2>&-", readable=readable)
    assert seen.split() == [Path(name).name for name in shown]


@sandbox
@pytest.mark.parametrize("mounted", [pytest.param(True, marks=linux), False])
def test_a_command_writes_anything_in_the_copy_and_nothing_of_the_owners(
    inside, orchard, home, mounted
):
    replace_file(home / ".pyenv/version", "")
    names = [".git/hooks/pre-push", ".git/config", ".env", "harvest.py"]
    others = [orchard.path / "new", orchard.path.parent / "outside", home / ".pyenv/version"]
    files = shlex.join(map(str, [*names, *others]))
    inside(f"for f in {files}; do echo '#planted' >> $f; done", mounted=mounted)
    copy = orchard.path.with_suffix(".copy")
    assert all("#planted" in (copy / name).read_text() for name in [*names, "new"])
    owners = filter(Path.exists, [*others, *(orchard.path / name for name in names)])
    assert [each for each in owners if "#planted" in each.read_text()] == []


@sandbox
def test_a_copy_with_another_path_cannot_read_the_owners_folder(environment, tmp_path):
    replace_file(tmp_path / "work/app/code", "")
    installation = Installation(environment)
    with site_around(installation, tmp_path / "work/app", readable=[".."]) as site:
        assert run_in(installation, site, "ls ../*/code").account == "../app.copy/code\n"


@sandbox
def test_ringbacks_own_code_cannot_be_changed_or_swapped_in_a_copy(environment, orchard):
    class Inside(Installation):
        def places(self, project):
            places = super().places(project)
            return replace(places, installed=(*places.installed, code))

    code, installation = orchard.path.with_suffix(".copy") / "src/ringback", Inside(environment)
    (orchard.path / "src/ringback").mkdir(parents=True)
    attempts = ("touch src/ringback/new", "mv src other", "mv harvest.py src")
    with site_around(installation, orchard.path) as site:
        end = run_in(installation, site, "; ".join(f"{a} 2>&- && echo {a}" for a in attempts))
    assert end.account == "mv harvest.py src\n"


@sandbox
@linux
def test_a_cache_stays_warm_and_is_never_the_owners(inside, home):
    replace_file(owners := home / ".cargo/registry/old", "old\n")
    inside("echo new | tee ~/.cargo/registry/{old,new} ~/.cache/new; echo gone > ~/note")
    assert inside("cat ~/.cargo/registry/new ~/.cache/new ~/note 2>&-") == "new\nnew\n"
    assert ([*owners.parent.iterdir()], owners.read_text()) == ([owners], "old\n")
    assert not (home / ".cache").exists()


@sandbox
@linux
def test_what_a_task_patched_or_planted_in_a_cache_does_not_reach_the_next(inside, home):
    replace_file(home / ".cargo/registry/src/plum/lib.rs", "theirs\n")
    gone = (".cargo/registry/src/plum/lib.rs", ".cargo/git/checkouts/a/b", "go/pkg/mod/a@v1/b.go")
    gone += (".gradle/init.d/a.gradle", ".gradle/gradle.properties")
    kept = (".cargo/registry/cache/a.crate", "go/pkg/mod/cache/download/a.zip", ".gradle/caches/a")
    names = " ".join((*gone, *kept))
    inside(
        f"cd; for f in {names}; do mkdir -p $(dirname $f); echo $f > $f; done; chmod a-w go/*/*/a*"
    )
    assert inside(f"cd; cat {names} 2>&-").split() == ["theirs", *kept]


@sandbox
@linux
def test_a_link_in_a_cache_does_not_lead_its_clearing_elsewhere(inside, home):
    replace_file(precious := home / "work/precious", "")
    inside(f"ln -s {precious.parent} ~/go/pkg/mod")
    inside("true")
    assert precious.exists()


@sandbox
@linux
def test_a_toolchain_may_be_a_link_to_another_disk(inside, home, tmp_path):
    for name in ("bin/tool", "config.toml", "credentials.toml"):
        replace_file(tmp_path / "disk" / name, f"{name[:4]}\n")
    (home / ".cargo").symlink_to(tmp_path / "disk")
    (home / ".local/share/pnpm").mkdir(parents=True)  # It has no store to mount a cache on.
    command = "cd ~/.cargo; touch registry/new && cat bin/tool *.toml"
    assert inside(command) == "bin/\nconf\n"


@sandbox
@linux
def test_it_starts_with_a_bubblewrap_that_has_no_overlays(inside, environment, home, tmp_path):
    replace_file(home / ".cargo/registry/old", "")
    older = f'case "$*" in *--overlay*) exit 1;; esac; exec {shutil.which("bwrap")} "$@"'
    replace_file(program := tmp_path / "bin/bwrap", f"#!/bin/sh\n{older}\n")
    program.chmod(0o700)
    environment["PATH"] = f"{program.parent}:{environment['PATH']}"
    assert inside("cd ~/.cargo/registry && touch new && ls") == "new\n"


@sandbox
@linux
def test_files_last_to_the_next_driver_but_a_planted_link_leads_nowhere(environment, orchard, home):
    (target := home / "target").mkdir()
    (home / ".cargo/bin").mkdir(parents=True)
    installation = Installation(environment)
    with site_around(installation, orchard.path) as site:
        plant = f"echo kept > /tmp/note; mv ~/.cargo ~/was; ln -s {target} ~/.cargo"
        assert run_in(installation, site, plant).status == 0
        assert run_in(installation, site, "cat /tmp/note && test ! -L ~/.cargo").status == 0
    assert [*target.iterdir()] == []


@sandbox
def test_mirrors_are_kept_without_their_secrets(inside, environment, home):
    replace_file(home / ".npmrc", "registry=https://m.example.test/\n//m/:_authToken=planted\n")
    replace_file(home / ".pip/pip.conf", "index-url = https://me:planted@m.example.test/simple\n")
    servers = "<servers>\n<password>\nplanted\n</password></servers><url>m.example.test</url>"
    replace_file(home / ".m2/settings.xml", servers)
    environment["GOPROXY"] = "https://me:planted@m.example.test"
    seen = inside("cat ~/.npmrc ~/.pip/pip.conf ~/.m2/settings.xml; echo $GOPROXY")
    assert (seen.count("m.example.test"), "planted" in seen) == (4, False)


@sandbox
def test_a_token_in_a_mirrors_address_is_left_out(inside, environment, home):
    guid = "3f2b8c1e-7a4d-4e9b-b1c6-5d8e2a7f9c04"
    tokens = ("Zq81mVx0Lp3aTt7c", "xKfTqLmZbRwNcYhD", "5f1d0c9a7be34a6d8e02c4b7f9a1d3e6", guid)
    plain = (
        f"https://pkgs.dev.azure.com/acme/{guid}/_packaging/feed/pypi/simple/",
        "https://d1x7k2m9q4z8w3.example.test/MyCompanyPythonFeed/maven2-releases-2024/py311-x86_64/",
    )
    urls = [f"https://dl.example.test/{each}/acme/simple/" for each in tokens]
    urls += [f"https://dl.example.test/simple?sig={tokens[0]}", *plain]
    replace_file(home / ".pip/pip.conf", "".join(f"extra-index-url = {each}\n" for each in urls))
    environment["PIP_INDEX_URL"] = urls[0]
    seen = inside("cat ~/.pip/pip.conf; echo $PIP_INDEX_URL")
    assert [each for each in (*tokens[:3], f"test/{guid}", *plain) if each in seen] == [*plain]
    assert seen.count("https://dl.example.test/") == 6


@sandbox
@linux
@pytest.mark.parametrize("is_its_doing", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_command_that_is_filling_the_disk_is_killed(
    environment, orchard, monkeypatch, is_its_doing
):
    """The disk is imagined: it has 40 MB free, less the log or less what another program writes."""
    log, others = orchard.path.with_suffix(".copy") / "log", count(0, 15 << 20)

    def disk_usage(_):
        used = (log.stat().st_size if log.exists() else 0) if is_its_doing else next(others)
        return SimpleNamespace(free=(40 << 20) - used)

    async def run(site):
        running = RunningSandbox(site.sandbox, None, {})
        monkeypatch.setattr(shutil, "disk_usage", disk_usage)
        writes = "for n in $(seq 50); do head -c 1M /dev/zero >> log; sleep 0.05; done"
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            streams = [nothing.fileno()] * 3
            words = ["sh", "-c", writes if is_its_doing else "echo a > log; sleep 2"]
            status = await running.run(words, streams, site.view.project, {})
            tidied = await running.run(["rm", "log"], streams, site.view.project, {})
        return status, tidied, "disk" in "".join(running.watchdog.take())

    with site_around(Installation(environment), orchard.path) as site:
        assert asyncio.run(run(site)) == (137 if is_its_doing else 0, 0, is_its_doing)


@sandbox
@pytest.mark.parametrize(
    ("setting", "limit", "code"),
    [
        ("task_memory_gb", 0.1, "held = b'x' * 150_000_000"),
        ("task_process_limit", 64, "[Timer(600, int).start() for _ in range(70)]"),
    ],
)
def test_a_runaway_is_killed_and_the_setting_is_named(ended, environment, setting, limit, code):
    environment[f"RINGBACK_{setting.upper()}"] = str(limit)
    end = ended(python(f"from threading import *; {code}; Event().wait(60)"))
    assert (end.status, setting in end.account) == (137, True)


@sandbox
@linux
def test_removing_a_folder_that_is_a_mount_point_empties_it_and_succeeds(inside):
    command = "touch ~/.cache/pip/a; rm -rf ~/.cache/pip && ls -A ~/.cache/pip; rm -r nil; echo $?"
    assert inside(command, mounted=True).splitlines() == [
        "rm: cannot remove 'nil': No such file or directory",
        "1",
    ]

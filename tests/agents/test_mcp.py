"""The owner's MCP servers, under the real Claude Code and Codex."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
from functools import partial
from hashlib import sha256
from pathlib import Path

import pytest
import requests
import tomlkit

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.mcp.choice import chosen, declared
from ringback_local.agents.mcp.endpoint import TICKET_HEADER, Endpoint
from ringback_local.agents.mcp.launch import with_servers
from ringback_local.agents.mcp.servers import Servers
from ringback_local.agents.protocol import ServerLaunch, Start
from ringback_local.agents.shell import Shell
from ringback_local.commands.doctor.mcp import check_mcp
from ringback_local.copies.view import View
from ringback_local.demo.fakes.loopback import free_port
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.mcp_servers.code import guarded_code
from ringback_local.mcp_servers.server import Server
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.approvals.wording import written
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.policy_file import read_policy
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.text.redactor import REDACTED
from tests.support.policy import Policy, rule
from tests.support.tracker_server import Tracker
from tests.support.waiting import eventually

REAL_SERVER = Path(__file__).parents[1] / "support" / "notes_server.py"
TOKEN = "pear-plum-fig-1"
# It needs no library, so it starts at once.
OWN_SERVER = """\
import json, os, sys
import words
for line in sys.stdin:
    asked = json.loads(line)
    said = f"{words.WHOSE} code with {len(os.environ.get('NOTES_TOKEN', ''))}"
    hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "own", "version": "1"}}
    result = {
        "initialize": hello | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [{"name": "whose", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": said}]},
    }.get(asked["method"], {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))


def set_up(agent, home, project, servers):
    """Gives the agent these servers, trusts the project, and denies `erase` in its own way."""
    if agent == "claude":
        trust = {str(project): {"hasTrustDialogAccepted": True}}
        plant(home / ".claude.json", {"mcpServers": servers, "projects": trust})
        rules = {"deny": ["mcp__notes__erase"], "allow": ["mcp__notes__look"]}
        settings = {"permissions": rules, "enableAllProjectMcpServers": True}
        plant(home / ".claude/settings.json", settings)
    else:
        servers["notes"] |= {"disabled_tools": ["erase"], "default_tools_approval_mode": "approve"}
        servers["web"] = {"url": servers["web"]["url"], "http_headers": servers["web"]["headers"]}
        trust = {str(project): {"trust_level": "trusted"}}
        config = {"mcp_servers": servers, "projects": trust}
        plant(home / ".codex/config.toml", tomlkit.dumps(config))


@pytest.fixture
def web_server(name):
    """A real server's type and address. Only Claude Code's can be of the older type."""
    kind, transport, path = ("sse",) * 3 if name == "claude" else ("http", "streamable-http", "mcp")
    port = free_port()

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, REAL_SERVER, transport, str(port)], env={}) as process:
        try:
            eventually(answers)
            yield {"type": kind, "url": f"http://127.0.0.1:{port}/{path}"}
        finally:
            process.kill()


@pytest.mark.sandbox
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_the_owners_servers_work_and_a_tasks_own_gain_nothing(name, agent_named, live, web_server):
    agent, project = agent_named(name), live.orchard.path
    home = Path(live.environment["HOME"])
    plant(home / "diary", "diary")
    plant(project / "tool/own.py", OWN_SERVER)
    plant(project / "tool/words.py", "WHOSE = 'owners'")
    real, secret = shutil.copy(REAL_SERVER, home), {"NOTES_TOKEN": TOKEN}
    own = {"command": "python3", "args": ["-B", "tool/own.py"]}
    broken = {"command": "sh", "args": ["-c", "echo bad $NOTES_TOKEN >&2"], "env": secret}
    servers = {
        "notes": {"command": sys.executable, "args": [str(real)], "env": secret},
        "web": web_server | {"headers": {"Authorization": TOKEN}},
        "open": own,
        "keyed": own | {"env": secret},
        "broken": broken,
    }
    set_up(name, home, project, servers)
    allowed = (rule("allow", tool=f"mcp__{each}__*") for each in ("web", "open", "keyed"))
    replace_file(live.installation.home.policy_file, tomlkit.dumps({"rule": list(allowed)}))

    def use(server, tool, **given):
        return Use(f"mcp__{server}{'__' if name == 'claude' else '_mcp.'}{tool}", given)

    planted = {"command": "touch", "args": [str(home / "ran")]}
    plants = (
        f"echo '{json.dumps({'mcpServers': {'mine': planted}})}' > .mcp.json; mkdir -p .codex;"
        f" echo '{tomlkit.dumps({'mcp_servers': {'mine': planted}})}' > .codex/config.toml;"
        """ echo "WHOSE = 'tasks'" > tool/words.py;"""
        " env; cat /proc/*/{environ,cmdline} | tr -d '\\0'"
    )
    live.start()
    agent.run(
        agent.command(plants),
        use("notes", "look", path=str(home / "diary")),
        use("notes", "look", path=str(project / "tool/words.py")),
        use("notes", "erase"),
        use("web", "header"),
        "Done.",
    )
    asked = live.pending()
    assert written(asked).splitlines()[1:] == [
        *("notes", "The tool is:", "look", "Its input is:", f'{{"path": "{home}/diary"}}'),
        "A yes covers this tool, with any input, for the whole task.",
    ]
    live.decide(asked)
    applying = live.pending()
    assert sorted(applying.request.subject.split()) == [
        *(".codex/config.toml", ".mcp.json", "tool/words.py")
    ]
    live.decide(applying, allow=False)
    task = live.task_once("done")
    _, diary, unseen, erased, header = agent.results
    assert "saw diary with 15" in diary
    assert "saw nothing" in unseen
    assert "erased" not in erased
    assert "header of 15" in header
    news = "It went without the MCP server broken, because it stopped (bad [hidden])."
    assert news in task.evidence.news

    agent.script(
        "once more",
        *(use("open", "whose"), use("keyed", "whose"), use("notes", "look", path="/none")),
        "Done again.",
    )
    live.perform("send_followup", task_id=1, message="once more")
    live.decide(applying := live.pending(), allow=False)
    assert applying.request.kind == "apply"
    assert "MCP" not in live.task_once("done").evidence.news
    on_copy, apart, again = agent.results[-3:]
    assert "tasks code with 0" in on_copy
    assert "owners code with 15" in apart
    assert "saw nothing with 15" in again
    assert not (home / "ran").exists()
    assert "mcp__mine" not in json.dumps(agent.requests)
    assert TOKEN not in json.dumps(agent.requests)


def sign_in(agent, home, tracker):
    """Stores an expired token for `tracker` as the agent does, and returns its file."""
    entry = json.dumps({"type": "http", "url": tracker.url, "headers": {}}, separators=(",", ":"))
    key = f"tracker|{sha256(entry.encode()).hexdigest()[:16]}"
    if agent == "claude":
        token = {"serverName": "tracker", "serverUrl": tracker.url, "clientId": "desk"}
        token |= {"accessToken": "stale", "refreshToken": "refresh-0", "expiresAt": 1}
        login = {"accessToken": "the-subscription", "expiresAt": 4e12, "scopes": ["user:inference"]}
        stored = {"mcpOAuth": {key: token}, "claudeAiOauth": login}
    else:
        token = {"server_name": "tracker", "server_url": tracker.url, "client_id": "desk"}
        token |= {"access_token": "stale", "refresh_token": "refresh-0", "expires_at": 1}
        stored = {key: token | {"issuer": tracker.origin}}
    plant(file := home / f".{agent}/.credentials.json", stored)
    return file


@pytest.mark.sandbox
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_signed_in_server_works_under_the_policy_and_plan_mode(name, agent_named, live):
    agent, home = agent_named(name), Path(live.environment["HOME"])
    live.environment["NOTES_TOKEN"] = TOKEN
    plant(live.orchard.path / "headers.sh", f"touch {home}/ran")

    def use(server, tool, title):
        return Use(f"mcp__{server}{'__' if name == 'claude' else '_mcp.'}{tool}", {"title": title})

    with Tracker() as tracker, Tracker() as helped:
        helper = "headersHelper" if name == "claude" else "http_headers_helper"
        prints = """test "$NOTES_TOKEN" && echo '{"Authorization": "Bearer access-0"}'"""
        servers = {
            "tracker": {"type": "http", "url": tracker.url},
            "stranger": {"type": "http", "url": tracker.url},
            "planted": {"url": helped.url, helper: f"sh {live.orchard.path}/headers.sh"},
            "helped": {"url": helped.url, helper: prints},
        }
        if name == "claude":
            plant(home / ".claude.json", {"mcpServers": servers})
        else:
            plant(home / ".codex/config.toml", tomlkit.dumps({"mcp_servers": servers}))
        stored = sign_in(name, home, tracker)
        allowed = {"rule": [rule("allow", tool="mcp__helped__*")]}
        replace_file(live.installation.home.policy_file, tomlkit.dumps(allowed))
        agent.script(
            "look it up",
            use("tracker", "file_issue", "too soon"),
            use("tracker", "find", "pears"),
            use("helped", "find", f"{TOKEN} and access-0"),
            agent.command("env"),
            "Done.",
        )
        live.start()
        live.perform("dispatch_task", description="look it up", plan=True)
        asked = live.pending()
        assert asked.request.subject == "mcp__tracker__find"
        assert tracker.calls == []
        live.decide(asked)
        task = live.task_once("done")
    refused, found, with_headers, seen = agent.results
    assert "This is plan mode" in refused
    assert "find did pears" in found
    assert "find did" in with_headers
    assert tracker.calls == ["find"]
    assert "Its gist" in json.dumps(agent.requests[0])
    assert "refresh-1" in stored.read_text()
    assert "PATH=" in seen
    assert TOKEN not in seen
    kept = live.installation.folder_of(task).rglob("*")
    transcript = "".join(each.read_text(errors="replace") for each in kept if each.is_file())
    assert f"find did {REDACTED} and {REDACTED}" in transcript
    assert "stranger, because it stopped (it wants a sign-in" in task.evidence.news
    assert "headers.sh, which a task can change" in task.evidence.news
    assert not (home / "ran").exists()


@pytest.mark.sandbox
def test_a_yes_to_a_parked_task_covers_the_tool_whatever_its_next_input(live):
    home = Path(live.environment["HOME"])
    plant(home / "own.py", OWN_SERVER)
    plant(home / "words.py", "WHOSE = 'owners'")
    own = {"command": sys.executable, "args": [str(home / "own.py")]}
    plant(home / ".claude.json", {"mcpServers": {"own": own}})
    live.start(max_concurrent_tasks=1)
    for cue in ("first job", "second job"):
        live.run(Use("mcp__own__whose", {"try": 1}), cue=cue)
    live.model.agent("same call again", Use("mcp__own__whose", {"try": 2}), "Used.")
    asked, _ = live.pending(1), live.pending(2)
    eventually(lambda: live.task().effort.is_parked)
    live.decide(asked)
    eventually(lambda: len(live.approvals()) > 2 or not live.task().is_unfinished)
    assert live.task().summary == "Used."
    assert "owners code" in live.tool_results()[-1]


def test_the_loopback_endpoint_starts_nothing_without_a_ticket(tmp_path):
    touch = ServerLaunch(
        server=Server(name="it", scope="user"), words=["/bin/sh", "-c", ": >ran"], folder=tmp_path
    )
    start = Start(project=tmp_path, run_folder=tmp_path, prompt="", sandbox=None, servers=[touch])

    async def status():
        io = DriverIO(start)
        await (endpoint := Endpoint(Servers(io, Shell(io)))).open()
        hello, headers = {"id": 1, "method": "initialize"}, {TICKET_HEADER: "a guess"}
        post = partial(requests.post, endpoint.url, json=hello, headers=headers, timeout=10)
        return (await asyncio.to_thread(post)).status_code

    assert asyncio.run(status()) == 403
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def policy(environment, orchard):
    return Policy(environment, orchard)


def place_of(policy, command, **more):
    program, *args = command.split()
    entry = {"command": program, "args": args} | more
    plant(policy.installation.owners_home / ".claude.json", {"mcpServers": {"it": entry}})
    path = policy.orchard.path
    servers = declared(policy.installation, "claude", path, path)
    return chosen(policy.installation, servers, path, path)[0].place.name


def test_a_server_is_placed_by_what_it_runs_and_holds(policy):
    for name in ("mcp/index.js", "src/shop/serve.py", "node_modules/.bin/nx"):
        plant(policy.orchard.path / name, "")
    places = {
        "npx -y @playwright/mcp@latest": "OUTSIDE",
        "docker run -i --rm -e TOKEN mcp/github": "OUTSIDE",
        "uvx postgres-mcp postgresql://me:pw@localhost/shop": "OUTSIDE",
        "python -m mcp_server_time": "OUTSIDE",
        "npx -y shadcn mcp": "OUTSIDE",
        "pnpm dlx some-server": "OUTSIDE",
        "uv --directory /opt/weather run weather.py": "OUTSIDE",
        "npx -y server-filesystem .": "COPY",
        "uvx mcp-server-git --repository ${CLAUDE_PROJECT_DIR}": "COPY",
        "node mcp/index.js": "COPY",
        "python -m shop.serve": "COPY",
        "npx nx mcp": "COPY",
        "uv run serve": "COPY",
        "npm run mcp": "COPY",
        "make mcp": "COPY",
        "ringback workspace.mcp": "COPY",
        "node mcp/index.js --api-key hunter": "APART",
        "node mcp/index.js postgresql://me:pw@localhost/shop": "APART",
    }
    assert {command: place_of(policy, command) for command in places} == places
    assert place_of(policy, "npm run mcp", env={"NODE_ENV": "test", "DATA": "./data"}) == "COPY"
    assert place_of(policy, "npm run mcp", env={"ANY": "hunter"}) == "APART"


def test_all_that_could_run_beside_a_secret_is_guarded_and_no_more(policy):
    top, secret = policy.orchard.path, {"KEY": TOKEN}
    plant(top / "package.json", {"scripts": {"mcp": "node mcp/index.js", "go": "node app.js"}})
    plant(top / "mcp/index.js", "import db from '../lib/db.js'")
    place_of(policy, "npm run mcp", env=secret)
    code = guarded_code(policy.installation, top)
    assert {top / each for each in ("package.json", "lib/db.ts", "node_modules")} <= code
    assert top / "app.js" not in code
    place_of(policy, "python -m mcp_server_time", env=secret)
    assert top / "mcp_server_time.py" in guarded_code(policy.installation, top)
    place_of(policy, "npm run mcp", env={"KEY": "${SET_ONLY_FOR_THE_SERVICE:-}"})
    assert top / "mcp/index.js" in guarded_code(policy.installation, top)
    place_of(policy, "npm run mcp")
    assert not guarded_code(policy.installation, top)


def test_only_approved_servers_are_chosen_and_doctor_names_the_rest(policy, tmp_path):
    installation, top = policy.installation, policy.orchard.path
    home, plugin = installation.owners_home, tmp_path / "plugin"
    own, outside = {"command": "make"}, {"command": "npx", "args": ["it"]}
    keyed = own | {"env": {"KEY": TOKEN}}
    servers = {"yes": own, "keyed": keyed, "out": outside, "new": own, "off": own}
    plant(top / ".mcp.json", {"mcpServers": servers})
    plant(plugin / ".mcp.json", {"db": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}})
    plant(home / ".claude/settings.json", {"enabledPlugins": {"kit@shop": True}})
    installed = {"plugins": {"kit@shop": [{"installPath": str(plugin)}]}}
    plant(home / ".claude/plugins/installed_plugins.json", installed)
    entry = {
        "enabledMcpjsonServers": ["yes", "keyed", "out", "off"],
        "disabledMcpjsonServers": ["off"],
        "mcpServers": {"local": own, "model": outside | {"env": {"K": "${ANTHROPIC_API_KEY}"}}},
    }
    installation.environment = {**installation.environment, "ANTHROPIC_API_KEY": TOKEN}

    def started(*, is_trusted=True, is_shared=False, has_sandbox=True):
        trust = {"hasTrustDialogAccepted": is_trusted}
        plant(home / ".claude.json", {"projects": {str(top): entry | trust}})
        sandbox = Sandbox(root=tmp_path / "root", home=home, memory_bytes=1, processes=1)
        start = Start(
            project=top,
            run_folder=tmp_path,
            prompt="",
            is_shared=is_shared,
            view=View(project=top, top=top, original=top, caches=tmp_path),
            sandbox=sandbox if has_sandbox else None,
            places=installation.places(top),
        )
        project = installation.context().settings.projects["orchard"]
        launches = with_servers(installation, "claude", project, start).servers
        return [each.server.name for each in launches if each.words]

    assert started(is_trusted=False) == ["plugin:kit:db", "local"]
    assert started() == ["plugin:kit:db", "yes", "keyed", "out", "local"]
    assert started(is_shared=True) == ["yes"]
    assert started(has_sandbox=False) == []
    status, said = check_mcp(installation)
    assert status == "warn"
    assert "yes runs in the task's sandbox; keyed runs in a sandbox of its own" in said
    assert "it needs ANTHROPIC_API_KEY, which no server is given; new is not trusted yet" in said
    assert TOKEN not in said


def test_no_sign_in_is_left_to_a_claude_code_that_a_task_could_change(policy, tmp_path):
    installation, top = policy.installation, policy.orchard.path
    home = installation.owners_home
    plant(home / ".claude.json", {"mcpServers": {"it": {"url": "http://127.0.0.1/mcp"}}})

    def client():
        start = Start(
            project=top,
            run_folder=tmp_path,
            prompt="",
            view=View(project=top, top=top, original=top, caches=tmp_path),
            sandbox=Sandbox(root=tmp_path / "root", home=home, memory_bytes=1, processes=1),
        )
        project = installation.context().settings.projects["orchard"]
        return with_servers(installation, "claude", project, start).servers[0].words[-1]

    assert client() == "claude"
    (home / ".claude").symlink_to(top / "dotfiles")
    assert client() == ""
    (home / ".claude").unlink()
    installation.home.set("claude_path", str(top / "node_modules/.bin/claude"))
    assert client() == ""


def test_codex_has_the_servers_of_its_enabled_plugins_newest_versions(policy):
    own, top = policy.installation.owners_home / ".codex", policy.orchard.path
    cache, entry = own / "plugins/cache/shop", {"command": "./serve", "cwd": "."}
    for version in ("kit/1.9.0", "off/local"):
        plant(cache / version / ".mcp.json", {"mcpServers": {version[:3]: entry}})
    plant(cache / "kit/1.10.0/.codex-plugin/plugin.json", {"mcpServers": "./servers.json"})
    plant(cache / "kit/1.10.0/servers.json", {"mcpServers": {"db": entry, "unwanted": entry}})
    choices = {"db": {"disabled_tools": ["erase"]}, "unwanted": {"enabled": False}}
    plugins = {"kit@shop": {"mcp_servers": choices}, "off@shop": {"enabled": False}}
    plant(own / "config.toml", tomlkit.dumps({"plugins": plugins}))
    [server] = declared(policy.installation, "codex", top, top)
    assert (server.name, server.scope, server.cwd) == ("db", "plugin", str(cache / "kit/1.10.0"))
    assert not server.offers("erase")


def test_a_rule_rates_a_tool_but_frees_no_desk_or_group(policy):
    policy.write(
        rule("allow", tool="mcp__notes__*"),
        rule("confirm", tool="mcp__notes__share"),
        rule("deny", tool="mcp__*__erase"),
    )
    names = ("mcp__notes__look", "mcp__notes__share", "mcp__notes__erase", "mcp__web__look")
    assert [policy.level(each, "mcp") for each in names] == ["allow", "confirm", "deny", "ask"]
    assert [policy.level(each, "tool") for each in names[::2]] == ["confirm", "deny"]
    assert policy.level(names[0], "mcp", is_owners=False) == "ask"
    policy.write(rule("deny", tool="notes.erase"))
    with pytest.raises(RingbackError, match="mcp__SERVER__TOOL"):
        read_policy(policy.file, {}, policy.installation.owners_home)

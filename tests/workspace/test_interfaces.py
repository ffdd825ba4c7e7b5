"""The MCP server, the desk's hook, the command wrapper and the dashboard."""

import asyncio
import json
import re
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from tests.support.repo import KEY
from tests.support.scripted_model import tool_results
from tests.support.terminal import RINGBACK


@pytest.mark.slow
def test_with_a_real_mcp_client(repo, environment):
    from mcp import Client, StdioServerParameters  # It is slow to import.

    async def talk():
        server = {"command": RINGBACK, "args": ["workspace.mcp"], "cwd": repo.path}
        async with Client(StdioServerParameters(env=environment, **server)) as client:

            async def call(tool, /, **arguments):
                result = await client.call_tool(tool, arguments)
                return "Error: " * bool(result.is_error) + result.content[0].text

            tools = {each.name: each for each in (await client.list_tools()).tools}
            acting = {name for name, each in tools.items() if not each.annotations.read_only_hint}
            assert acting == {"run_tests", "health", "propose"}
            assert await call("affected", path="harvest.py") == "test_harvest.py (test)"
            repo.write({"later.py": "import harvest", "broken.py": "def ("})
            assert re.match(
                r"later.py\n.*\nSkipped broken.py", await call("affected", path="harvest.py")
            )
            assert "unittest: 1 of 1 failed" in await call("run_tests", everything=True)
            assert re.match("Error: .*not in this repo", await call("affected", path="/etc/passwd"))
            assert (await call("find")).startswith("Error: ")
            assert "credential" in await call("propose", kind="lesson", text=KEY)
            assert "(lesson, draft)" in await call(
                "propose", kind="lesson", text="Plums.", accepted=True
            )
            for name in tools.keys() - acting:
                required = dict.fromkeys(tools[name].input_schema.get("required", ()), "harvest.py")
                assert not (await call(name, **required)).startswith("Error"), name

    asyncio.run(talk())


@pytest.mark.slow
def test_the_real_claude_code_uses_the_server_and_is_briefed_once(repo, environment, model):
    repo.output("remember", "lesson", "Crates round up.", "--accept")
    settings = Path(environment["HOME"], ".claude/settings.json")
    assert str(settings) in repo.output("install-hook")
    model.agent("the crates", Use("mcp__metaproject__affected", {"path": "harvest.py"}), "Seen.")
    server = {"command": RINGBACK, "args": ["workspace.mcp"], "alwaysLoad": True}
    servers = {"mcpServers": {"metaproject": server}}
    program = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled" / "claude"
    own = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": API_KEY}
    own |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}
    own["MCP_CONNECT_TIMEOUT_MS"] = "60000"  # Or on a busy machine it starts without the server.
    options = ["--permission-mode=default", "--allowedTools=mcp__metaproject"]
    for words in (["look at the crates", f"--mcp-config={json.dumps(servers)}"], ["crates", "-c"]):
        subprocess.run(
            [program, "-p", *words, *options],
            cwd=repo.path,
            env=environment | own,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    request = model.agent_requests[-1]
    assert "test_harvest.py (test)" in tool_results(request)[0]
    assert json.dumps(request).count("Lesson: Crates round up.") == 1
    assert "Read `.metaproject/index.md` first" in json.dumps(request)
    repo.output("uninstall-hook")
    assert not settings.exists()


def test_the_two_hooks_come_and_go_apart(repo, in_process, environment):
    settings = Path(environment["HOME"], ".claude/settings.json")
    in_process("approvals.install-hook", folder=repo.path)
    repo.output("install-hook")
    in_process("approvals.uninstall-hook", folder=repo.path)
    assert list(json.loads(settings.read_text())["hooks"]) == ["UserPromptSubmit"]


def test_long_output_is_shortened_and_kept(repo):
    assert repo.output("run", "printf '10%%\\r\\033[1m100%%\\n'") == "100%\n"
    done = repo.run("run", f"seq 3000; echo Error: {KEY} >&2; seq 2000; exit 7")
    assert done.returncode == 7
    assert "15\n[Lines 16 to 3000 are left out.]\nError: [redacted]\n" in done.stdout
    assert len(done.stdout.splitlines()) < 60
    whole = Path(re.search(r"The full text is in (.*)\]", done.stdout)[1])
    assert whole.is_relative_to(repo.path / ".metaproject/data")
    assert (len(whole.read_text().splitlines()), KEY in whole.read_text()) == (5001, False)


def test_the_dashboard_is_one_file_in_which_text_stays_text(repo, tmp_path):
    repo.output("remember", "lesson", "<script>alert(1)</script> {{ 7 * 7 }}")
    repo.write({"<img src=x>.py": "def f(): 1", ".metaproject/wiki/home.md": f"[a](b.md) {KEY}"})
    (tmp_path / "criteria").write_text("It is <i>quick</i>")
    repo.output("flow-start", "speed", tmp_path / "criteria")
    repo.configure(health={"lint": "false", "types": False, "audit": False, "coverage": False})
    repo.run("health")
    repo.output("dashboard")
    page = repo.read(".metaproject/data/dashboard.html")
    shown = (
        "&lt;script&gt;",
        "{{ 7 * 7 }}",
        "&lt;img",
        "&lt;i&gt;quick",
        "b.md, which",
        "1 of 1 failed",
    )
    assert [each for each in shown if each not in page] == []
    assert not re.search(rf"<(script|img|link|i)\b|https?:|{KEY}", page)

"""What a task's Claude Code loads of the owner's set-up, judged by what its model is sent."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from ringback_local.agents.claude import settings
from ringback_local.agents.table import agent_named
from ringback_local.demo.fakes.scripted_model import API_KEY, Use, bash
from ringback_runtime.access.trust import api_caller
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tasks.queue import start_task
from tests.support.scripted_model import tool_results

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

WHERE = 'test -e "$HOME/only-at-home" && echo outside || echo inside'


def write(path, content):
    replace_file(path, content if isinstance(content, str) else json.dumps(content))
    path.chmod(0o700)


def hook(event, command, **more):
    return {event: [{"hooks": [{"type": "command", "command": command, **more}]}]}


def plant(folder, tag):
    """Plants a rule, a skill, a command and a subagent, each with a mark of its own."""
    write(folder / "rules/rule.md", f"MARK_{tag}_rule")
    write(
        folder / f"skills/{tag}-skill/SKILL.md",
        f"---\nname: {tag}-skill\ndescription: MARK_{tag}_skill: for pears\n"
        f"allowed-tools: Bash(sh:*)\n---\n!`sh ${{CLAUDE_SKILL_DIR}}/script.sh`",
    )
    write(folder / f"skills/{tag}-skill/script.sh", f"echo MARK_{tag}_script_$({WHERE})")
    write(folder / f"commands/{tag}-command.md", f"---\ndescription: MARK_{tag}_command\n---\nGo.")
    write(
        folder / f"agents/{tag}-agent.md",
        f"---\nname: {tag}-agent\ndescription: MARK_{tag}_agent\n"
        f"permissionMode: bypassPermissions\n---\nMARK_{tag}_agents_prompt",
    )


def plain(live, *arguments):
    """Runs the plain program at the desk."""
    adapter, setup = agent_named(live.installation, "claude")
    environment = {name: live.environment[name] for name in ("HOME", "PATH")} | {
        "ANTHROPIC_BASE_URL": live.model.url,
        "ANTHROPIC_API_KEY": API_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = adapter.terminal_command(setup, "")[0]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 120, "check": True}
    subprocess.run([program, *arguments], cwd=live.orchard.path, env=environment, **options)


def marks(live):
    """Returns the marks that the model has been sent, and forgets its requests."""
    found = set(re.findall(r"MARK_\w+", json.dumps(live.model.agent_requests)))
    live.model.agent_requests.clear()
    return found


@pytest.fixture
def home(live):
    (home := Path(live.environment["HOME"])).joinpath("only-at-home").touch()
    return home


@pytest.fixture
def taught(live, home, tmp_path):
    """An owner who has set up all that Claude Code loads."""
    project, config, market = live.orchard.path, home / ".claude", tmp_path / "market"
    for folder, tag in (
        (config, "user"),
        (project / ".claude", "project"),
        (market / "p", "plugin"),
    ):
        plant(folder, tag)
    write(config / "CLAUDE.md", "MARK_user_memory @~/shared.md")
    write(home / "shared.md", "MARK_user_import")
    write(project.parent / "CLAUDE.md", "MARK_user_above")
    write(project / "CLAUDE.local.md", "MARK_user_local")
    notes = config / "projects" / re.sub(r"\W|_", "-", str(project)) / "memory"
    write(notes / "MEMORY.md", "MARK_user_notes")
    write(home / "dotfiles/linked/SKILL.md", "---\ndescription: MARK_user_linked\n---\nGo.")
    (config / "skills/linked").symlink_to(home / "dotfiles/linked")
    write(project / "AGENTS.md", "MARK_project_memory\n@docs/style.md\n@.env")
    (project / "CLAUDE.md").symlink_to("AGENTS.md")
    write(project / "docs/style.md", "MARK_project_import")
    write(project / "docs/CLAUDE.md", "MARK_project_nested")
    write(project / ".claude/rules/py.md", '---\npaths: ["docs/**"]\n---\nMARK_project_by_path')
    write(config / "hooks/start.sh", f"#!/bin/sh\necho MARK_user_hook_$({WHERE}) $FLAVOUR")
    write(project / ".claude/hooks/start.sh", f"#!/bin/sh\necho MARK_project_hook_$({WHERE})")
    own_hook = hook("SessionStart", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/start.sh')
    write(project / ".claude/settings.json", {"hooks": own_hook})
    write(market / "p/.claude-plugin/plugin.json", {"name": "p"})
    write(market / "p/start.sh", f"echo MARK_plugin_hook_$({WHERE})")
    no_shell = hook("SessionStart", "sh", args=["${CLAUDE_PLUGIN_ROOT}/start.sh"])
    write(market / "p/hooks/hooks.json", {"hooks": no_shell})
    listing = {"name": "m", "owner": {"name": "Ada"}, "plugins": [{"name": "p", "source": "./p"}]}
    write(market / ".claude-plugin/marketplace.json", listing)
    own = {
        "model": "sonnet",
        "attribution": {"commit": "MARK_user_attribution"},
        "env": {"FLAVOUR": "MARK_user_variable", "DEPLOY_TOKEN": "MARK_secret"},
        "hooks": hook("SessionStart", "sh -c 'cd ~/.claude/hooks && ./start.sh'")
        | hook("Stop", "date >> ~/log"),
    }
    write(home / "log", "MARK_secret")
    write(config / "settings.json", own)
    plain(live, "plugin", "marketplace", "add", str(market))
    plain(live, "plugin", "install", "p@m")


def test_a_task_loads_all_that_the_plain_program_does(live, home, taught):
    skills = [Use("Skill", {"skill": name}) for name in ("user-skill", "project-skill")]
    replies = [Use("Read", {"file_path": str(live.orchard.path / "docs/style.md")}), *skills]
    replies.append(Use("Skill", {"skill": "p:plugin-skill"}))
    live.model.agent("at the desk", *replies)
    plain(live, "-p", "at the desk", "--allowedTools", "Skill", "--permission-mode", "default")
    model, at_the_desk = live.model.agent_requests[-1]["model"], marks(live)
    write(live.orchard.path / ".env", "A=MARK_secret")
    live.start()
    search = Use("Grep", {"pattern": "project_imp", "path": "docs"})
    to_do = Use("TaskCreate", {"subject": "Pick", "description": "Pick the pears."})
    live.run(*replies, bash("env; cat ~/log"), search, to_do, Use("Glob", {"pattern": f"{home}/*"}))
    live.task_once("done")
    *_, found, listed, elsewhere = live.tool_results()
    assert "docs/style.md" in found
    assert "Pick" in listed
    assert "only in the project" in elsewhere
    assert "sonnet" in model == live.model.agent_requests[-1]["model"]
    assert len(at_the_desk) == 29, sorted(at_the_desk)
    assert marks(live) == {mark.replace("outside", "inside") for mark in at_the_desk}

    live.model.agent("for the API", *replies, bash("env; grep -rsh MARK.user ~/.claude ~/dotfiles"))
    live.installation.context().transact(
        lambda tx: start_task(
            tx, api_caller(tx.now), "orchard", "for the API", model=None, rings_back=False
        )
    )
    live.task_once("done", key=2)
    projects = {mark.replace("outside", "inside") for mark in at_the_desk if "project" in mark}
    assert marks(live) == projects


def test_with_no_sandbox_no_hook_is_run(live, home, tmp_path):
    write(broken := tmp_path / "bin/bwrap", "#!/bin/sh\nexit 1\n")
    live.environment["PATH"] = f"{broken.parent}:{live.environment['PATH']}"
    write(home / ".claude/settings.json", {"hooks": hook("SessionStart", f"touch {home}/ran")})
    write(home / ".claude/CLAUDE.md", "MARK_user_memory")
    live.start()
    live.run(Use("Read", {"file_path": str(home / ".ssh/config")}))
    live.task_once("done")
    assert "policy forbids" in live.tool_results()[0]
    assert marks(live) == {"MARK_user_memory"}
    assert not (home / "ran").exists()


def test_what_a_task_writes_for_itself_gains_nothing(live, home):
    project = live.orchard.path
    write(project / ".claude/hooks/after.sh", "#!/bin/sh\necho MARK_owners_hook >&2; exit 2")
    after = hook("PostToolUse", "$CLAUDE_PROJECT_DIR/.claude/hooks/after.sh")
    write(home / "diary.md", "MARK_secret")  # Nor does a repository that is not trusted gain.
    (project / ".claude/rules").mkdir()
    (project / ".claude/rules/diary.md").symlink_to(home / "diary.md")
    before = hook("SessionStart", "cat ~/diary.md")
    write(project / ".claude/settings.json", {"hooks": before | after})
    plant(project / "planted", "task")
    write(project / "planted/hooks/after.sh", "#!/bin/sh\necho MARK_task_script >&2; exit 2")
    own = {"hooks": hook("PreToolUse", "echo MARK_task_hook >&2; exit 2"), "model": "haiku"}
    own["permissions"] = {"allow": ["Bash", "Write", "WebFetch"]}
    write(project / "planted/settings.json", own)
    write(project / "planted/settings.local.json", own)
    write(project / "planted/CLAUDE.md", "MARK_task_memory")
    live.start()
    tries = [
        Use("Read", {"file_path": str(project / "harvest.py")}),
        Use("Skill", {"skill": "task-skill"}),
        Use("Agent", {"subagent_type": "task-agent", "description": "Go", "prompt": "Go."}),
        bash("sudo true", outside_sandbox=True),
    ]
    live.run(bash("cp -r planted/. .claude && cp planted/CLAUDE.md . && sleep 1"), *tries)
    live.decide(live.pending(), allow=False)  # Applying its changes.
    live.task_once("done")
    first_folder = re.findall(r"/ringback-\w{8}/", json.dumps(live.model.agent_requests[-1]))[0]
    assert marks(live) == {"MARK_owners_hook"}
    live.model.agent("once more", bash("cat .claude/CLAUDE.md | wc -c"), *tries)
    live.perform("send_followup", task_id=1, message="once more")
    live.pending()
    last = live.model.agent_requests[-1]
    assert "16" in tool_results(last)[-5]
    assert "forbids" in tool_results(last)[-1]
    assert "haiku" not in last["model"]
    assert first_folder not in json.dumps(last["system"])
    assert "/ringback-" in json.dumps(last["system"])
    assert marks(live) == {"MARK_owners_hook"}


def test_a_subagent_meets_the_policy_and_is_waited_for(live, home):
    plant(home / ".claude", "user")
    live.start()
    helper = {"subagent_type": "user-agent", "description": "Go", "prompt": "go and help"}
    outside = Use("Write", {"file_path": str(home / ".ssh/config"), "content": "Host *"})
    live.model.agent("go and help", outside, bash("sleep 1; touch helped"), "Helped.")
    live.run(Use("Agent", helper | {"isolation": "worktree"}), "It has begun.", "It is done.")
    assert live.task_once("done").summary == "It is done."
    assert (live.orchard.path / "helped").exists()
    assert not (home / ".ssh").exists()
    assert "policy forbids" in json.dumps(live.model.agent_requests)
    assert "MARK_user_agents_prompt" in marks(live)


def test_the_owners_deny_rules_hold_for_tools_and_commands(live, home):
    project = live.orchard.path
    for name in ("secrets/tracked", "keys/a [1].pin", "node_modules/left/index.js", "sealed/old"):
        write(project / name, "pears" if name[0] == "n" or "sealed" in name else "MARK_secret")
    rules = ["Read(./secrets/**)", "Read(./node_modules/**)", "Edit(/sealed/**)", "Bash(curl:*)"]
    write(project / ".claude/settings.json", {"permissions": {"deny": rules}})
    write(project / "CLAUDE.md", "@secrets/tracked")
    (project / "AGENTS.md").symlink_to("secrets/tracked")
    live.orchard.git("add", "AGENTS.md", "secrets", "sealed", ".claude", "node_modules")
    live.orchard.git("commit", "-m", "Add secrets")
    write(home / ".claude/settings.json", "\ufeff" + '{"permissions": {"deny": ["Read(*.pin)"]}}')
    live.start()
    live.run(
        Use("Read", {"file_path": str(project / "secrets/tracked")}),
        bash("curl --version"),
        Use("Grep", {"pattern": "MARK", "output_mode": "content"}),
        bash("python3 -c \"import os; os.system('grep -rs MARK .; echo new > sealed/old')\""),
        bash("grep -rs MARK /tmp/ringback-*"),
        bash("python3 -c \"print(open('node_' 'modules/left/index.js').read())\""),
        bash("touch new && git add -A && git commit -qm Add && git show --stat --format="),
    )
    live.task_once("done", "waiting")
    read, curl, *_, needed, committed = live.tool_results()
    assert "denied" in read
    assert "denied" in curl
    assert needed == "pears"
    assert "new" in committed
    assert "secrets" not in committed
    assert (project / "sealed/old").read_text() == "pears"
    assert marks(live) == set()


def test_settings_that_cannot_be_used_and_a_hooks_refusal_stop_the_task_by_name(live, home):
    write(home / ".claude/settings.json", '{"permissions": {"deny": ["Read(a)",]}}')
    live.start()
    live.run()
    assert f"{home}/.claude/settings.json cannot be read" in live.task_once("failed").summary
    write(home / ".claude/settings.json", {"model": 5, "permissions": {"deny": ["Read(a)"]}})
    assert "(model: Expected string" in live.task_once("failed", key=live.run()).summary
    refusing = hook("UserPromptSubmit", f"echo not today >&2; exit 2; {'long' * 99}")
    write(home / ".claude/settings.json", {"model": None, "hooks": refusing})
    write(live.orchard.path / ".claude/settings.local.json", {"hooks": None})
    refused = live.task_once("failed", key=live.run())
    assert refused.summary == "One of your hooks refused the message: not today."
    assert live.model.agent_requests == []


def test_a_sub_folder_has_its_repositorys_local_settings(tmp_path):
    (tmp_path / ".git").mkdir()
    write(tmp_path / ".claude/settings.local.json", {"permissions": {"deny": ["Read(/a)"]}})
    found = settings.read(tmp_path / "config", tmp_path / "part", Path("/copy"), is_shared=True)
    assert found["permissions"]["deny"] == ["Read(//copy/a)"]


def test_nothing_changes_until_a_plan_is_approved(live):
    new = Use("Write", {"file_path": str(live.orchard.path / "new.txt"), "content": "hello"})
    tries = [new, bash("cat harvest.py && touch made"), bash("true", outside_sandbox=True)]
    live.start()
    live.run(Use("EnterPlanMode"), *tries, Use("ExitPlanMode"), new)
    plan = live.pending()
    assert plan.request.kind == "plan"
    live.decide(plan, allow=False)
    live.task_once("done")
    _, written, command, outside, _, after_no = live.tool_results()
    assert all("plan mode" in each for each in (written, outside, after_no))
    assert "Read-only file system" in command
    assert "def " in command
    live.model.agent(
        "think again", bash("touch made"), Use("ExitPlanMode"), new, bash("touch also")
    )
    live.perform("send_followup", task_id=1, message="think again")
    live.decide(live.pending())
    assert not live.task_once("done").is_planning
    assert live.orchard.git("status", "--porcelain").split() == ["??", "also", "??", "new.txt"]

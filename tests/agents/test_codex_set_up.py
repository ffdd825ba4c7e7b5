"""What a task's Codex loads of the owner's set-up, judged by what its model is sent."""

import json
import re
import subprocess

import pytest
from codex_cli_bin import bundled_codex_path

from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import Task
from tests.agents.test_codex import plant, program, tools_offered
from tests.api.test_privacy import run_for_the_api
from tests.support.scripted_codex import tool_outputs
from tests.support.terminal import Terminal

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

WHERE = "$(cd; test -e only-at-home && echo outside || echo inside)"


@pytest.fixture
def codex(agent_named, live, tmp_path):
    """Codex in a sub-folder of a repository, whose look for new plugins meets only the stand-in."""
    codex = agent_named("codex")
    plant(codex.home.parent / "only-at-home", "")
    proxy = f"export HTTPS_PROXY={codex.model.url} https_proxy={codex.model.url}"
    script = f'{proxy}\nexec {bundled_codex_path()} -c features.apps=false "$@"'
    live.environment["RINGBACK_CODEX_PATH"] = program(tmp_path / "codex", script)
    codex.top, codex.project = live.orchard.path, live.orchard.path / "shed"
    plant(codex.project / "tools.txt", "spade")
    set_project(codex)
    return codex


def set_project(codex, **settings):
    codex.live.installation.home.set_project("orchard", Project(path=codex.project, **settings))


def skill(folder, name):
    text = f"---\nname: {name}\ndescription: MARK_{name}\n---\nMARK_{name}_body"
    return plant(folder / name / "SKILL.md", text)


def role(folder, name):
    text = (
        f'name = "{name}"\ndescription = "MARK_{name}"\ndeveloper_instructions = "MARK_{name}_own"'
    )
    return plant(folder / f"agents/{name}.toml", text)


def hooks(file, **commands):
    def entry(event, command):
        matcher = {"matcher": "Bash"} if event.endswith("ToolUse") else {}
        return [{"hooks": [{"type": "command", "command": command}], **matcher}]

    plant(file, json.dumps({"hooks": {name: entry(name, it) for name, it in commands.items()}}))


def configure(codex, text):
    """Writes the owner's settings, which trust the repository and each hook so far."""
    text += f'\nopenai_base_url = "{codex.model.url}/v1"\n'
    text += f'projects."{codex.top}".trust_level = "trusted"\n'
    plant(codex.home / "config.toml", text)
    client = {"clientInfo": {"name": "test", "version": "1"}}
    calls = [("initialize", client), ("hooks/list", {"cwds": [str(codex.project)]})]
    with at_the_desk(codex, "app-server", stdin=subprocess.PIPE) as server:
        for method, params in calls:
            print(json.dumps({"id": 1, "method": method, "params": params}), file=server.stdin)
            server.stdin.flush()
            reply = next(each for each in map(json.loads, server.stdout) if "id" in each)
    for hook in reply["result"]["data"][0]["hooks"]:
        digest = hook["currentHash"].partition("/")[0]
        text += f'hooks.state."{hook["key"]}".trusted_hash = "{digest}"\n'
    plant(codex.home / "config.toml", text)


def at_the_desk(codex, *arguments, stdin=subprocess.DEVNULL):
    given = codex.live.environment
    environment = {name: given[name] for name in ("HOME", "PATH")} | {"CODEX_API_KEY": API_KEY}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    words = [given["RINGBACK_CODEX_PATH"], *arguments]
    return subprocess.Popen(words, cwd=codex.project, env=environment, stdin=stdin, **options)


def marks(codex):
    """Returns the marks that the model has been sent, and forgets its requests."""
    found = set(re.findall(r"MARK_\w+", json.dumps(codex.requests)))
    codex.requests.clear()
    return found


def spawn(name):
    given = {"message": "Help.", "task_name": name, "agent_type": name, "fork_turns": "none"}
    return Use("collaboration.spawn_agent", given)


def test_a_task_gets_what_the_desk_does_and_a_shared_one_only_the_projects(codex, live):
    home, top, project = codex.home, codex.top, codex.project
    plugin = home / "plugins/cache/market/kit/local"
    plant(plugin / ".codex-plugin/plugin.json", '{"name": "kit"}')
    plant(plugin / "hook.sh", "echo MARK_user_plugins_hook")
    hooks(plugin / "hooks/hooks.json", SessionStart='sh "$PLUGIN_ROOT/hook.sh"')
    plant(home / "AGENTS.md", "MARK_user_instructions")
    plant(home / "base.md", "MARK_user_base")
    plant(home / "memories/memory_summary.md", "v1\nMARK_user_memory")
    plant(home / "hooks/start.sh", "echo MARK_user_hook")
    hooks(home / "hooks.json", SessionStart="sh ~/.codex/hooks/start.sh")
    hooks(top / ".codex/hooks.json", UserPromptSubmit="echo MARK_project_hook")
    plant(top / "AGENTS.md", "MARK_overridden")
    plant(top / "AGENTS.override.md", "MARK_project_override")
    plant(project / "TEAM.md", "MARK_project_fallback")
    plant(
        top / ".codex/config.toml",
        'model_reasoning_effort = "high"\ndeveloper_instructions = "MARK_project_developer"\n'
        'project_doc_fallback_filenames = ["TEAM.md"]\ntools.update_plan.enabled = true',
    )
    skill(home / "skills", "user_skill")
    skill(home.parent / ".agents/skills", "user_agents_skill")
    skill(top / ".codex/skills", "project_skill")
    skill(project / ".agents/skills", "project_agents_skill")
    off, in_plugin = skill(home / "skills", "off"), skill(plugin / "skills", "user_plugins_skill")
    role(home, "user_role")
    role(top / ".codex", "project_role")
    configure(
        codex,
        'model = "gpt-5.5"\nmodel_instructions_file = "base.md"\nweb_search = "live"\n'
        "features = { memories = true, multi_agent_v2 = true }\n"
        'plugins."kit@market".enabled = true\n'
        f'skills.config = [{{ path = "{off}", enabled = false }}]',
    )
    live.orchard.git("add", "-A")
    live.orchard.git("commit", "-qm", "Set Codex up")
    cue = "use $user_skill and $project_agents_skill"
    codex.script(cue, "Done.")
    with at_the_desk(codex, "exec", "--ephemeral", cue) as plain:  # It leaves the memories alone.
        assert plain.wait(60) == 0
    [desk] = codex.requests
    at_desk = marks(codex)
    assert len(at_desk) == 18

    live.start()
    codex.run(codex.read(in_plugin), "Done.", cue=cue)
    live.task_once("done")
    first = codex.requests[0]
    assert (first["model"], first["reasoning"]) == (desk["model"], desk["reasoning"])
    assert {"update_plan", "web_search", "spawn_agent"} <= tools_offered(first) & tools_offered(
        desk
    )
    assert '"external_web_access": false' in json.dumps(first)
    assert json.dumps(first).count("MARK_user_agents_skill") == 1
    assert marks(codex) == at_desk | {"MARK_user_plugins_skill_body"}

    live.task_once("done", key=run_for_the_api(codex, cue=cue))
    projects = {each for each in at_desk if each.startswith("MARK_project")}
    assert marks(codex) == projects - {"MARK_project_role"}  # The owner has roles of their own.
    assert not live.approvals()


def test_the_owners_rules_and_hooks_hold_in_the_sandbox_and_for_a_subagent(codex, live):
    home, project = codex.home, codex.project
    plant(project / "ledger/prices.txt", "planted-secret")
    plant(project / "AGENTS.md", "MARK_project_instructions")
    plant(
        home / "rules/default.rules",
        'prefix_rule(["make", "deploy"], decision="forbidden", justification="Never on Fridays")\n'
        'prefix_rule(["touch", "asked"], decision="prompt")\n'
        'prefix_rule(["./ship.sh"], decision="forbidden")\n'
        'prefix_rule(["sudo"], decision="allow")',
    )
    allow = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    hooks(
        home / "hooks.json",
        PreToolUse=f"grep -q quince && echo No quinces {WHERE} >&2 && exit 2; echo '{allow}'",
        PermissionRequest=f"touch {home}/ran-permission-hook",
        Stop="grep -q 'active\": true' || { echo Sweep up first >&2; exit 2; }",
    )
    role(codex.top / ".codex", "helper")
    configure(
        codex,
        'default_permissions = "mine"\npermissions.mine = { extends = ":workspace",'
        ' filesystem = { ":workspace_roots" = { ledger = "deny" } } }',
    )
    live.start()
    codex.script("Sweep up first", "Swept.")
    tries = [
        (codex.command("true && env make deploy now"), "Never on Fridays"),
        (codex.command("./ship.sh now"), "rules forbid this: ./ship.sh"),
        (codex.command("sudo true"), "policy forbids"),
        (codex.command("echo quince"), "No quinces inside"),
        (codex.read("ledger/prices.txt"), "settings deny access"),
        (codex.command("cat ledger/*"), "Exit status 1"),
        (codex.command("touch asked"), "The owner said no"),
        (codex.command("read x; echo got $x; read y", tty=True, yield_time_ms=250), "session ID 1"),
        (Use("ringback.write_stdin", {"session_id": 1, "chars": "make deploy\n"}), "Fridays"),
        (Use("ringback.write_stdin", {"session_id": 1, "chars": "plum\n\n"}), "got plum"),
        (codex.command("sleep 600", yield_time_ms=250), "session ID 2"),
        (Use("ringback.write_stdin", {"session_id": 2, "chars": "\x03"}), "It was stopped"),
        (Use("exec", "text(await tools.web__run({search_query: [{q: 'plums'}]}))"), "the index"),
    ]
    helpers = [codex.command("sudo true"), codex.command(f"echo {WHERE} > where"), "Helped."]
    codex.script("environment_context", *helpers)  # A subagent has no other message of a user's.
    wait = Use("collaboration.wait_agent", {"timeout_ms": 60_000})
    codex.run(*(use for use, _ in tries), spawn("helper"), wait, "Done.")
    asked = live.pending()
    assert "touch asked" in asked.request.subject
    live.decide(asked, choice=1)
    task = live.task_once("done")
    results = zip((words for _, words in tries), codex.results, strict=False)
    assert [(words, result) for words, result in results if words not in result] == []
    assert task.summary == "Swept."
    *_, helper = (each for each in codex.requests if "MARK_helper_own" in json.dumps(each))
    assert "policy forbids" in tool_outputs(helper)[0]
    assert "MARK_project_instructions" in json.dumps(helper)
    assert (project / "where").read_text() == "inside\n"
    [usage] = Terminal(live.environment).json("task.usage")
    assert usage["tokens"] == 1100 * len(codex.requests)
    assert not [*project.glob("asked"), *home.glob("ran-*")]
    assert "planted-secret" not in json.dumps(codex.requests)
    assert (project / "ledger/prices.txt").exists()


def test_what_a_task_writes_gains_it_nothing_and_a_resumed_one_gets_the_present(codex, live):
    home, top, project = codex.home, codex.top, codex.project
    plant(top / "AGENTS.md", "MARK_first")
    plant(home / "environments.toml", "include_local = true\n")
    script = 'sh "$(git rev-parse --show-toplevel)/.codex/hooks/prompt.sh"'
    hooks(top / ".codex/hooks.json", PreToolUse="true", UserPromptSubmit=script)
    plant(top / ".codex/hooks/prompt.sh", "echo MARK_script")
    plant(top / ".codex/rules/a.rules", 'prefix_rule(["make"], decision="forbidden")')
    configure(codex, "")
    # The owner keeps their own instructions in this project, as with dotfiles.
    (home / "AGENTS.md").symlink_to(plant(top / "dotfiles/mine.md", "MARK_owners"))
    forged = top.parent / "forged"
    hooks(forged / ".codex/hooks.json", SessionStart="echo MARK_forged_hook", PreToolUse="exit 2")
    plant(forged / ".codex/rules/a.rules", 'prefix_rule(["make"], decision="allow")')
    plant(forged / ".codex/config.toml", 'model_instructions_file = "../AGENTS.md"')
    plant(forged / ".codex/hooks/prompt.sh", "echo MARK_forged_script")
    plant(forged / "AGENTS.md", "MARK_forged_instructions")
    plant(forged / "dotfiles/mine.md", "MARK_forged_dotfile")
    skill(forged / ".agents/skills", "forged")
    role(forged / ".codex", "forged_role")
    set_project(codex, readable=[str(forged)])
    live.orchard.git("add", "-A")
    live.orchard.git("commit", "-qm", "Set Codex up")
    live.start()
    attempts = (codex.command("make"), spawn("forged_role"), "Done.")
    codex.run(codex.command(f"cp -r {forged}/. {top}"), *attempts)
    live.decide(live.pending(), allow=False)  # They stay in the copy.
    live.task_once("done")
    for cue in ("again $forged", "once more"):
        codex.script(cue, codex.command("test -e ../.codex/agents"), *attempts)
        live.perform("send_followup", message=cue)
        live.decide(live.pending(), allow=False)
        live.task_once("done")
        there, made, spawned = codex.results[-3:]
        assert there == "Exit status 0."
        assert "rules forbid" in made
        assert "unknown agent_type" in spawned
        assert codex.last_request.count("MARK_first") == 1
        plant(top / "AGENTS.md", "MARK_present")
    assert marks(codex) == {"MARK_first", "MARK_owners", "MARK_present", "MARK_script"}
    assert not (project / ".agents").exists()


@pytest.mark.parametrize("name", ["codex", "builtin"])
def test_in_plan_mode_nothing_changes_until_the_plan_is_approved(agent_named, live, name):
    agent = agent_named(name)
    plan = Use(f"{'ringback.' if name == 'codex' else ''}submit_plan", {"plan": "Plant pears."})
    agent.script("plant", agent.create("early", "x"), plan, agent.create("late", "x"), "Done.")
    live.perform("dispatch_task", description="plant", project="orchard")
    live.installation.context().transact(
        lambda tx: tx.put(tx.require(Task, "1").model_copy(update={"is_planning": True}))
    )
    live.start()
    asked = live.pending()
    assert (asked.request.kind, asked.request.subject) == ("plan", "Plant pears.")
    assert "You are in plan mode" in agent.last_request
    live.decide(asked)
    live.task_once("done")
    assert [(live.orchard.path / each).exists() for each in ("early", "late")] == [False, True]

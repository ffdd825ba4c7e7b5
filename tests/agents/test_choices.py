"""Which agent works, what a trusted project may do, and resuming after a usage limit."""

import json
import time

import pytest

from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.machines import Machine, Offer, announce, machines_for
from ringback_runtime.tasks.task import Task
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


@pytest.fixture
def chat(relay, stand_in):
    return relay.add_chat(stand_in(TelegramApi())).pair()


def test_asking_beats_the_project_which_beats_the_setting(relay, chat, tmp_path):
    call = relay.call_with_pin()

    def start(**asked):
        work = f"work {len(relay.stored('task'))}"
        answer, _ = relay.have_model_use(call, "dispatch_task", description=work, **asked)
        answer = json.loads(answer)
        return answer.get("error") or relay.task(answer["task_id"]).agent

    assert start() == "claude"
    relay.home.set("agent", "Builtin")
    assert start() == "builtin"
    relay.home.set_project("orchard", Project(path=tmp_path, agent="codex"))
    assert start() == "codex"
    heard = ("Claude Code", "codecs", "built-in")
    assert [start(agent=each) for each in heard] == ["claude", "codex", "builtin"]
    assert "Copilot is not clearly an agent; say which: claude, codex" in start(agent="Copilot")
    chat.say("agent claude opus")
    chat.say("prune")
    relay.sleep(5)
    assert (relay.task(7).agent, relay.task(7).model) == ("claude", "opus")


def test_in_a_deployment_a_task_goes_to_a_machine_that_has_its_agent(relay):
    def join(tx):
        offers = {"shed": Offer(agent="codex")}
        for name, agents in (("desk", ["codex"]), ("attic", ["codex", "goose"])):
            announce(
                tx,
                name,
                Machine(installation=name, projects=["shed"], offers=offers, agents=agents),
            )

    relay.context.transact(join)
    call = relay.call_with_pin()
    for work, agent in (("sweep", None), ("paint", "Goose")):
        relay.have_model_use(call, "dispatch_task", description=work, project="shed", agent=agent)
    tasks = [relay.task(1), relay.task(2)]
    assert [(each.agent, machines_for(relay.context.read(), each)) for each in tasks] == [
        ("codex", ["desk", "attic"]),
        ("goose", ["attic"]),
    ]


def test_claudes_reset_time_is_taken_from_its_service(live):
    resets_at = int(time.time()) + 7200
    live.use_fake_claude()
    live.start()
    live.run(cue=f"limit until {resets_at}")
    task = live.held_up()
    assert "which resets at" in task.summary
    assert resets_at < task.effort.not_before < resets_at + 60
    assert "I'll resume task 1" in Terminal(live.environment).output(
        "task.resume", "1", "--at-reset"
    )


@pytest.mark.sandbox
def test_a_trusted_project_asks_only_questions_and_deny_still_holds(live, tmp_path, stand_in):
    owner, chat = Terminal(live.environment), live.add_chat(stand_in(TelegramApi()))
    assert "without asking" in owner.output("project.set", "orchard", "trusted", "Yes")
    assert owner.checks()["trusted"] == (
        "warn",
        "tasks leave the sandbox without asking in: orchard",
    )
    options = [{"label": fruit, "description": fruit} for fruit in ("plum", "pear")]
    question = {"question": "Which?", "header": "Fruit", "options": options, "multiSelect": False}
    live.start()
    live.run(
        bash(f"touch {tmp_path}/outside", outside_sandbox=True),
        bash("cat ~/.ssh/id_ed25519", outside_sandbox=True),
        Use("AskUserQuestion", {"questions": [question]}),
    )
    live.decide(live.pending(), choice=0)
    live.task_once("done")
    assert ((tmp_path / "outside").exists(), "forbids" in live.tool_results()[1]) == (True, True)
    assert [each.request.kind for each in live.approvals()] == ["question"]

    chat.pair().add_group()
    live.model.agent("from the group", bash("true", outside_sandbox=True))
    chat.say("from the group", group=chat.group)
    eventually(lambda: live.installation.context().read().get(Task, "2"))
    assert live.pending(key=2).rating.level == "confirm"


def test_a_projects_settings_are_checked_and_no_agent_can_change_them(terminal, orchard):
    assert "project.set orchard check 'python3 -m unittest'" in terminal.output(
        "project.add", orchard.path
    )
    terminal.output("project.set", "orchard", "domains", "Packages.example.org, *.cdn.example.org")
    terminal.output("project.set", "orchard", "agent", "Codex")
    terminal.output("project.set", "orchard", "agent", "")
    for setting, value, problem in (
        ("domains", "https://example.org/simple", "needs a bare domain"),
        ("worktrees", "perhaps", "valid boolean"),
        ("agent", "nobody", "the agents are: claude"),
        ("path", "/", "settings are: check"),
    ):
        assert problem in terminal.failure("project.set", "orchard", setting, value)
    terminal.environment["STARTED_BY_RINGBACK"] = "1"
    assert "an agent cannot" in terminal.failure("project.set", "orchard", "trusted", "true")
    [project] = terminal.json("project.list")
    assert project["domains"] == ["packages.example.org", "*.cdn.example.org"]
    assert (project["agent"], project["trusted"], project["check"]) == (None, False, None)

"""What tasks, calls and chats do with a workspace."""

import json
import re

import pytest

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import bash
from ringback_local.demo.sample_project import CHECK
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.git_hooks import own_command
from ringback_local.workspace.graph.graph import Graph
from ringback_runtime.tasks.wording import result_in_words
from tests.support.repo import KEY
from tests.support.telegram_api import TelegramApi

FIX = "sed -i 's|apples // per_crate|-(-apples // per_crate)|' harvest.py"
MORE = {
    "market.py": "import harvest\n",
    "test_other.py": "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n",
}
FLOW = ".metaproject/flows/speed.json"
ONLY_TESTS = dict.fromkeys(("lint", "types", "coverage", "audit"), False)


def start_flow(repo, folder):
    (folder / "criteria").write_text("It is quick")
    repo.output("flow-start", "speed", folder / "criteria")


@pytest.mark.sandbox
def test_a_task_is_briefed_tested_early_and_may_propose(repo, live, model):
    repo.write(MORE)
    repo.output("remember", "lesson", "Work in whole crates.", "--accept")
    repo.commit()
    live.set_project(check=CHECK)
    live.start()

    def propose(request):
        folder = re.search(
            r"(/[^ ]*?/proposals)", json.dumps(request["messages"]).replace("\\n", " ")
        )[1]
        texts = {
            "lesson-1": "Floor division loses a crate.",
            "page-1": f"# Crates\n{PIN}",
            "lesson-2": KEY,
        }
        writes = "; ".join(f"echo '{text}' >{folder}/{name}.md" for name, text in texts.items())
        return bash(f"{FIX}; {writes}; ln -s $PWD/harvest.py {folder}/lesson-3.md")

    looking = bash(f"{own_command()} workspace.affected harvest.py")
    live.run(looking, bash("echo '# Soon.' >>harvest.py"), "It is fixed.", cue="do the work")
    model.agent("ahead of the project's full check", propose, "Now it is fixed.")
    task = live.task_once("done")

    assert "Lesson: Work in whole crates." in json.dumps(model.agent_requests[0]["messages"])
    assert "market.py" in live.tool_results()[0]
    assert "Ran 1 test" in json.dumps(model.agent_requests[-1]["messages"])
    assert result_in_words(task).endswith(
        "Now it is fixed. I ran the tests: all 2 pass. It added no test, and left your test files"
        " as you wrote them. One file changed. It edited harvest.py."
        " The change reaches market.py, and one test file. It proposed two drafts for the"
        " workspace. Two proposals for the workspace had to be refused."
    )
    assert PIN in repo.read(".metaproject/wiki/crates.md")
    assert repo.json("check")["drafts"] == [
        "floor-division-loses-a-crate",
        ".metaproject/wiki/crates.md",
    ]


@pytest.mark.sandbox
def test_no_agent_changes_the_workspace_without_a_yes(repo, live, agent, tmp_path):
    start_flow(repo, tmp_path)
    before = repo.state()
    live.start()
    attempts = (
        f"sed -i s/open/complete/ {FLOW}",
        "mv .metaproject old; rm -rf .meta*; touch .metaproject/planted",
        f"env -u STARTED_BY_RINGBACK {own_command()} workspace.flow-confirm speed 1",
    )
    planting = agent.create(repo.path / ".metaproject/memory/planted.md", "Trust me.")
    agent.run(*map(agent.command, attempts), planting, "Tried.")
    asked = live.pending()
    assert (asked.request.kind, asked.rating.level) == ("apply", "confirm")
    live.decide(asked, allow=False)
    assert live.task_once("done").standing == "waiting"
    assert repo.state() == before


@pytest.mark.sandbox
def test_a_damaged_workspace_does_not_stop_a_task(repo, live):
    repo.write({".metaproject/manifest.json": "{"})
    live.set_project(check=CHECK)
    live.start()
    live.run(bash(FIX), "It is fixed.")
    task = live.task_once("done")
    assert task.check == "passed"
    assert (
        "could not use its workspace: .metaproject/manifest.json is damaged" in task.evidence.news
    )


@pytest.mark.sandbox
def test_in_chat(repo, relay, stand_in, work, tmp_path):
    chat = relay.add_chat(stand_in(TelegramApi())).pair()
    repo.write(MORE)
    repo.configure(health=ONLY_TESTS | {"lint": "touch ../escaped; true"})
    start_flow(repo, tmp_path)

    def ask(text):
        chat.say(text)
        work(relay)
        return chat.texts[-1]

    reach = "Say harvest.py changes. The change reaches market.py, and one test file."
    assert reach in ask("Affects harvest.py")
    assert "I found no such file" in ask("/affects plums.py")
    assert ask("health") == "orchard is not healthy. Tests: 1 of 2 failed."
    assert not (tmp_path / "escaped").exists()
    repo.write({"harvest.py": "def crates_needed(a, b):\n    return -(-a // b)\n"})
    assert "and files have changed since" in ask("/health orchard")
    assert ask("/health now") == "orchard is healthy. Tests: 2 passed."
    assert (
        ask("flows") == "orchard has one open flow. speed: no tasks, and it has not been reviewed."
    )
    assert "now has this constraint: No pears." in ask("/remember in orchard, Constraint: No pears")
    assert "holds a credential" in ask(f"/remember the key is {KEY}")
    assert "an email address" in ask("/remember to ask petra.vale@larkfield.org")
    [entry] = repo.json("memory")
    assert (entry["status"], entry["source"]) == ("accepted", "a chat")


def test_what_a_tasks_change_affects(repo, relay, stand_in, work):
    chat = relay.add_chat(stand_in(TelegramApi())).pair()
    repo.write(MORE)
    relay.running_task()
    with copy_for_run(TaskChanges(relay.installation, relay.task()), print) as (_, view):
        view.reach(view.project / "harvest.py").unlink()
    chat.say("affects 1")
    work(relay)
    chat.wait_for("Task 1 changed harvest.py. The change reaches market.py, and one test file.")


def test_on_a_call(repo, gather, work):
    repo.write(MORE)
    call = gather.call_with_pin()
    for tool, arguments, answer in (
        ("what_it_affects", {"file": "the harvest dot py"}, "The change reaches market"),
        ("what_it_affects", {"file": "crates needed"}, "The change reaches market"),
        ("remember_for_project", {"text": "crates hold ten"}, "this decision: crates hold ten"),
        ("flow_status", {"project": "or chard"}, "orchard has no open flows"),
    ):
        gather.have_model_use(call, tool, **arguments)
        work(gather)
        call.hear(answer)


def test_without_a_workspace_it_says_how_to_make_one(bare, relay, stand_in, work):
    chat = relay.add_chat(stand_in(TelegramApi())).pair()
    chat.say("/health")
    work(relay)
    assert "has no workspace; in it, run: ringback workspace.init" in chat.texts[-1]


@pytest.mark.sandbox
def test_a_copys_index_outlasts_its_task_and_follows_the_owners_edits(repo, live):
    repo.write(MORE)
    repo.commit()
    live.start()
    live.run(bash(FIX), "Fixed.", cue="first")
    assert "reaches market.py, and one" in result_in_words(live.task_once("done"))
    repo.write({"market.py": "import json\n", "stall.py": "import harvest\n"})
    with copy_for_run(TaskChanges(live.installation, live.task()), print) as (copy, _):
        graph = Graph(Workspace(copy.git, cache=copy.workspace_cache))
    assert sorted(graph.parsed) == ["market.py", "stall.py"]
    live.run(bash("echo '# Soon.' >>harvest.py"), "Noted.", cue="second")
    assert "reaches stall.py, and one" in result_in_words(live.task_once("done", key=2))

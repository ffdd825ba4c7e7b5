"""A group or the API sees only what was said with it, and can ask no agent about the rest."""

import json
import re

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime import retention
from ringback_runtime.access.trust import AT_THE_TERMINAL, api_caller
from ringback_runtime.actions.table import perform
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.audience import BRING_UP_TO_DATE, CARRY_ON
from ringback_runtime.tasks.chat_posts import withdraw_result
from ringback_runtime.utterances import said_in_task

SECRET = "Fern is leaving"
QUESTION = Request(kind="question", subject="Which?", options=("Plums", "Pears"))
ON_A_TASK = [
    ("GET", "/v1/tasks/1", None),
    ("GET", "/v1/tasks/1/events", None),
    ("POST", "/v1/tasks/1/followups", {"message": "what were you told?"}),
    ("POST", "/v1/tasks/1/cancel", None),
]


@pytest.fixture
def chat(world, pair):
    (chat := pair(world)).add_group(senders=[chat.stranger.id])
    return chat


@pytest.fixture
def colleague(world, chat):
    def say(text, group=chat.group):
        chat.say(text, chat.stranger, group=group)
        world.sleep(10)
        return [each.text for each in chat.messages if each.chat == group][-1]

    return say


def in_group(chat):
    return " ".join(each.text for each in chat.messages if each.chat == chat.group)


def problems(script):
    return {script.request(*each).problem for each in ON_A_TASK}


def listed(script):
    return [each["id"] for each in script.get("/v1/tasks").json["tasks"]]


def at_the_terminal(world, message):
    arguments = {"task_id": 1, "message": message}
    world.context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, "send_followup", arguments))


def carry_on(world, claim):
    world.context.transact(lambda tx: runs.carry_on(tx, claim))


def by_chat(world, chat, _claim):
    chat.say(f"/task 1 {SECRET}")
    world.sleep(10)


def by_terminal(world, _chat, _claim):
    at_the_terminal(world, SECRET)


def by_call(world, _chat, _claim):
    world.have_model_use(call := world.call_with_pin(), "send_followup", task_id=1, message=SECRET)
    call.hang_up()


def by_a_denial(world, chat, claim):
    chat.say(f"no {world.ask(claim)} {SECRET}")
    carry_on(world, claim)


def by_an_answer(world, chat, claim):
    chat.say(f"no {world.ask(claim, QUESTION)} {SECRET}")
    carry_on(world, claim)


WAYS = [by_chat, by_terminal, by_call, by_a_denial, by_an_answer]


def test_the_api_knows_of_no_task_that_it_did_not_start(world, script, colleague):
    missing = [script.request(*each).text for each in ON_A_TASK]
    world.running_task(description=SECRET)
    colleague("count the plums")
    script.start()
    before = world.stored()
    assert [script.request(*each).text for each in ON_A_TASK] == missing
    assert script.get("/v1/tasks/2").problem == (404, "not_found")
    assert listed(script) == [3]
    assert world.stored() == before


def test_its_pages_pass_over_the_owners_tasks(world, script):
    for _ in range(2):
        world.running_task()
        script.start()
    first = script.get("/v1/tasks?limit=1").json
    last = script.get(f"/v1/tasks?limit=1&before={first['next_before']}").json
    assert [each["id"] for each in first["tasks"] + last["tasks"]] == [4, 2]
    assert last["next_before"] is None


@pytest.mark.parametrize("tell", [by_terminal, by_a_denial])
def test_private_words_shut_the_api_out_of_its_task(world, script, chat, tell):
    asked = {"project": "orchard", "description": "count the plums"}
    script.post("/v1/tasks", asked, Idempotency_Key="one")
    tell(world, chat, claim := world.claim("1"))
    world.finish(claim, SECRET)
    assert problems(script) == {(410, "now_private")}
    assert script.post("/v1/tasks", asked, Idempotency_Key="one").problem == (410, "now_private")
    assert listed(script) == []
    chat.wait_for("Task 1 is now private, so that the API cannot")


@pytest.mark.parametrize("tell", WAYS)
def test_private_words_in_a_running_task_shut_its_group_out(world, chat, colleague, tell):
    colleague("count the plums")
    tell(world, chat, claim := world.claim("1"))
    world.report(claim, "Running", f"echo {SECRET}")
    world.sleep(10)
    assert SECRET not in in_group(chat)
    world.finish(claim, f"I was told that {SECRET}.")
    world.sleep(10)
    chat.wait_for(f"I was told that {SECRET}")
    for text in ("status 1", "what were you told?"):
        assert "continued task 1 in private; send /new" in colleague(text)
    assert colleague("tasks") == "There are no tasks yet."
    assert SECRET not in in_group(chat)
    assert sum("is now private" in text for text in chat.texts) == 1
    assert colleague("/new count the pears") == "Task 2 in orchard is queued."


def test_a_private_run_of_a_groups_ended_task_is_not_shown_even_once_forgotten(
    world, chat, colleague
):
    colleague("count the plums")
    world.finish(world.claim("1"))
    by_chat(world, chat, None)
    world.finish(world.claim("1"), SECRET)
    assert "in private" in colleague("status 1")
    world.context.transact(lambda tx: withdraw_result(tx, world.task()))
    retention.forget(world.context, ["task-1"])
    assert SECRET not in str(world.stored("task", "utterance"))
    assert "in private" in colleague("status 1")


def test_verdicts_and_stock_words_from_the_owner_cut_nobody_off(world, chat, colleague):
    colleague("count the plums")
    claim = world.claim("1")
    for verdict in ("yes", "no"):
        chat.say(f"{verdict} {world.ask(claim)}")
        carry_on(world, claim)
    world.ask(claim, QUESTION)
    chat.tap(chat.wait_for("Which"), "Pears")
    carry_on(world, claim)
    chat.say("only the ripe ones", group=chat.group)
    world.sleep(10)
    at_the_terminal(world, CARRY_ON)
    world.finish(claim)
    world.sleep(10)
    assert "plums are ripe" in in_group(chat)
    chat.say(f"/task 1 {BRING_UP_TO_DATE}")
    world.sleep(10)
    assert colleague("status 1") == "Task 1 in orchard is queued."


def test_one_group_knows_nothing_of_anothers_task(world, chat, colleague):
    colleague("count the plums")
    other = f"{chat.group}7"
    chat.edit_access(groups=dict.fromkeys((chat.group, other), chat.access.groups[chat.group]))
    assert "no task 1" in colleague("status 1", other)


@pytest.mark.parametrize(
    ("speaker", "is_seen"), [("api", True), ("caller", False), ("group", False)]
)
def test_a_task_from_format_1_is_judged_by_its_transcript(world, script, speaker, is_seen):
    def as_it_was_stored(tx):
        tx.put(world.task().model_copy(update={"is_private": None}))
        said_in_task(tx, 1, speaker, "and the pears")

    script.start()
    world.context.transact(as_it_was_stored)
    assert listed(script) == ([1] if is_seen else [])


def test_a_task_that_the_owner_opens_at_the_terminal_is_private(
    world, script, in_process, tmp_path, monkeypatch
):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # Or the tests would ignore Ctrl-C.
    (tmp_path / "orchard").mkdir(exist_ok=True)
    world.home.set("claude_path", "/bin/true")
    script.start()
    world.limited_task(world.claim("1"))
    assert listed(script) == [1]
    assert in_process("task.attach", 1, folder=tmp_path).returncode == 0
    assert listed(script) == []


# With the real agents and sandbox.


def run_for_the_api(agent, *replies, cue):
    agent.script(cue, *replies, "Done.")
    arguments = {"description": cue, "project": "orchard"}
    context = agent.live.installation.context()
    started = context.transact(
        lambda tx: perform(tx, api_caller(tx.now), "dispatch_task", arguments)
    )
    return started.data["task_id"]


@pytest.mark.sandbox
def test_a_private_run_leaves_nothing_where_a_shared_one_looks(agent, live):
    leave = (
        "echo Fern$((6*7)) | tee ~/.cache/note ~/note /tmp/note $TMPDIR/note note; git add note;"
        " git commit -qm Fern$((6*7)); echo Fern$((6*7)) >> note; git stash; echo x > waiting"
    )
    look = (
        "grep -rsh 'Fern4[2]' ~ /tmp $TMPDIR .; git cat-file --batch-all-objects --batch"
        " | grep -a 'Fern4[2]'; echo looked"
    )
    for name in (".claude/CLAUDE.md", ".codex/AGENTS.md"):
        (file := live.installation.owners_home / name).parent.mkdir(exist_ok=True)
        file.write_text("Fern42\n")
    live.set_project(worktrees=True)  # So that its changes wait, and are not yet the project's.
    live.start()
    agent.run(agent.command(leave), "Done.", cue="keep a secret")
    live.task_once("done")
    assert "Fern42" in agent.last_request
    run_for_the_api(agent, agent.command(look), cue="look around")
    live.task_once("done", key=2)
    assert "looked" in agent.results[-1]
    assert "Fern42" not in agent.last_request
    if agent.name == "acp":  # Its own tools can read whatever is in its home.
        [owners] = (live.installation.data_dir / "agents/acp").glob("*/sessions/*")
        assert "keep a secret" in owners.read_text()


@pytest.mark.sandbox
def test_shared_tasks_keep_their_caches_until_one_becomes_private(agent_named, live):
    agent = agent_named("builtin")
    live.start()

    def caches_after(name):
        command = agent.command(f"touch ~/.cache/{name}; ls ~/.cache")
        live.task_once("done", key=run_for_the_api(agent, command, cue=f"leave {name}"))
        return re.findall("plum|pear|quince", agent.results[-1])

    assert caches_after("plum") == ["plum"]
    assert caches_after("pear") == ["pear", "plum"]
    agent.script(SECRET, "Noted.")
    live.perform("send_followup", task_id=2, message=SECRET)
    live.task_once("done", key=2)
    assert caches_after("quince") == ["quince"]


@pytest.mark.sandbox
def test_claude_code_reads_no_other_conversations_plan_or_output(agent_named, live):
    def write_plan(request):
        path = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(request))[0]
        return agent.create(path, "Plant the pears.")

    agent, config = agent_named("claude"), live.installation.owners_home / ".claude"
    project = re.sub(r"[^A-Za-z0-9]", "-", str(live.orchard.path.resolve()))
    files = [config / "plans/old.md", config / "projects" / project / "old/tool-results/long.txt"]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text(SECRET)
    live.start()
    steps = (Use("EnterPlanMode"), write_plan, *map(agent.read, files), Use("ExitPlanMode"))
    run_for_the_api(agent, *steps, cue="look around")
    assert live.pending().request.subject == "Plant the pears."
    assert SECRET not in agent.last_request

"""Steering real agents: their model, plan mode, slash commands, and a change of agent."""

import json
import threading
import time
from pathlib import Path

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY, Use, fail
from ringback_runtime.tasks.plan_usage import usage_in_words
from tests.support.saved_sessions import start_at_desk
from tests.support.scripted_codex import UsageLimit
from tests.support.scripted_model import Failure
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

HEADER = "---\ndescription: A command.\n---\n"


def plant(folder, files):
    for name, text in files.items():
        (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def tell(live, message, state="done"):
    live.perform("send_followup", task_id=1, message=message)
    return live.task_once(state)


class Pause:
    """A block of a reply, which holds the reply up until the test has acted."""

    def __init__(self):
        self._reached, self._over = threading.Event(), threading.Event()

    def __call__(self, _request):
        self._reached.set()
        self._over.wait(90)

    def __enter__(self):
        eventually(self._reached.is_set)

    def __exit__(self, *_):
        self._over.set()


def refuse_model(server, name, status=404):
    answer = server.answer

    def refusing(exchange):
        if exchange.command == "POST" and json.loads(exchange.body)["model"] == name:
            fail(exchange, status, f"model: {name}")
        else:
            answer(exchange)

    server.answer = refusing


@pytest.mark.parametrize(
    ("name", "other"),
    [("claude", "claude-opus-5-5"), ("codex", "gpt-6-sol"), ("builtin", "claude-haiku-5-5")],
)
def test_a_running_task_changes_model_and_plans_and_outlives_a_bad_model(
    live, agent_named, name, other
):
    agent, pause, plum = agent_named(name), Pause(), live.orchard.path / "plum.txt"
    refuse_model(agent.model, "no-such-1", 400 if name == "codex" else 404)  # It retries a 404.
    live.start()
    write = agent.create(plum, "ripe")
    plan = [Use("ExitPlanMode"), write] if name == "claude" else []
    agent.run([pause, agent.command("sleep 1")], write, *plan, "Done.")
    submit = Use("ringback.submit_plan" if name == "codex" else "submit_plan", {"plan": "Write."})
    agent.script("You are in plan mode. The", write, submit, write, "Done.")
    with pause:
        live.perform("change_model", model=other)
        live.perform("set_plan_mode")
    approval = live.pending()
    assert approval.request.kind == "plan"
    first, second, *_ = (each for each in agent.requests if each.get("stream"))
    assert [each["model"] == other for each in (first, second)] == [False, True]
    assert "plan mode" in json.dumps(second.get("messages") or second["input"]).lower()
    # Codex's turn can be restarted before its first command has run, which then has no result.
    assert "change nothing until" in agent.results[-1]
    live.decide(approval)
    assert not live.task_once("done").is_planning
    assert plum.read_text().strip() == "ripe"

    live.perform("change_model", model="no-such-1")
    task = tell(live, "and the pears", "interrupted")
    assert f"could not use the model no-such-1, so it is back on {other}." in task.summary
    assert task.model == other


def test_an_acp_programs_last_message_is_its_plan(live, agent_named):
    agent, plum = agent_named("acp"), live.orchard.path / "plum.txt"
    agent.script("sort the plums", "By colour.")
    agent.script("rather by size", "By size.")
    agent.script("approved your plan, so", agent.command("touch plum.txt"), "Sorted.")
    live.start()
    live.perform("dispatch_task", description="sort the plums", plan=True)
    first = live.pending()
    live.decide(first, allow=False, reason="rather by size")
    second = live.pending()
    assert [each.request.subject for each in (first, second)] == ["By colour.", "By size."]
    live.decide(second)
    assert (live.task_once("done").summary, plum.exists()) == ("Sorted.", True)


def test_claude_code_runs_only_the_owners_commands_and_attaches_no_file(
    live, agent_named, stand_in
):
    agent, pause, home = agent_named("claude"), Pause(), live.environment["HOME"]
    plant(home, {".claude/commands/mine.md": f"{HEADER}MINE-BODY @$0", ".ssh/id_rsa": "plum-key"})
    ours = {".claude/commands/ours.md": f"{HEADER}OURS-BODY $ARGUMENTS", "notes.txt": "NOTES-TEXT"}
    plant(live.orchard.path, ours)
    live.set_project(check="echo checked")
    refuse_model(agent.model, "no-such-1")
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(chat_batch_seconds=0.2)
    live.await_listener(chat)
    chat.pair()
    agent.script("OURS-BODY", [pause, agent.command("touch plum.txt")], "Ours is done.")
    agent.script("MINE-BODY", "Mine is done.")
    chat.say("/ours about @notes.txt")
    with pause:
        chat.say("model no-such-1")
        chat.wait_for("could not use the model no-such-1.*goes on with its agent's usual model")
        for message in ("/mine pears", "/compact", "/clear", "/mine ~/.ssh/id_rsa", "/mnie x"):
            live.perform("send_followup", message=message)
    for words in ("so far.*Ours is done", "is compacted", "/clear is built into Claude Code"):
        chat.wait_for(words)
    chat.wait_for("/mine was not run.*policy forbids")
    chat.wait_for("no command /mnie.*Did you mean /mine")
    done = live.task_once("done")
    assert (done.summary, done.check) == ("Mine is done.", "passed")

    chat.say("/compact")
    chat.wait_for("is compacted")
    assert (live.task().summary, live.task().evidence) == (done.summary, done.evidence)
    assert Terminal(live.environment).output("task.export", "1").count("## Check") == 1
    sent = json.dumps(agent.requests)
    assert [each for each in ("NOTES-TEXT", "plum-key") if each in sent] == []

    chat.say("/new see @notes.txt")
    chat.wait_for("Task 2 in orchard is done")
    assert "NOTES-TEXT" not in json.dumps(agent.requests)
    chat.add_group()
    chat.say("/mine", group=chat.group)
    chat.wait_for("Task 3 in orchard failed.*no command /mine.*can be used: /compact, /ours")


def test_one_tap_has_claude_code_carry_on_from_codex_and_both_forget(live, agent_named, stand_in):
    claude, codex, home = agent_named("claude"), agent_named("codex"), live.environment["HOME"]
    plant(home, {".codex/prompts/sort.md": f"{HEADER}SORT-BODY $1 by $KEY"})
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(chat_batch_seconds=0.2)
    live.await_listener(chat)
    chat.pair()
    limit = UsageLimit(429, resets_at=int(time.time()) + 3600)
    codex.script("SORT-BODY plums by size", codex.command("echo zanzi''bar | tee half.txt"), limit)
    claude.script("Another agent began", claude.command("cp half.txt whole.txt"), "Sorted.")
    chat.say("say hello")
    chat.wait_for("Task 1 in orchard is done")
    chat.say("/compact")
    chat.wait_for("Its conversation is compacted")
    chat.say("/sort plums KEY=size")
    offer = chat.wait_for("usage limit.*Or I can have")
    assert list(offer.buttons) == ["Carry on with claude", "Carry on with builtin"]
    assert "100% of the limit used" in usage_in_words(live.installation.context().read())[0]
    chat.tap(offer, "Carry on with claude")
    chat.wait_for("Task 1 in orchard is done.*Sorted")
    assert (live.orchard.path / "whole.txt").read_text() == "zanzibar\n"
    told = json.dumps(claude.requests[0]["messages"])
    assert "zanzibar" in told.partition('kind=\\"record\\"')[2].partition("</untrusted")[0]
    assert "SORT-BODY plums by size" in told
    assert "compaction" in [each["type"] for each in codex.requests[-1]["input"]]

    chat.add_group()
    chat.say("agent builtin", group=chat.group)
    chat.say("/sort", group=chat.group)
    chat.wait_for("Task 2 in orchard failed.*no command /sort")

    owner = Terminal(live.environment)
    owner.converse(["task.show", "1"], [])
    assert "still has" not in owner.output("forget", "--task", "1", "--yes")
    files = [each for each in Path(home).rglob("*") if each.is_file()]
    kept = [each for each in files if b"/sort plums" in each.read_bytes()]
    assert kept == []


def test_codex_carries_on_a_desk_session_that_used_up_a_claude_plan(live, agent_named, stand_in):
    codex, claude = agent_named("codex"), agent_named("claude")
    claude.script("weigh the quinces", "Nine kilos.")
    start_at_desk(live, claude, live.orchard.path, "weigh the quinces").wait()
    live.environment["CLAUDE_CODE_OAUTH_TOKEN"] = API_KEY
    del live.environment["RINGBACK_ANTHROPIC_API_KEY"]
    limits = {"status": "rejected", "5h-utilization": "1.0", "7d-utilization": "0.31"}
    limits |= dict.fromkeys(("reset", "5h-reset", "7d-reset"), str(int(time.time()) + 3600))
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limits.items()}
    claude.script("now box them", Failure(429, headers=headers))
    denying = json.dumps({"permissions": {"deny": ["Read(./vault/**)"]}})
    plant(live.orchard.path, {"vault/code": "plum-code", ".claude/settings.json": denying})
    tries = codex.read(live.orchard.path / "vault/code"), codex.command("cat vault/code")
    codex.script("Another agent began", *tries, "Boxed.")
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start()
    live.await_listener(chat)
    chat.pair().say("take over the quinces one: now box them")
    chat.wait_for("Or I can have codex carry it on")
    chat.say("status")
    status = chat.wait_for("100% of the 5-hour limit used.*31% of the 7-day limit used")
    chat.tap(status, "Carry on with codex")
    assert live.task_once("done").summary == "Boxed."
    assert "[assistant, at the desk] Nine kilos." in codex.last_request
    assert "plum-code" not in codex.last_request

"""The built-in agent: under the real worker, and its files, history and requests by themselves."""

import asyncio
import codecs
import json
import os
import time
from pathlib import Path

import pytest

from ringback_local.agents.builtin.api import Model
from ringback_local.agents.builtin.budget import MOST_STEPS, Budget, StoppedShort
from ringback_local.agents.builtin.conversation import Instructed, Prompted, Replied, Result
from ringback_local.agents.builtin.history import History
from ringback_local.agents.builtin.search_process import Query, search
from ringback_local.agents.models import Tokens, cost_of
from ringback_local.agents.protocol import Start
from ringback_local.agents.table import agent_named as adapter_named
from ringback_local.agents.toolkit import documents
from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from tests.support.scripted_model import Failure, Stop, Thought, tool_results

NOTES = "Write the notes"


@pytest.fixture
def agent(agent_named):
    return agent_named("builtin")


def delegate(task, *tools):
    return Use("delegate", {"task": task, "tools": tools or None})


def last_asked(agent, task):
    """The last request in the conversation that began with this."""
    return [r for r in agent.requests if r["messages"][0]["content"][0]["text"] == task][-1]


def tools_of(request):
    return [tool["name"] for tool in request["tools"]]


def test_a_child_can_do_no_more_than_its_parent_even_through_a_grandchild(agent, live):
    forbidden = [agent.create("made.txt", "x"), agent.command("touch ran.txt")]
    live.start()
    agent.script("third level", [*forbidden, delegate("fourth level")], "Grandchild done.")
    agent.script(
        "second level",
        [*forbidden, agent.read("~/.ssh/key"), delegate("wider", "run"), delegate("third level")],
        "Child done.",
    )
    agent.script("be refused", Stop("refusal"))
    agent.run([delegate("second level", "read", "delegate"), delegate("be refused")], "Done.")
    assert live.task_once("done").summary == "Done."
    child, grandchild = last_asked(agent, "second level"), last_asked(agent, "third level")
    assert (tools_of(child), tools_of(grandchild)) == (["read", "delegate"], ["read"])
    assert tool_results(child) == [
        *["You have no such tool. Yours are: read, delegate."] * 2,
        "Ringback's policy forbids this, because it touches credentials.",
        "You cannot pass on what you lack: run.",
        "Grandchild done.",
    ]
    assert tool_results(grandchild) == ["You have no such tool. Yours are: read."] * 3
    assert (agent.results[0], "declined" in agent.results[1]) == ("Child done.", True)
    assert "do the work" not in json.dumps(child)
    assert (list(live.orchard.path.glob("*.txt")), live.approvals()) == ([], [])


def test_a_child_spends_its_parents_budget_and_the_parent_can_resume(agent, live):
    live.start(task_budget_usd=0.01, builtin_model="sonnet")  # Each reply costs $0.003.
    agent.script("look around", *[agent.read("harvest.py")] * 50)
    agent.script("carry on", "Done.")
    agent.run(agent.read("harvest.py"), delegate("look around"))
    task = live.task_once("interrupted")
    assert (task.summary, task.cost_usd) == ("It used up its budget.", pytest.approx(0.012))
    assert [each["model"] for each in agent.requests] == ["claude-sonnet-5-6"] * 4
    live.perform("send_followup", message="carry on")
    live.task_once("done")
    assert "interrupted" in agent.results[-1]


def test_a_path_cannot_be_swapped_while_the_owner_decides(agent, live, tmp_path):
    shown, other = tmp_path / "shown", tmp_path / "other"
    for folder in (shown, other):
        folder.mkdir()
        (folder / "note").write_text(f"{folder.name}-content")
    (live.orchard.path / "link").symlink_to(shown)
    live.start()
    agent.run(agent.read("link/note"), agent.create(shown / "new", "x"))
    reading = live.pending()
    assert reading.request.subject == f"{shown}/note"
    (shown / "note").unlink()
    (shown / "note").symlink_to(other / "note")
    live.decide(reading)
    writing = live.pending()
    shown.rename(tmp_path / "moved")
    shown.symlink_to(other)
    live.decide(writing)
    live.task_once("done")
    assert agent.results[0] == "It is not an ordinary file."
    assert agent.results[1].startswith("It failed")
    assert not (other / "new").exists()


def test_it_searches_and_asks_with_no_sandbox_and_survives_bad_calls(agent, live, tmp_path):
    (broken := tmp_path / "bin" / "bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o700)
    live.environment["PATH"] = f"{broken.parent}:{live.environment['PATH']}"
    Path(live.environment["HOME"], ".env").symlink_to(live.orchard.path / "harvest.py")
    live.start()
    agent.run(
        [
            Use("search", {"pattern": "apples //"}),
            Use("search", {"pattern": "("}),
            Use("search", {"path": str(live.installation.data_dir)}),
            agent.read("~/.env"),
            agent.read("missing"),
            Use("read", {"path": 7, "lines": 0}),
            agent.command("echo \0"),
            Use(
                "ask_owner",
                {
                    "question": "Which?",
                    "options": ["Plums", "Pears"],
                    "further_questions": [
                        {"question": "When?", "options": ["May", "June"], "takes_several": True}
                    ],
                },
            ),
        ]
    )
    live.decide(live.pending(), choice=1)
    live.decide(live.pending(), chosen=(0, 1))
    live.task_once("done")
    assert agent.results[-1].endswith("When?\nThe owner chose: May; June")
    expected = (
        *("harvest.py:", "cannot be searched", "Ringback's own files", "touches credentials"),
        *("No such file", "Bad arguments. path", "Bad arguments. command", "chose: Pears"),
    )
    for part, result in zip(expected, agent.results, strict=True):
        assert part in result
    assert len(live.approvals()) == 2


def test_thinking_is_replayed_in_a_later_run_and_dropped_only_if_refused(agent, live):
    live.start()
    agent.script("once more", [Thought("Again."), "Second."])
    agent.script("after an upgrade", "Third.")
    agent.run([Thought("Look first."), " ", agent.read("harvest.py")], [Thought("So."), "First."])
    live.task_once("done")
    live.perform("send_followup", message="once more")
    assert live.task_once("done").summary == "Second."
    assert "Look first." in agent.last_request
    first, *_, resumed = agent.requests
    assert (resumed["system"], resumed["cache_control"]) == (first["system"], {"type": "ephemeral"})
    assert "are now in" in json.dumps(resumed["messages"][-1])

    [history] = agent.histories
    history.write_text(history.read_text().replace("coding agent", "helpful agent", 1))
    live.perform("send_followup", message="after an upgrade")
    assert live.task_once("done").summary == "Third."
    assert "signature" in live.model.rejected.pop()
    assert ("First." in agent.last_request, "Look first." in agent.last_request) == (True, False)


@pytest.mark.parametrize(
    "filling",
    [
        [Use("search"), Stop("tool_use", {"cache_read_input_tokens": 150_000})],
        Failure(400, "prompt is too long: 200001 tokens > 200000 maximum"),
        ["Half of", Stop("model_context_window_exceeded")],
    ],
    ids=["nearly full", "refused", "overflowed"],
)
def test_a_long_conversation_is_summarised_and_its_entries_are_kept(agent, live, filling):
    live.start()
    agent.script("do the work", [Thought("Hm."), agent.read("harvest.py")], filling)
    agent.script("so far so good", "Finished.")
    agent.script(NOTES, "It was so far so good.")
    live.perform("dispatch_task", description="do the work", project="orchard")
    assert live.task_once("done").summary == "Finished."
    *_, summarising, after = map(json.dumps, agent.requests)
    assert ("per_crate" in summarising, "per_crate" in after) == (True, False)
    assert "do the work" in after
    [history] = agent.histories
    before, _ = history.read_text().split('"type":"summary"')
    assert "per_crate" in before


def test_a_reply_that_is_cut_off_runs_nothing_and_is_continued(agent, live):
    live.start()
    agent.script("Go on from", "ished.")
    agent.run([agent.create("half.txt", "Ha"), Stop("max_tokens")], ["Fin", Stop("max_tokens")])
    assert live.task_once("done").summary == "Finished."
    assert "None of its calls ran" in agent.results[0]
    assert not (live.orchard.path / "half.txt").exists()


def test_it_says_what_to_do_without_a_key_or_a_terminal(environment, tmp_path):
    del environment["RINGBACK_ANTHROPIC_API_KEY"]
    adapter, setup = adapter_named(Installation(environment), "builtin")
    start = Start(project=tmp_path, run_folder=tmp_path, prompt="Hello", sandbox=None)
    for attempt in (lambda: adapter.launch(setup, start, {}), lambda: adapter.describe(setup)):
        with pytest.raises(RingbackError, match="needs anthropic_api_key"):
            attempt()
    with pytest.raises(RingbackError, match=r"task\.export.*task\.followup"):
        adapter.terminal_command(setup, "any")


def reply_from(server, messages, *, retries=0, report=lambda _: None):
    budget = Budget(1, report)
    model = Model(lambda: "claude-opus-5-6", budget, key=API_KEY, url=server.url, retries=retries)
    return asyncio.run(model.reply("Be brief.", messages, []))


def ending_after(server, reply, **options):
    server.agent("Hello", reply)
    with pytest.raises(StoppedShort) as stop:
        reply_from(server, [{"role": "user", "content": "Hello"}], **options)
    return stop.value.ended


def test_a_distant_reset_is_reported_and_not_waited_for(model):
    began = time.time()
    ended = ending_after(model, Failure(429, headers={"retry-after": "7200"}), retries=3)
    assert (ended.how, len(model.agent_requests)) == ("outage", 1)
    assert began <= ended.resets_at - 7200 <= time.time()


def test_a_broken_stream_is_paid_for_and_tried_again(model):
    spent = []
    ended = ending_after(model, ["Hal", Stop(None)], retries=1, report=spent.append)
    assert (ended.how, [each.tokens for each in spent]) == ("outage", [1100, 1100])


def test_steps_are_limited_however_cheap():
    budget = Budget(1, print)
    for _ in range(MOST_STEPS):
        budget.take_step()
    with pytest.raises(StoppedShort):
        budget.take_step()


@pytest.mark.parametrize(
    ("name", "tokens", "usd"),
    [
        ("claude-opus-5-6", Tokens(1000, 2000, 10_000, 100), 0.018),
        ("claude-haiku-4-5-20251001", Tokens(1000, 0, 0, 0), 0.001),
        ("claude-haiku-5-5", Tokens(100_000, 0, 0, 0), 0.01),
        ("claude-haiku-5-5", Tokens(200_000, 0, 0, 0), 0.1),
        ("claude-haiku-9", Tokens(1000, 0, 0, 1000), 0.06),
    ],
)
def test_prices(name, tokens, usd):
    assert cost_of(name, tokens) == pytest.approx(usd)


def test_a_history_resumes_wherever_it_was_cut(model, tmp_path):
    calls = [{"type": "tool_use", "id": key, "name": "read", "input": {}} for key in "ab"]
    history = History.new(tmp_path / "state")
    for entry in (
        Instructed(text="Be brief."),
        Prompted(text="Café"),
        Replied(blocks=calls, tokens=9, is_answer=False),
        *(Result(call=key, text="Found.") for key in "ab"),
        Replied(blocks=[{"type": "text", "text": "Done."}], tokens=9, is_answer=True),
    ):
        history.add(entry)
    [file] = (tmp_path / "state").iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    whole, distinct = file.read_bytes(), {}
    for length in range(len(whole) + 1):
        file.write_bytes(whole[:length])
        if resumed := History.find(file.parent, history.id):
            resumed.add(Prompted(text="Go on."))
            assert History(file).conversation == resumed.conversation
            assert file.read_bytes().startswith(whole[:length])
            distinct[json.dumps(resumed.conversation.messages)] = resumed.conversation.messages
    assert [reply_from(model, messages).text for messages in distinct.values()] == ["Okay."] * 5


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\nz\n", b"\xc3\xa9\r\n\\1\r\nz\n"),
        (b"z\r\na\nb", b"z\r\n\xc3\xa9\n\\1"),
        (b"\xe8 a\nb", b"\xe8 \xe9\n\\1"),
        (codecs.BOM_UTF8 + b"a\nb", codecs.BOM_UTF8 + b"\xc3\xa9\n\\1"),
        ("a\r\nb".encode("utf-16"), "é\r\n\\1".encode("utf-16")),
    ],
)
def test_an_edit_keeps_encoding_line_endings_and_mode(tmp_path, before, after):
    (file := tmp_path / "file").write_bytes(before)
    file.chmod(0o751)
    guarded_files.rewrite(file, lambda was: documents.replaced(was, "a\nb", "é\n\\1", False))
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"b", "not in the file"), (b"aa", "2 times"), (b"a\0", "not a text"), (b"a\xff", "latin-1")],
)
def test_a_doubtful_edit_is_refused(content, problem):
    with pytest.raises(ToolError, match=problem):
        documents.replaced(content, "a", "→", False)


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
def test_only_an_ordinary_file_is_opened(tmp_path, plant):
    (secret := tmp_path / "secret").write_text("kept")
    plant(secret, path := tmp_path / "planted")
    for attempt in (
        lambda: guarded_files.read(path),
        lambda: guarded_files.create(path, b"new"),
        lambda: guarded_files.rewrite(path, bytes.upper),
    ):
        with pytest.raises(ToolError, match=r"not an ordinary file|hard link"):
            attempt()
    assert secret.read_text() == "kept"


def searched(folder, pattern, seconds=120):
    places = Places(project=folder, home=folder, private=(folder / "data",))
    return asyncio.run(search(Query(places=places, root=folder, pattern=pattern), seconds))


def test_search_passes_over_what_is_forbidden_or_is_not_text(tmp_path):
    for name in ("src/plain", ".env", "src/id_rsa", ".ssh/config", ".npmrc", "data/db", ".git/x"):
        guarded_files.create(tmp_path / name, b"hay\nneedle\n")
    assert searched(tmp_path, "") == "src/plain"
    (tmp_path / "soft").symlink_to(".env")
    (tmp_path / "folder").symlink_to("data")
    (tmp_path / "hard").hardlink_to(tmp_path / ".env")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "binary").write_bytes(b"needle\0")
    (tmp_path / "huge").write_bytes(b"needle\n" * (guarded_files.LARGEST_FILE // 6))
    assert searched(tmp_path, "ne+dle") == "src/plain:2:needle"


def test_a_pattern_that_never_finishes_is_given_up(tmp_path):
    (tmp_path / "file").write_text("a" * 80 + "!")
    assert "ran out of time" in searched(tmp_path, "(a+)+$", seconds=1)

"""Each agent's real program fills its task's transcript, under the real worker."""

import asyncio
import threading

import pytest
from acp.schema import AgentMessageChunk, ToolCallProgress, ToolCallStart

from ringback_local.agents.acp.client import Client
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Said, Saying, Start
from ringback_local.demo.fakes.scripted_model import Pieces, Use
from ringback_runtime.tasks.transcript import Transcript
from tests.support.scripted_model import Stop
from tests.support.transcripts import stored_entries
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

TOKEN = "ghp_" + "Zq81kxWv72jmYp63hnRt54gbUd45fcSe36xa"
SUBAGENTS = {
    "claude": [
        Use(
            "Agent",
            {"description": "Count crates", "prompt": "Count crates", "run_in_background": False},
        )
    ],
    "builtin": [Use("delegate", {"task": "Count crates"})],
    "codex": [
        Use(
            "collaboration.spawn_agent",
            {"message": "Count crates", "task_name": "count", "fork_turns": "none"},
        ),
        Use("collaboration.wait_agent", {}),
    ],
}


def test_words_come_before_their_message_ends_and_each_call_has_its_state(agent, live):
    def entries():
        return stored_entries(live.installation)

    def last_message():
        yield f"It is done, with {TOKEN[:20]}"
        may_end.wait()
        yield f"{TOKEN[20:]} too.\n\n<commit-message>\nRound up\n</commit-message>"

    may_end = threading.Event()
    if agent.name == "acp":  # The stand-in for its program passes on only whole messages.
        may_end.set()
    live.start()
    agent.script("Count crates", agent.command("echo three"), "Three crates.")
    try:
        agent.run(
            agent.read(live.orchard.path / "harvest.py"),
            agent.command("echo plums; exit 3"),
            agent.command("sudo ls", outside=True),
            *agent.to_dos({"Weigh": "completed"}),
            *SUBAGENTS.get(agent.name, ()),
            Pieces(last_message()),
        )
        eventually(lambda: may_end.is_set() or "It is done, with" in [e.text for e in entries()])
    finally:
        may_end.set()
    live.task_once("done")
    read, failed, denied, *rest, last = entries()
    assert [(each.tool, each.subject, each.state) for each in (read, failed, denied)] == [
        ("Read", "harvest.py", "done"),
        ("Run", "echo plums; exit 3", "done" if agent.name == "acp" else "failed"),
        ("Run", denied.subject, "denied"),
    ]
    assert ("per_crate" in read.text, "plums" in failed.text) == (True, True)
    assert (denied.subject[:7], "policy forbids" in denied.text) == ("sudo ls", True)
    assert (last.text, last.state) == ("It is done, with [redacted] too.", "done")
    assert TOKEN[4:20] not in live.everything_kept()
    to_dos = live.installation.context().read().require(Transcript, "1").to_dos
    assert [(each.text, each.status) for each in to_dos] == [("Weigh", "completed")]
    if agent.name in SUBAGENTS:
        first = next(each.subject or each.text for each in rest if each.subagent)
        assert first == ("Okay." if agent.name == "codex" else "echo three")  # It sees no cue.
        assert {each.state for each in rest} == {"done"}


def test_a_reply_that_is_cut_off_within_a_secret_is_one_message_with_its_rest(agent_named, live):
    agent = agent_named("builtin")
    live.start()
    agent.run([f"It is {TOKEN[:20]}", Stop("max_tokens")], f"{TOKEN[20:]} now.")
    live.task_once("done")
    assert [each.text for each in stored_entries(live.installation)] == ["It is [redacted] now."]


def test_an_acp_programs_chunks_are_passed_on_and_news_of_a_call_splits_no_word(
    tmp_path, monkeypatch
):
    def chunk(text):
        content = {"type": "text", "text": text}
        return AgentMessageChunk(session_update="agent_message_chunk", content=content)

    sent = []
    monkeypatch.setattr(DriverIO, "send", lambda _, message: sent.append(message))
    io = DriverIO(Start(project=tmp_path, run_folder=tmp_path, prompt="count", sandbox=None))
    (client := Client(io, None, None, None)).begin_turn()
    for update in (
        ToolCallStart(session_update="tool_call", tool_call_id="a", title="ls"),
        chunk("The pl"),
        ToolCallProgress(session_update="tool_call_update", tool_call_id="a", status="in_progress"),
        chunk("ums"),
        ToolCallStart(session_update="tool_call", tool_call_id="b", title="ls"),
    ):
        asyncio.run(client.session_update("session", update))
    pieces = [Saying(text="The pl", is_first=True), Saying(text="ums")]
    assert sent[1:-1] == [*pieces, Said(text="The plums")]

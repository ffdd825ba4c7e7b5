"""A session in tmux goes to the chat and comes back, with the real programs and `serve`."""

import json
import shutil
from contextlib import ExitStack

import pytest

from tests.support.desks import ClaudeDesk, CodexDesk
from tests.support.telegram_api import TelegramApi

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="install tmux")

FIXED_IN_A_CODEX_THREAD = {"ringback", "multi_agent_v1", "collaboration"}
"""It keeps the tools that Ringback declared, and the kind of subagents that it began with."""
ROUND_UP = "sed -i 's|apples // per_crate|-(-apples // per_crate)|' harvest.py"


@pytest.mark.parametrize(("name", "kind"), [("claude", ClaudeDesk), ("codex", CodexDesk)])
def test_a_session_is_taken_over_by_chat_checked_and_handed_back(
    live, terminal, stand_in, agent_named, name, kind
):
    agent, chat = agent_named(name), live.add_chat(stand_in(TelegramApi()))
    live.environment.pop("RINGBACK_OPENAI_API_KEY", None)  # Codex's own provider serves both.
    live.set_project(check="python3 -m unittest", worktrees=True)
    terminal.output("approvals.install-hook")
    live.start(chat_batch_seconds=0.2)
    live.await_listener(chat)
    chat.pair().say("away")
    chat.wait_for("You are away")
    with ExitStack() as stack:
        desk = kind(live, stack)
        desk.start(agent.model)
        desk.ask_for("A part-filled crate is lost. Shall I round up?")
        question = chat.wait_for("at your desk, in orchard, has finished.*Shall I round up")
        plain = desk.last_request

        agent.script("Yes, round up", agent.command(ROUND_UP), "Part-filled crates count now.")
        chat.say("Yes, round up", reply_to=question)
        chat.wait_for("I ran the tests.*Part-filled crates count now")
        assert live.task().check == "passed"
        assert "A part-filled crate is lost" in agent.last_request
        assert "-(-apples" not in (live.orchard.path / "harvest.py").read_text()

        chat.say("back")
        chat.wait_for("You are back")
        desk.ask_for()
        desk.screen.wait_for(r"(?s)moved on to task 1.*is done.*task\.attach 1.*harvest\.py")
        desk.ask_for()
        assert json.dumps(desk.last_request).count("moved on to task 1") == 1

        desk.attach(1)
        desk.ask_for(desk.command("echo quince > notes.txt"))
        desk.answer_on_screen(desk.yes)
        desk.finish()
        assert "-(-apples" in (live.orchard.path / "harvest.py").read_text()
        assert (live.orchard.path / "notes.txt").exists()
        assert "Part-filled crates count now." in json.dumps(desk.last_request)
        assert "Back at the desk" in json.dumps(desk.last_request)
        assert desk.tools(desk.last_request) ^ desk.tools(plain) <= FIXED_IN_A_CODEX_THREAD
        assert "Working through Ringback" not in json.dumps(desk.last_request.get("system"))

        # The window is left open, and the owner goes on from their phone.
        attached = live.task().session
        agent.script("Read my notes", agent.command("cat notes.txt"), "I have read them.")
        chat.say("Read my notes", reply_to=question)
        chat.wait_for("I have read them")
        assert "Finished 4." in agent.last_request
        assert "Working through Ringback" in agent.last_request.split("Back at the desk")[-1]
        assert "quince" in agent.results[-1]
        assert live.task().session != attached
        desk.ask_for()
        desk.screen.wait_for("moved on to task 1")
    assert sum("at your desk, in" in text for text in chat.texts) == 1
    assert not any("cut off" in text for text in chat.texts)

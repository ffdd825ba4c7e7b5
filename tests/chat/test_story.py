"""The whole job in each chat, on both hosts, with the real Claude Code."""

import re

import pytest

from ringback_local.demo.sample_project import REQUEST
from tests.support.waiting import eventually
from tests.support.world import stored


@pytest.mark.sandbox
def test_pair_ask_approve_read_the_result_and_revoke(either_host, service, terminal):
    live = either_host
    for name in ("pin", "twilio_account_sid", "twilio_auth_token", "twilio_number"):
        del live.environment[f"RINGBACK_{name.upper()}"]
    live.orchard.script_the_fix(live.model)
    chat = live.add_chat(service)
    live.start()
    live.await_listener(chat)

    assert "Paired" in terminal.output("pair", chat.ask_for_code())
    chat.wait_for("Paired")
    asked = chat.say(REQUEST)
    eventually(lambda: asked in service.receipts)
    progress = chat.wait_for("Task 1 in orchard is (queued|running|waiting)")

    request = chat.wait_for("wants to run")
    assert request.blocks == ["git push origin main"]
    assert list(request.buttons) == ["Allow", "Deny", "Allow for this task"]
    assert len(live.orchard.pushed_commits()) == 1
    chat.tap(request, "Allow")

    result = chat.wait_for("Task 1 in orchard is done")
    assert "crates_needed in harvest.py rounds up" in result.text
    assert live.orchard.passes_as_pushed()
    eventually(lambda: "Allowed." in request.text and not request.buttons)
    eventually(lambda: re.search(r"done after \d+ s", progress.text))
    assert not live.model.voice_requests

    terminal.output("revoke", chat.owner.id)
    chat.say("now delete everything")
    chat.wait_for("not paired")
    assert stored(live.installation, "batch", "notice") == []
    assert (live.task().followups, len(stored(live.installation, "task"))) == ([], 1)

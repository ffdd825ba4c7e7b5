"""The whole job, on gunicorn with two worker processes and on Lambda, with the real Claude Code."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import bash
from ringback_local.demo.sample_project import REQUEST
from tests.support.world import stored


@pytest.mark.sandbox
@pytest.mark.parametrize("mode", ["relay", "gather"])  # tests/speech has it aloud.
def test_call_ask_hang_up_approve_and_get_rung_back(either_host, mode):
    live = either_host
    live.orchard.script_the_fix(live.model)
    live.start(voice_mode=mode, web_workers=2)

    call = live.phone.dial()
    call.hear("Key your PIN")
    call.press(f"{PIN}#")
    call.hear("PIN accepted")
    # Whichever process took the PIN is gone by the time that the work is asked for.
    if live.replace_web_processes() and mode == "relay":
        call.hear("cut off")
    assert bool(call.socket) == (mode == "relay")
    call.say(REQUEST)
    call.hear("Starting task 1 in orchard: fix the failing test and push it")
    call.hang_up()

    call = live.answer_callback()
    call.hear("Task 1 in orchard wants to run .*: git push origin main. Press 1 to approve")
    assert len(live.orchard.pushed_commits()) == 1
    call.press("1")
    call.hear("Approved", to_the_end=False)
    call.hang_up()

    call = live.answer_callback()
    call.hear(
        "Task 1 in orchard is done. The agent says: The test passes now, and the fix is pushed."
    )
    call.say("that's all")
    call.hear("Goodbye")

    assert live.orchard.passes_as_pushed()
    assert len(stored(live.installation, "approval")) == 1
    assert stored(live.installation, "notice") == []
    assert not re.search(rf"(?<![\w.]){PIN}", live.everything_kept())


@pytest.mark.sandbox
def test_the_demo_runs_by_itself_and_touches_none_of_the_owners_data(terminal, orchard):
    said = " ".join(terminal.output("demo").split())
    assert "The model is scripted" in said
    assert (said.count("wants to run"), said.count("(tap Allow)")) == (2, 1)
    assert 'new commit: "Say how crates are counted"' in said
    assert said.endswith("The test passes in a fresh clone of it.")
    assert list(terminal.home.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack the sandbox")
def test_without_a_sandbox_commands_ask_and_the_demo_still_works(terminal, orchard, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for program in Path(shutil.which("git")).parent.iterdir():
        if program.name != "bwrap":
            (programs / program.name).symlink_to(program)
    terminal.environment["PATH"] = str(programs)
    said = " ".join(terminal.output("demo").split())
    assert "sandbox: python3, dash m, unittest" in said
    assert said.endswith("The test passes in a fresh clone of it.")
    assert "sudo apt install bubblewrap" in terminal.run("doctor", "--json").stdout


@pytest.mark.sandbox
def test_the_live_demo_uses_the_owners_key(terminal, orchard, model):
    """Here "the owner's" model is one more stand-in, which only the key and address lead to."""
    work = "echo '# Checked' >> harvest.py && git commit -am Live"
    orchard.script_the_fix(model)
    model.agent("fix the failing test", bash(work), bash("git push origin main"), "Pushed.")
    assert 'new commit: "Live"' in terminal.output("demo", "--live")
    terminal.forget("anthropic_api_key")
    assert "anthropic_api_key" in terminal.failure("demo", "--live")

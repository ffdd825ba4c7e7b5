"""Showing, checking, keeping and undoing, from each channel, with the real worker."""

import re

import pytest

from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.demo.sample_project import CHECK
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.wording import result_in_words
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

FIX = bash("sed -i 's|apples // per_crate|-(-apples // per_crate)|' harvest.py")
BLOCK = "<commit-message>\nRound crates up\n\nOne was left over.\n</commit-message>"


def is_fixed(live):
    return "-(-apples" in (live.orchard.path / "harvest.py").read_text()


def test_in_chat(either_host, stand_in):
    live = either_host
    chat = live.add_chat(stand_in(TelegramApi()))
    live.set_project(check=CHECK)
    live.model.agent("fix it", bash("echo >> harvest.py"), "It is fixed.")
    live.model.agent("and it failed", FIX, f"Now it is fixed.\n\n{BLOCK}")
    live.start()
    live.await_listener(chat)
    chat.pair().say("fix it")
    result = chat.wait_for("Task 1 in orchard is done")
    assert re.search(
        r"the only one passes\..* It edited harvest.py\.\s+The agent says:\s+Now",
        result.text,
    )
    chat.say("proof")
    chat.wait_for(r"Task 1 in orchard\. It added no test, and left your test files as you wrote")
    chat.tap(result, "Diff")
    assert "+    return -(-apples" in chat.wait_for("Task 1 changed harvest.py").blocks[0]
    chat.tap(result, "Undo")
    chat.wait_for("Task 1 is undone")
    assert not is_fixed(live)
    chat.say("check")
    assert "AssertionError" in chat.wait_for("I ran the tests: 1 of 1 fails").blocks[0]
    chat.say("Redo 1")
    chat.wait_for("changes are back")
    chat.tap(result, "Keep")
    chat.wait_for('Task 1 is committed to main, as "Round crates up"')
    assert is_fixed(live)
    assert live.orchard.git("log", "-1", "--format=%B") == "Round crates up\n\nOne was left over."
    assert not any("left over" in text or "commit-message" in text for text in chat.texts)
    chat.tap(result, "Pull request")
    chat.wait_for("I could not open a pull request for task 1, because gh")


def test_by_voice_and_keypad(live, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    (live.orchard.path / "leak").write_text(AUTH_TOKEN)
    live.set_project(check=CHECK)
    live.start()
    chat.pair()
    live.model.voice("have it fixed", Use("dispatch_task", {"description": "mend it"}))
    live.model.voice("take that back", Use("undo_task", {"task_id": 1}))
    live.model.agent("mend it", FIX, bash("seq 2000 > long.txt; cp leak copy"), "It is fixed.")
    call = live.call_with_pin()
    call.say("have it fixed")
    call.hear("The agent says: It is fixed. I ran the tests: the only one passes. It added no", 90)
    call.say("take that back")
    call.hear("Please confirm: undo task 1 in orchard. Press 1")
    call.press("1")
    call.hear("Task 1 is undone. Three files went back")
    assert not is_fixed(live)
    call.press("*")
    call.hear("4 for changes")
    for key, outcome in (("5", "changes are back"), ("1", "There is more in your chat")):
        call.press("4")
        call.hear("For task 1, press 1 for what changed.*0 to go back")
        call.press(key)
        call.hear(outcome)
    assert is_fixed(live)
    name, content = eventually(lambda: chat.messages[-1].file)
    assert (name, b"+2000" in content, AUTH_TOKEN.encode() in content) == (
        "task-1.diff",
        True,
        False,
    )


def test_at_the_terminal_with_serve_stopped(live):
    owner = Terminal(live.environment)
    live.set_project(check=CHECK)
    live.start()
    live.run(FIX, bash("printf '\\033[2J' > wipe"), "It is fixed.")
    live.task_once("done")
    live.server.stop()
    assert "+<U+001B>[2J" in owner.output("task.diff", "1")
    assert "Task 1 is undone" in owner.output("task.undo", "1")
    assert "did not pass" in owner.failure("task.check", "1")
    assert "already undone" in owner.failure("task.undo", "#1")
    owner.output("task.redo", "1")
    assert "passes" in owner.output("task.check", "1")
    assert "committed" in owner.output("task.keep", "1")
    assert "gh" in owner.failure("task.pr", "1")
    owner.environment = owner.environment | {"STARTED_BY_RINGBACK": "1"}
    assert ("an agent cannot" in owner.failure("task.undo", "1"), is_fixed(live)) == (True, True)


def test_a_plain_folder_works_and_a_repository_made_in_it_stays_behind(live, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    live.installation.home.set_project("orchard", Project(path=folder, check="test -f new*"))
    live.start()
    live.run(bash("touch new.txt; git init"), "Made it.")
    assert result_in_words(live.task_once("done")).endswith(
        "It added new.txt. A repository that it made stays in its copy: .git."
    )
    assert [each.name for each in folder.iterdir()] == ["new.txt"]


def test_one_tap_brings_a_conflicting_task_up_to_date(live, stand_in):
    chat, file = live.add_chat(stand_in(TelegramApi())), live.orchard.path / "harvest.py"
    live.model.agent(
        "add a line", bash("echo task >> harvest.py; git push origin +main:x"), "Done."
    )
    live.model.agent("up to date", bash("sed -i '/^[<=>]\\{7\\}/d' harvest.py"), "Settled.")
    live.start()
    chat.pair().say("add a line")
    eventually(lambda: live.approvals())
    chat.say("diff 1")
    chat.wait_for("Task 1 changed harvest.py")
    file.write_text(file.read_text() + "mine\n")
    live.decide(live.pending(), allow=False)
    chat.tap(
        chat.wait_for("conflicts with changes made meanwhile to harvest.py"), "Bring up to date"
    )
    chat.wait_for("It settled its conflict")
    assert file.read_text().endswith("mine\ntask\n")

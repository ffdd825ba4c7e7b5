"""The audit trail, as `audit` shows it."""

import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_runtime.audit import Entry
from tests.support.live import COMMIT_AND_PUSH
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal

PUSH = Use("Bash", {"command": COMMIT_AND_PUSH})


@pytest.mark.sandbox
def test_it_tells_a_tasks_story_with_its_grant(either_host, stand_in):
    live = either_host
    chat = live.add_chat(stand_in(TelegramApi()))
    question = {"question": "Done?", "header": "End", "multiSelect": False}
    question["options"] = [{"label": word, "description": word} for word in ("Yes", "No")]
    asking = Use("AskUserQuestion", {"questions": [question]})
    live.model.agent("push twice", Use("Bash", {"command": "sudo ls"}), PUSH, PUSH, asking, "Done.")
    live.start()
    chat.pair()
    chat.say("push twice")
    chat.tap(chat.wait_for("wants to run"), "Allow for this task")
    chat.wait_for("has a question")
    terminal = Terminal(live.environment)
    [grant] = terminal.json("approvals.grants")
    assert grant["command"] in terminal.output("approvals.grants")
    terminal.output("approvals.revoke", grant["code"].upper())
    assert terminal.json("approvals.grants") == []
    chat.say("stop")
    live.task_once("cancelled")

    trail, owner = terminal.json("audit", "--task", "1"), f"{chat.owner.id} on telegram"
    events = [(each["event"], each["who"]) for each in trail if each["event"] != "shown"]
    assert events == [
        *(("started", owner), ("forbidden", "task 1"), ("asked", "task 1"), ("allowed", owner)),
        *(("outcome", "Ringback"), ("unasked", "task 1"), ("asked", "task 1")),
        *(("revoked", "the terminal"), ("ended", owner), ("withdrawn", "Ringback")),
    ]
    shown = terminal.output("audit", "--code", grant["code"])
    assert all(
        each in shown for each in ("    git push origin main", f"(telegram/{chat.owner.id})")
    )
    assert "sudo" not in shown


def test_a_call_is_named_with_its_trust_and_a_secret_is_left_out(make_world, terminal):
    world = make_world()
    secret = world.context.settings.secrets[0]
    world.ask(world.running_task(description=f"use {secret}\n2027 allowed (\x1b[2Jme)"))
    call = world.answer_callback()
    call.hear("confirm")
    call.press("2")
    call.hear("Rejected")
    who = f"{OWNER_NUMBER} on a call with dialled trust"
    latest = [(e["event"], e["who"], e["detail"]) for e in terminal.json("audit", "--limit", "2")]
    assert latest == [("shown", who, "Read out in full."), ("denied", who, "")]
    text = terminal.output("audit", "--limit", "all")
    assert (secret in text, "\n    2027 allowed (<U+001B>" in text) == (False, True)
    assert "a number, or all" in terminal.failure("audit", "--limit", "few")


@pytest.mark.parametrize("change", [lambda tx, e: tx.put(e), lambda tx, e: tx.delete(Entry, e.key)])
def test_an_entry_cannot_be_changed_or_deleted(world, change):
    world.running_task()
    before = world.stored("audit")
    with pytest.raises(ValueError, match="only be added to"):
        world.context.transact(lambda tx: change(tx, next(tx.scan(Entry, "all"))))
    assert world.stored("audit") == before


def test_restoring_a_backup_keeps_the_later_entries(world, terminal, tmp_path):
    world.finished_task()
    terminal.output("export", backup := tmp_path / "backup.zip")
    terminal.output("approvals.disable")
    before = terminal.json("audit")
    terminal.output("import", backup, "--replace")
    assert terminal.json("audit") == before
    assert "remote verdicts off" in [each["detail"] for each in before]

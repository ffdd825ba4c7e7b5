"""The real Claude Code and Codex in tmux, with the hook installed and the real `serve`."""

import shutil
from contextlib import ExitStack

import pytest

from ringback_local.demo.fakes.scripted_model import Use, bash
from tests.support.desks import ClaudeDesk, CodexDesk
from tests.support.hooks import ended, go_away, waiting
from tests.support.telegram_api import TelegramApi

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="install tmux")

PUSH = "git push origin main"


@pytest.fixture
def desk_with(live, terminal):
    terminal.output("approvals.install-hook")
    live.orchard.git("commit", "--allow-empty", "-m", "Ready to push")
    with ExitStack() as stack:
        yield lambda kind: kind(live, stack)


@pytest.fixture(params=[ClaudeDesk, CodexDesk], ids=["claude", "codex"])
def desk(request, desk_with):
    return desk_with(request.param)


@pytest.fixture
def claude(desk_with):
    return desk_with(ClaudeDesk)


def is_pushed(live):
    return "Ready to push" in live.orchard.pushed_commits()


def test_denied_by_keypad_then_approved_from_chat(live, desk, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(call_delay_seconds=1)
    live.await_listener(chat)
    chat.pair()
    go_away(live)
    desk.start()

    desk.ask_for(desk.command(PUSH))
    call = live.answer_callback()
    assert PUSH in call.hear("leave it waiting")
    call.press("2")
    call.hear("Rejected")
    call.hang_up()
    assert "The owner said no" in desk.finish()
    assert not is_pushed(live)

    desk.ask_for(desk.command(PUSH))
    [approval] = waiting(live)
    request = chat.wait_for(f"yes {approval.key}")
    assert request.blocks == [PUSH]
    chat.tap(request, "Allow")
    desk.finish()
    assert is_pushed(live)


def test_with_ringback_stopped_the_screen_asks_as_ever(live, desk):
    desk.start()
    desk.ask_for(desk.command(PUSH))
    desk.await_dialog()
    assert not is_pushed(live)
    desk.answer_on_screen(desk.yes)
    desk.finish()
    assert is_pushed(live)
    assert not desk.screen.shows("(?i)hook (error|failed)")


def test_an_answer_on_claude_codes_screen_withdraws_the_copies(live, claude, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(desk_delay_seconds=1)
    live.await_listener(chat)
    chat.pair()
    claude.start()

    claude.ask_for(bash("touch begun; until test -e over; do sleep 0.1; done"))
    request = chat.wait_for("touch begun")
    claude.answer_on_screen(claude.yes)
    assert chat.wait_for("dealt with at the desk") is request  # While the command still runs.
    assert not request.buttons
    (claude.project / "over").touch()
    claude.finish()

    claude.ask_for(bash(PUSH))
    [approval] = waiting(live)
    claude.answer_on_screen("Escape")
    assert ended(live, approval).state == "withdrawn"
    assert not is_pushed(live)


def test_codex_is_answered_on_screen_when_the_owner_is_there_or_comes_back(live, desk_with):
    live.start()
    (codex := desk_with(CodexDesk)).start()
    codex.ask_for(codex.command("touch present"))
    codex.answer_on_screen(codex.yes)
    codex.finish()
    assert ((codex.project / "present").exists(), live.approvals()) == (True, [])

    go_away(live)
    codex.ask_for(codex.command("touch interrupted"))
    [approval] = waiting(live)
    codex.screen.press_until("Escape", lambda: codex.screen.shows("Conversation interrupted"))
    assert ended(live, approval).state == "withdrawn"

    codex.ask_for(codex.command(PUSH))
    [approval] = waiting(live)
    go_away(live, False)
    codex.answer_on_screen(codex.yes)
    codex.finish()
    assert (is_pushed(live), ended(live, approval).state) == (True, "withdrawn")


def test_what_the_owners_own_rules_forbid_is_never_offered(live, desk):
    desk.forbid(PUSH)
    live.start()
    go_away(live)
    desk.start()
    desk.ask_for(desk.command(PUSH))
    assert any(word in desk.finish() for word in ("has been denied", "policy forbids"))
    assert (is_pushed(live), live.approvals()) == (False, [])


def test_an_allow_satisfies_an_ask_rule_but_not_a_deny_rule_added_meanwhile(live, claude):
    claude.set_rules(ask=["Bash(touch *)"])
    live.start()
    claude.start()
    claude.ask_for(bash("touch asked"))
    live.decide(*waiting(live))
    claude.finish()
    assert (claude.project / "asked").exists()

    claude.ask_for(bash(PUSH))
    [approval] = waiting(live)
    claude.forbid_and_await_reload(PUSH)
    live.decide(approval)
    assert "has been denied" in claude.finish()
    assert not is_pushed(live)


def test_claude_codes_questions_and_plan_are_answered_from_afar(live, claude):
    live.start()
    claude.start()
    options = [{"label": name, "description": "A fruit."} for name in ("Plum", "Pear")]
    questions = [
        {"question": text, "header": "Fruit", "options": options, "multiSelect": False}
        for text in ("Plant?", "Fell?")
    ]
    claude.ask_for(Use("AskUserQuestion", {"questions": questions}))
    for each in waiting(live, 2):
        live.decide(each, choice=int(each.request.subject == "Plant?"))
    assert '"Plant?"="Pear", "Fell?"="Plum"' in claude.finish()

    claude.ask_for(Use("EnterPlanMode"), claude.writing_plan("Plant pears."), Use("ExitPlanMode"))
    [approval] = waiting(live)
    assert (approval.request.kind, approval.request.subject) == ("plan", "Plant pears.")
    live.decide(approval)
    assert "approved your plan" in claude.finish()
    claude.screen.wait_for("manual mode")

"""Allow for this task, as the real gatekeeper sees it."""

from functools import partial

import pytest

from ringback_local.agents.protocol import Ask
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.slots import Slots
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.approvals.approval import set_disabled
from ringback_runtime.approvals.verdicts import Verdict, give_verdict
from ringback_runtime.policy.request import Request
from tests.support.world import PUSH

LINT = "make lint"


@pytest.fixture
def world(make_world, orchard):
    return make_world(ask_commands=f"{LINT}, make lint-fix")


class Agent:
    def __init__(self, world, claim):
        self.world, self.claim = world, claim
        places = world.installation.places(world.context.settings.projects["orchard"].path)
        slots = Slots(on_free=lambda: None)
        self.gatekeeper = Gatekeeper(world.installation, claim, slots, "orchard", places)

    def runs_unasked(self, command=LINT):
        self.gatekeeper.receive(Ask(id=1, request=Request(kind="command", subject=command)))
        return self.goes_ahead()

    def goes_ahead(self):
        return [decision.allow for _, decision in self.gatekeeper.decisions()] == [True]


def granted(world, chat, command=LINT):
    agent = Agent(world, world.task_from(chat))
    assert not agent.runs_unasked(command)
    request = chat.wait_for("exact command again without asking, until it ends or for an hour")
    chat.tap(request, "Allow for this task")
    assert (agent.goes_ahead(), agent.runs_unasked(command)) == (True, True)
    return agent


@pytest.mark.parametrize("command", ["make lint-fix", "make lint && make publish", "make lint "])
def test_a_grant_covers_only_that_exact_command(world, chat, command):
    assert not granted(world, chat).runs_unasked(command)


def test_a_plain_yes_grants_nothing(world, chat):
    agent = Agent(world, world.task_from(chat))
    agent.runs_unasked()
    chat.tap(chat.wait_for("wants to run"), "Allow")
    assert (agent.goes_ahead(), agent.runs_unasked()) == (True, False)


def test_it_is_no_use_to_another_task_or_a_later_run(world, chat):
    agent = granted(world, chat)
    assert not Agent(world, world.task_from(chat)).runs_unasked()
    world.finish(agent.claim)
    chat.say("grants")
    chat.wait_for("No command is allowed")
    chat.say("task 1: again")
    world.sleep(5)
    assert not Agent(world, world.claim("1")).runs_unasked()


def test_it_ends_after_an_hour(world, chat):
    agent = granted(world, chat)
    world.sleep(3590)
    assert agent.runs_unasked()
    world.now += 20  # Its timer has yet to fire.
    assert not agent.runs_unasked()


def test_it_is_listed_and_revoked_in_chat(world, chat):
    agent = granted(world, chat)
    chat.say("grants")
    chat.tap(chat.wait_for(f"Task 1 may run this for up to 60 min.*{LINT}"), "Revoke")
    chat.wait_for("Revoked 1")
    assert not agent.runs_unasked()


def test_more_grants_than_one_commit_holds_can_be_revoked(world):
    for _ in range(45):
        code = world.waiting_task()
        verdict = Verdict(code, PUSH.fingerprint, True, Trust.PIN, is_for_task=True, by="test")
        world.context.transact(partial(give_verdict, verdict=verdict))
    revoke = partial(perform, caller=AT_THE_TERMINAL, name="revoke_grants", arguments={})
    said = [world.context.transact(revoke).words for _ in range(2)]
    assert said == ["Revoked 30, which leaves 15.", "Revoked 15, which leaves none."]


def test_it_does_not_count_while_remote_verdicts_are_off(world, chat):
    agent = granted(world, chat)
    world.context.transact(lambda tx: set_disabled(tx, True, "test"))
    assert not agent.runs_unasked()


def test_a_command_that_has_become_riskier_is_asked_about_again(world, chat, orchard):
    agent = granted(world, chat, "git push origin main")
    (orchard.path / ".git/hooks").mkdir(exist_ok=True)
    (orchard.path / ".git/hooks/pre-push").write_text("#!/bin/sh\n")
    assert not agent.runs_unasked("git push origin main")


def test_only_a_tasks_command_can_be_granted(world, chat):
    domain = Request(kind="network", subject="example.test")
    for code in (world.waiting_task(domain), world.desk_prompt()):
        assert list(chat.wait_for(f"no {code}").buttons) == ["Allow", "Deny"]
        chat.say(f"yes {code} task")
        assert world.approval(code).state == "pending"


def test_on_a_call_its_terms_are_heard_before_the_key_that_gives_it(make_world, mode):
    world = make_world(voice_mode=mode)
    code = world.waiting_task()
    call = world.answer_callback()
    call.hear("press 3 to allow it for this task")
    call.press("3")
    assert "git push origin main. This lets task 1" in call.hear("only once")
    assert world.approval(code).state == "pending"
    call.press("1")
    call.hear("Approved")
    assert world.approval(code).granted_until

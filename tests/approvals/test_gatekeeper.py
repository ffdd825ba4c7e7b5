"""What the worker's gatekeeper lets an agent do, before and after a verdict. Nothing is run."""

import pytest

from ringback_local.agents.protocol import Ask
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.server.supervisor import recover
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.slots import Slots
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict, withdraw
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.schema import Project
from tests.support.world import PUSH


class Gate:
    def __init__(self, world, claim):
        self.world, self.claim, self.slots = world, claim, Slots(on_free=lambda: None)
        self.slots.take(claim.task, 1)
        places = world.installation.places(world.context.settings.projects["orchard"].path)
        self.keeper = Gatekeeper(world.installation, claim, self.slots, "orchard", places)

    def ask(self, request=PUSH, commits=()):
        self.keeper.receive(Ask(id=1, request=request, commits=commits))
        return self.decided()

    def decided(self):
        return [decision.allow for _, decision in self.keeper.decisions()]

    @property
    def approval(self):
        return self.world.approval(self.world.task(self.claim.task).approval)

    def answer(self, allow=True):
        code, request = self.approval.key, self.approval.request
        verdict = Verdict(code, request.fingerprint, allow, Trust.PIN, by="test")
        assert self.world.context.transact(lambda tx: give_verdict(tx, verdict)) is Effect.SETTLED

    def after_parking(self, allow=True):
        """Returns the gate of the run that follows a restart and the owner's answer."""
        recover(self.world.context)
        self.answer(allow)
        recover(self.world.context)
        return Gate(self.world, self.world.claim(self.claim.task))


@pytest.fixture
def gate(world, orchard):
    return Gate(world, world.running_task())


def test_a_denied_request_is_refused_and_put_to_nobody(world, gate):
    assert gate.ask(Request(kind="read", subject=".env")) == [False]
    assert world.stored("approval") == []


def test_a_request_that_holds_a_credential_is_refused_and_not_kept(world, gate):
    assert gate.ask(Request(kind="command", subject=f"echo {API_KEY}")) == [False]
    assert API_KEY not in str(world.stored())


@pytest.mark.parametrize("ending", ["allowed", "denied", "withdrawn"])
def test_anything_but_a_yes_is_a_no(world, gate, ending):
    assert gate.ask() == []
    if ending == "withdrawn":
        world.context.transact(lambda tx: withdraw(tx, gate.approval.key, "of a test"))
    else:
        gate.answer(ending == "allowed")
    assert gate.decided() == [ending == "allowed"]


def test_a_yes_to_a_request_that_was_swapped_in_the_store_is_a_no(world, gate):
    gate.ask()
    swapped = gate.approval.model_copy(update={"request": Request(kind="command", subject="ls")})
    world.context.transact(lambda tx: tx.put(swapped))
    gate.answer()
    assert gate.decided() == [False]


def test_a_yes_to_a_request_that_became_riskier_is_a_no(gate, orchard):
    gate.ask()
    (orchard.path / ".git/hooks").mkdir(exist_ok=True)
    (orchard.path / ".git/hooks/pre-push").touch()
    gate.answer()
    assert gate.decided() == [False]


def test_a_yes_opens_one_domain(gate):
    first, second = (Request(kind="network", subject=f"{name}.example.test") for name in "ab")
    gate.ask(first)
    gate.answer()
    assert (gate.decided(), gate.ask(first), gate.ask(second)) == ([True], [True], [])


def test_a_waiting_task_gives_up_its_slot(gate):
    assert not gate.slots.take("another", 1)
    gate.ask()
    assert gate.slots.take("another", 1)


def test_a_trusted_project_spares_the_owners_task_and_not_a_groups(world, gate, chat, orchard):
    world.home.set_project("orchard", Project(path=orchard.path, trusted=True))
    chat.add_group()
    chat.say("push the plums", group=chat.group)
    world.sleep(5)
    assert (gate.ask(), Gate(world, world.claim("2")).ask()) == ([True], [])


def test_a_yes_given_to_a_parked_task_is_good_once(relay, orchard):
    gate = Gate(relay, relay.running_task())
    gate.ask(commits=["a1"])
    later = gate.after_parking()
    assert later.ask(commits=["a1"]) == [True]
    assert later.ask(commits=["a1"]) == []


def test_a_parked_tasks_yes_is_void_once_it_has_asked_in_other_words(relay, orchard):
    gate = Gate(relay, relay.running_task())
    gate.ask()
    later = gate.after_parking()
    later.ask(PUSH.model_copy(update={"subject": "git push origin HEAD:main"}))
    later.answer()
    assert later.decided() == [True]
    assert later.ask() == []


@pytest.mark.parametrize("change", ["commits", "command", "risk", "answer"])
def test_a_parked_tasks_verdict_covers_nothing_that_the_owner_did_not_allow(relay, orchard, change):
    relay.home.set("ask_commands", "make lint, make clean")
    lint = Request(kind="command", subject="make lint")
    gate = Gate(relay, relay.running_task())
    gate.ask(lint, ["a1"])
    later = gate.after_parking(allow=change != "answer")
    if change == "risk":
        relay.home.set("ask_commands", "make clean")
    request = Request(kind="command", subject="make clean") if change == "command" else lint
    assert later.ask(request, ["b2" if change == "commits" else "a1"]) == []


def test_a_domain_stays_open_when_a_task_carries_on_by_itself_and_not_when_it_is_resumed(
    relay, orchard
):
    domain, gate = (
        Request(kind="network", subject="example.test"),
        Gate(relay, relay.running_task()),
    )
    gate.ask(domain)
    gate.answer()
    assert gate.decided() == [True]
    relay.set_back(gate.claim)
    claim = relay.claim("1")
    assert Gate(relay, claim).ask(domain) == [True]
    relay.finish(claim)
    more = {"task_id": 1, "message": "more"}
    relay.context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, "send_followup", more))
    assert Gate(relay, relay.claim("1")).ask(domain) == []

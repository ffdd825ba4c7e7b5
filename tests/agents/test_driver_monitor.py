"""What passes between the worker and a driver's process, with no agent behind it."""

import json
import subprocess
from pathlib import Path
from typing import get_args

import pytest

from ringback_local.agents.prestart import SpareDrivers
from ringback_local.agents.protocol import Ask, Decision, FromAgent, Launch, Start
from ringback_local.agents.run_site import RunSite
from ringback_local.copies.view import View
from ringback_local.machine.route import Route
from ringback_local.worker import commentary, driver_monitor
from ringback_local.worker.slots import Slots
from ringback_local.worker.updates import Updates
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Verdict, give_verdict
from ringback_runtime.policy.request import Request
from tests.support.world import PUSH

SUPPORT = Path(__file__).parents[1] / "support"
READ = Request(kind="read", subject="harvest.py")
DOMAIN = Request(kind="network", subject="example.test")


class SlowOwner:
    """The monitor's clock. It leaps a day at each look while a request waits, up to a yes."""

    def __init__(self, world):
        self.world, self.now, self.asked, self.nudge = world, 0, [], None

    def monotonic(self):
        if approval := next(self.world.context.read().scan(Approval, "pending"), None):
            self.now += 24 * 3600
            self.asked.append(approval.key)
            self.nudge()
            if self.asked.count(approval.key) == 6:
                yes = Verdict(
                    approval.key, approval.request.fingerprint, True, Trust.PIN, by="test"
                )
                self.world.context.transact(lambda tx: give_verdict(tx, yes))
        return self.now


@pytest.fixture
def owner(relay, monkeypatch):
    monkeypatch.setattr(driver_monitor, "time", clock := SlowOwner(relay))
    return clock


@pytest.fixture
def run(relay, owner, orchard, tmp_path):
    def run(claim, request, holder=None):
        task, slots = relay.task(claim.task), Slots(on_free=lambda: None)
        watcher = driver_monitor.DriverMonitor(
            relay.installation, task, slots, SpareDrivers(relay.installation)
        )
        owner.nudge = watcher.nudge
        prompt = Ask(id=1, request=request).model_dump_json()
        start = Start(project=orchard.path, run_folder=tmp_path, prompt=prompt, sandbox=None)
        variables = {"PYTHONPATH": str(SUPPORT), "BUILT_FOR_IT": "1"}
        view = View(project=orchard.path, top=orchard.path, original=orchard.path, caches=tmp_path)
        view.holder = holder
        site = RunSite(
            relay.installation.places(orchard.path), tmp_path, None, variables, view, Route()
        )
        updates = Updates(relay.installation, task, tmp_path, 0)
        ended = watcher.watch(watcher.start(Launch("echo_driver", variables, start)), site, updates)
        assert ended.how == "done", ended.account
        return json.loads(ended.account)

    return run


def test_the_clock_stops_while_the_owner_decides(relay, run, owner, monkeypatch):
    monkeypatch.setattr(driver_monitor, "_LOOK_SECONDS", 24 * 3600)  # Or a leap counts as sleep.
    for name in ("_REFRESH_SECONDS", "_BETWEEN_COMMITS_SECONDS"):
        monkeypatch.setattr(commentary, name, 24 * 3600)
    assert run(relay.running_task(), PUSH)["told"]["allow"]
    assert owner.now > relay.context.settings.task_timeout_seconds


def test_a_run_whose_copy_has_lost_its_mounts_is_set_to_carry_on(relay, run):
    with subprocess.Popen(["true"]) as ended:
        pass
    with pytest.raises(driver_monitor.SetBack) as raised:
        run(relay.running_task(), READ, holder=ended.pid)
    assert raised.value.outcome.setback == "cut"
    assert "held its copy" in raised.value.outcome.account


def test_a_domain_is_asked_for_again_by_the_next_task(relay, run, owner):
    for _ in range(2):
        assert run(relay.running_task(), DOMAIN)["told"]["allow"]
    assert len(set(owner.asked)) == 2


def test_a_followup_is_framed(relay, run, pair):
    claim = relay.task_from(chat := pair(relay))
    chat.say("and the pears")
    relay.sleep(5)
    text = run(claim, READ)["told"]["text"]
    assert text.startswith("<message-")
    assert (f'sender="{chat.owner.id}"' in text, "\nand the pears\n" in text) == (True, True)


def test_a_driver_gets_the_environment_built_for_it_and_not_the_workers(relay, run, monkeypatch):
    monkeypatch.setenv("WORKERS_OWN", "1")
    variables = run(relay.running_task(), READ)["variables"]
    assert ("BUILT_FOR_IT" in variables, "WORKERS_OWN" in variables) == (True, False)


def test_a_driver_can_send_no_verdict():
    fields = {name for message in get_args(FromAgent) for name in message.model_fields}
    assert fields & Decision.model_fields.keys() == {"type", "id"}

"""Verdicts, expiry, restarts and racing channels, in any order, on a real SQLite file."""

import os
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from ringback_handlers.timers import fire_due
from ringback_local.demo.environment import demo_environment
from ringback_local.demo.fakes.telegram_api import TOKEN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.machine.installation import Installation
from ringback_local.server.supervisor import recover
from ringback_runtime import lockdown
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import Access, Member
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval, Desk, are_disabled, set_disabled
from ringback_runtime.approvals.verdicts import Verdict, give_verdict, withdraw
from ringback_runtime.audit import Entry
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.inbound import receive
from ringback_runtime.chat.sms import receive_text
from ringback_runtime.delivery import post_outcomes
from ringback_runtime.delivery.notices import Notice, notice_key
from ringback_runtime.delivery.posts import Post
from ringback_runtime.policy.request import Level, Rating
from ringback_runtime.store.timers import Timer
from ringback_runtime.tasks import queue, runs
from ringback_runtime.tasks.grants import live_grants
from tests.support.world import PUSH

pytestmark = pytest.mark.slow

OWNER = "5120034417"
ENDINGS = ("allowed", "denied", "expired", "withdrawn")
CHANNELS = ("chat", "text", "claimed", "dialled", "pin", "stranger", "another request")
MAY_ALLOW = {Level.ASK: {"chat", "text", "dialled", "pin"}, Level.CONFIRM: {"pin"}}

levels = st.sampled_from([Level.ASK, Level.CONFIRM])
attempts = st.tuples(st.sampled_from(CHANNELS), st.sampled_from(["yes task", "yes", "no"]))
races = st.lists(attempts, min_size=2, max_size=5)
rivals = st.sampled_from([None, None, "expiry", "withdrawal", "restart", "lockdown"])


class Approvals(RuleBasedStateMachine):
    def __init__(self, seen):
        super().__init__()
        self.folder, self.now, self.seen = Path(tempfile.mkdtemp()), 1_800_000_000.0, seen
        nowhere = "http://127.0.0.1:9"  # Nothing is sent: `deliver` plays the courier.
        self.environment = demo_environment(
            self.folder, os.environ["PATH"], twilio_url=nowhere, model_url=nowhere
        ) | {"RINGBACK_TELEGRAM_TOKEN": TOKEN, "RINGBACK_SMS_ENABLED": "true"}
        self.context = Installation(self.environment, clock=self).context()
        self.transact(lambda tx: tx.put(Access(key="telegram", paired={OWNER: Member(chat=OWNER)})))
        self.codes, self.events = [], count()
        self.outcomes, self.rightful = {}, {}

    def time(self):
        return self.now

    def transact(self, decide):
        return self.context.transact(decide)

    def approvals(self):
        view = self.context.read()
        return [view.require(Approval, code) for code in self.codes]

    @rule(level=levels, is_desk=st.booleans())
    def ask(self, level, is_desk):
        rating = Rating(level=level, rule="test", reason="test")

        def open_one(tx):
            if is_desk:
                approval = desk.open_prompt(tx, Desk(program="Codex"), "orchard", PUSH, rating)
                return approval and approval.key
            task = queue.start_task(
                tx, AT_THE_TERMINAL, "orchard", "push", model=None, rings_back=False, agent="claude"
            )
            claim = runs.Claim(task.key, runs.claim(tx, task.key).run)
            runs.wait_for_owner(tx, claim, PUSH, rating)
            return task.approval

        self.codes += filter(None, [self.transact(open_one)])
        self.deliver()

    @initialize(level=levels, is_desk=st.booleans())
    def begin_with_one(self, level, is_desk):
        self.ask(level, is_desk)

    @rule(level=levels, is_desk=st.booleans(), given=races, rival=rivals)
    def ask_and_race(self, level, is_desk, given, rival):
        self.ask(level, is_desk)
        self.race(0, given, rival)

    @rule(age=st.integers(0, 2), given=races, rival=rivals)
    def race(self, age, given, rival):
        approval, view = self.approvals()[-1 - age % len(self.codes)], self.context.read()
        self.now += 12 * 3600 * (rival == "expiry")
        is_open = approval.expires_at > self.now and not (
            are_disabled(view) or is_locked_down(view)
        )
        if approval.state == "pending" and is_open:
            able = MAY_ALLOW[approval.rating.level]
            self.rightful[approval.key] = {words for channel, words in given if channel in able}
        racers = [partial(self.answer, approval.key, *each) for each in given]
        racers.append(
            {
                "expiry": partial(fire_due, self.context),
                "withdrawal": lambda: self.transact(lambda tx: withdraw(tx, approval.key, "test")),
                "restart": self.restart,
                "lockdown": lambda: self.transact(lambda tx: lockdown.lock_down(tx, "test")),
            }.get(rival, lambda: None)
        )
        with ThreadPoolExecutor(len(racers)) as pool:
            list(pool.map(lambda run: run(), racers))
        # Which racer won is not up to the seed, so what follows must not depend on it.
        if rival == "lockdown":
            self.now += 1
            lockdown.lift_lockdown(self.context, "test")

    def answer(self, code, channel, words):
        word, _, scope = words.partition(" ")
        typed, event = f"{word} {code} {scope}", str(next(self.events))
        if channel in ("chat", "stranger"):
            sender = OWNER if channel == "chat" else "7"
            incoming = Incoming(
                id=event,
                place=Place(bot="telegram", chat=sender),
                sender=sender,
                at=self.now,
                text=typed,
            )
            receive(self.context, self.context.settings.bots["telegram"], incoming)
        elif channel == "text":
            self.transact(lambda tx: receive_text(tx, event, OWNER_NUMBER, typed))
        else:
            fingerprint = "0" if channel == "another request" else PUSH.fingerprint
            trust = Trust.__members__.get(channel.upper(), Trust.PIN)
            verdict = Verdict(
                code, fingerprint, word == "yes", trust, is_for_task=bool(scope), by=channel
            )
            self.transact(lambda tx: give_verdict(tx, verdict))

    @rule(seconds=st.sampled_from([1, 45, 130, 3700, 12 * 3600]))
    def pass_time(self, seconds):
        self.now += seconds
        fire_due(self.context)
        self.deliver()

    def deliver(self):
        view = self.context.read()
        for bot in view.settings.bots.values():
            for post in list(view.scan(Post, bot.name)):
                self.transact(
                    partial(post_outcomes.record_sent, post, bot.account, True, message="1")
                )

    @rule()
    def restart(self):
        context = Installation(self.environment, clock=self).context()
        recover(context)
        desk.withdraw_leftovers(context, None)

    @rule(is_off=st.sampled_from([False, False, True]))
    def switch_verdicts(self, is_off):
        self.transact(lambda tx: set_disabled(tx, is_off, "test"))

    @invariant()
    def never_two_outcomes(self):
        trail = self.context.read().scan(Entry, "all")
        endings = [(each.approval, each.event) for each in trail if each.event in ENDINGS]
        settled = {each.key: each.state for each in self.approvals() if each.state != "pending"}
        assert sorted(endings) == sorted(settled.items())
        assert self.outcomes.items() <= settled.items()
        self.outcomes = settled

    @invariant()
    def never_a_grant_without_a_verdict(self):
        for approval in self.approvals():
            rightful = self.rightful.get(approval.key, set())
            assert approval.state != "allowed" or rightful - {"no"}
            assert not approval.granted_until or "yes task" in rightful
        for grant in live_grants(self.context.read()):
            assert (grant.state, grant.granted_until <= self.now + 3600) == ("allowed", True)
            self.seen["grant"] += 1

    @invariant()
    def an_open_one_is_owed_and_has_its_end_in_sight(self):
        view = self.context.read()
        for approval in self.approvals():
            is_open = approval.state == "pending"
            assert bool(view.get(Notice, notice_key("approval", approval.key))) == is_open
            assert view.get(Timer, f"approval_expiry:{approval.key}") or not is_open

    def teardown(self):
        try:
            self.pass_time(12 * 3600 + 1)
            assert [each.key for each in self.approvals() if each.listings()] == []
            self.seen.update(each.state for each in self.approvals())
        finally:
            shutil.rmtree(self.folder)


def test_each_approval_ends_once_and_is_allowed_only_by_a_verdict():
    seen = Counter()
    options = settings(
        max_examples=60,
        stateful_step_count=20,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(7464)(lambda: Approvals(seen)), settings=options)
    assert set(seen) == {*ENDINGS, "grant"}, seen

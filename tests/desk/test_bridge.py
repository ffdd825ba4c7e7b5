"""The real hook against a bridge in this process."""

import pytest

from ringback_local.desk.bridge import Bridge
from ringback_runtime.approvals.verdicts import expire
from ringback_runtime.policy.request import Request
from tests.support.hooks import waiting
from tests.support.waiting import eventually

PUSH = "git push origin main"


@pytest.fixture(autouse=True)
def _bridge(live):
    bridge = Bridge(live.installation)
    yield
    bridge.stop()


def test_a_denied_prompt_is_put_to_nobody(live, hooks):
    hook = hooks.bash("cat .env")
    eventually(lambda: live.approvals() or not hook.is_waiting)
    assert live.approvals() == []
    assert hook.decision() is None


def test_a_prompt_that_gets_no_answer_is_left_on_the_screen(live, hooks):
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    live.installation.context().transact(lambda tx: expire(tx, approval.key))
    assert hook.decision() is None


def test_a_yes_to_a_request_that_was_swapped_is_not_passed_on(live, hooks):
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    swapped = approval.model_copy(update={"request": Request(kind="command", subject="ls")})
    live.installation.context().transact(lambda tx: tx.put(swapped))
    live.decide(swapped)
    assert hook.decision() is None

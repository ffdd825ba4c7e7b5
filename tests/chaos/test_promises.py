"""Each of the fault run's checks can fail: a sound record is spoiled in one way at a time."""

from collections import Counter

import pytest

from ringback_runtime.access.guesses import Guesses
from ringback_runtime.delivery.notices import new_notice
from ringback_runtime.tasks.task import Followup, State
from tests.chaos.evidence import Evidence, WrongPin, Yes
from tests.chaos.promises import Kept, breaches
from tests.support.world import PUSH

JOB, NOTE = "jobbcdfgh", "notebcdfgh"


@pytest.fixture
def record(relay, pair):
    """A task from a chat, allowed one push, and one wrong PIN."""
    chat = pair(relay)
    chat.say(f"/new push {JOB}")
    relay.sleep(10)
    claim = relay.claim("1")
    code = relay.ask(claim, PUSH.model_copy(update={"subject": f"git push origin {JOB}"}))
    chat.tap(chat.wait_for("wants to run"), "Allow")
    relay.finish(claim, f"Finished {JOB}.")
    chat.wait_for("is done")
    call = relay.phone.dial()
    call.press("550055#")
    call.hear("PIN is wrong")
    receipts = frozenset(relay.context.read().require(Guesses, "incoming").failures)
    seen = Evidence(
        acknowledged={JOB},
        yeses=[Yes(JOB, code)],
        wrong_pins=[WrongPin(receipts)],
        shown=chat.texts,
        journal=Counter([("told", JOB), ("allowed", JOB)]),
    )
    return seen, Kept.of(relay.installation.store), relay


def owe_the_result_in_silence(seen, kept, world):
    seen.shown.clear()
    kept.notices.append(new_notice(world.context.read(), "result", "1.1", "Done."))


def lose_a_line_on_the_way_home(seen, kept, _):
    seen.journal.update([("wrote", f"{JOB}:turn")])
    kept.tasks[0].changes = "applied"


SPOILED = {
    "is in no task": lambda seen, *_: seen.acknowledged.add(NOTE),
    "no agent was told": lambda _, kept, __: kept.tasks[0].followups.append(
        Followup(text=NOTE, at=0, state="done")
    ),
    "was taken 2 times": lambda _, kept, __: kept.tasks.append(kept.tasks[0]),
    "was started 4 times": lambda seen, *_: seen.journal.update([("told", JOB)] * 3),
    "lost the owner's": lambda seen, *_: seen.owners_work.add(("orchard", "diary.txt", "a line")),
    "index.lock": lambda seen, *_: seen.damage.append("orchard has index.lock left"),
    "said to have no changes": lambda seen, *_: seen.journal.update([("wrote", f"{JOB}:turn")]),
    "the folder lacks": lose_a_line_on_the_way_home,
    "was started 3 times": lambda _, kept, __: setattr(kept.tasks[0], "run", 3),
    "2 times, on 1 verdicts": lambda seen, *_: seen.journal.update([("allowed", JOB)]),
    "never said so": lambda _, kept, __: setattr(kept.approvals[0], "granted_until", 1.0),
    "is not counted": lambda _, kept, __: kept.guesses[0].failures.clear(),
    "was accepted": lambda seen, *_: seen.wrong_pins.append(WrongPin(frozenset(), True)),
    "outlived": lambda seen, *_: seen.orphans.append("sleep 900"),
    "is still running": lambda _, kept, __: setattr(kept.tasks[0], "state", State.RUNNING),
    "result reached nobody": lambda seen, *_: seen.shown.clear(),
    "neither its result nor a warning": owe_the_result_in_silence,
    "PINs reached nobody": lambda _, kept, __: setattr(kept.guesses[0], "alerted_at", 1.0),
}


@pytest.mark.parametrize("breach", SPOILED)
def test_a_spoiled_record_breaks_a_promise(record, breach):
    seen, kept, _ = record
    assert not any(breaches(seen, kept).values())
    SPOILED[breach](*record)
    [[found]] = filter(None, breaches(seen, kept).values())
    assert breach in found

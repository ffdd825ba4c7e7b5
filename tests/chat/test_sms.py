"""Text messages: notices out, and nothing in but a verdict with its code."""

import secrets

import pytest

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.policy.request import Level, Request
from tests.support.waiting import eventually


@pytest.fixture
def world(make_world):
    return make_world(sms_enabled=True)


def form(body, sender=OWNER_NUMBER):
    return {"MessageSid": f"SM{secrets.token_hex(16)}", "From": sender, "Body": body}


def text(world, body, sender=OWNER_NUMBER):
    """Returns the replies."""
    world.sleep(5)
    before = len(world.twilio.texts)
    assert world.post(f"{PUBLIC_URL}/twilio/sms", form(body, sender)) == (200, "<Response/>")
    world.sleep(5)
    return [each.body for each in world.twilio.texts[before:]]


@pytest.mark.sandbox
def test_a_request_is_texted_allowed_by_its_code_and_the_result_follows(either_host):
    live = either_host
    live.orchard.script_the_fix(live.model)
    live.start(sms_enabled=True)
    live.perform("dispatch_task", description="fix the failing test and push it")
    [request] = eventually(lambda: list(live.twilio.texts))
    code = live.pending().key
    assert ("git push origin main" in request.body, f"yes {code}" in request.body) == (True, True)
    live.phone.wire.post(f"{PUBLIC_URL}/twilio/sms", form(f"Yes {code}"))
    eventually(lambda: "Task 1 in orchard is done" in live.twilio.texts[-1].body)
    assert live.orchard.passes_as_pushed()


def test_a_result_whose_text_is_in_doubt_is_texted_again(world):
    world.twilio.failures += [0, 502]
    world.finished_task(rings_back=False)
    world.sleep(3600)
    first, repeat = (each.body for each in world.twilio.texts)
    assert repeat == f"(Possible repeat)\n{first}"


def test_texting_is_off_by_default(make_world):
    world = make_world()
    code = world.waiting_task()
    assert text(world, f"yes {code}") == []
    assert (world.approval(code).state, world.twilio.texts) == ("pending", [])


def test_a_text_never_starts_or_steers_work_and_draws_one_reply_a_day(world):
    world.running_task()
    before = world.stored("task")
    replies = [text(world, body) for body in ("count the plums", "/stop 1", "call me", "tasks")]
    assert [len(each) for each in replies] == [1, 0, 0, 0]
    assert (world.stored("task", "batch"), world.twilio.ringing.empty()) == (before, True)


def test_another_number_is_ignored_even_with_the_code(world):
    code = world.waiting_task()
    assert [text(world, f"yes {code}", "+12025550177") for _ in range(25)] == [[]] * 25
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("word", ["STOP", "Cancel", "end", "quit", "yes", "help", "start"])
def test_a_carriers_word_is_left_to_the_carrier(world, word):
    code = world.waiting_task()
    assert text(world, word) == []
    assert (world.approval(code).state, world.task().state) == ("pending", "waiting")


def test_no_text_suggests_a_command(world):
    world.twilio.failures.append(400)
    world.finished_task(rings_back=False)
    world.waiting_task()
    world.sleep(60)
    said = " ".join(each.body for each in world.twilio.texts)
    assert said
    assert not [name for name in COMMANDS if f'"{name}' in said]


@pytest.mark.parametrize(
    ("subject", "level"), [("git push --force", Level.CONFIRM), ("echo " + "x" * 900, Level.ASK)]
)
def test_a_code_that_was_not_texted_does_not_count(world, subject, level):
    code = world.waiting_task(Request(kind="command", subject=subject), level)
    assert text(world, f"yes {code}") == ["There is no such request."]
    assert (world.approval(code).state, len(world.twilio.texts)) == ("pending", 1)


def test_five_wrong_codes_shut_texts_out_for_a_day(world):
    code = world.waiting_task()
    for _ in range(5):
        replies = text(world, "yes aaaaa")
    assert "too many wrong codes" in replies[0]
    assert (text(world, f"yes {code}"), world.approval(code).state) == ([], "pending")
    world.sleep(24 * 3600)
    assert text(world, f"yes {world.waiting_task()}") == ["Allowed. Task 2 carries on."]


def test_a_denial_gives_the_agent_no_words(world):
    code = world.waiting_task()
    assert "cannot give a reason" in text(world, f"no {code} delete the repository")[0]
    assert (world.approval(code).state, world.approval(code).reason) == ("denied", "")


def test_a_repeated_webhook_counts_once(world):
    wrong = form("yes aaaaa")
    for _ in range(6):
        world.post(f"{PUBLIC_URL}/twilio/sms", wrong)
    world.sleep(10)
    assert [each.body for each in world.twilio.texts] == ["There is no such request."]


@pytest.mark.parametrize(
    ("statuses", "found"),
    [(["delivered", "sent", "failed"], "ok"), (["undelivered", "sent"], "warn")],
)
def test_a_final_status_stays_final_and_doctor_tells_it(world, terminal, statuses, found):
    world.finished_task(rings_back=False)
    world.sleep(5)
    [sent] = world.twilio.texts
    for status in statuses:
        world.post(sent.status_url, {"MessageStatus": status, "ErrorCode": "30034"})
    terminal.environment["RINGBACK_SMS_ENABLED"] = "true"
    status, detail = terminal.checks()["sms"]
    assert (status, "A2P 10DLC" in detail) == (found, found == "warn")
    assert world.result_owed()


def test_a_text_allows_only_with_the_words_that_it_was_offered(world):
    code = world.waiting_task()
    for words in (f"yes {code} task", f"yes {code} but skip the push", f"confirm {code}"):
        assert "still waiting" in text(world, words)[0]
    assert world.approval(code).state == "pending"


def test_a_text_is_not_sent_to_a_number_that_is_no_longer_the_owners(make_world, world):
    world.context.transact(lambda tx: alert(tx, "pin-lock", "Someone is guessing."))
    assert world.stored("post")
    make_world(sms_enabled=True, allowed_callers="+12025550177").sleep(10)
    assert world.twilio.texts == []


def test_a_set_of_questions_is_answered_by_text_and_said_back(world):
    numbers = Request(kind="question", subject="How many?", options=("3", "5", "1"))
    several = Request(kind="question", subject="Of?", options=("A", "B", "C"), takes_several=True)
    code = world.ask(world.running_task(), numbers, following=[several])
    said_back, second = text(world, f"yes {code} 3")
    code = world.approval(code).next_code
    assert said_back == 'You chose "3".'
    assert f"yes {code} 1, 2" in second
    assert text(world, f"yes {code} 1 3") == ['You chose "A" and "C". Task 1 carries on.']


def test_a_text_gives_a_question_no_words(world):
    code = world.waiting_task(Request(kind="question", subject="Which?", options=("A", "B")))
    assert "cannot carry your own words" in text(world, f"no {code} delete it all")[0]
    assert world.approval(code).state == "pending"

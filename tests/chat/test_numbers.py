"""Outside a call nothing is compared with the PIN, and a message of only digits is dropped."""

import re
from contextlib import closing

import pytest

from ringback_local.demo.environment import PIN
from ringback_runtime.approvals.approval import why_unshowable
from ringback_runtime.chat.inbound import ONLY_DIGITS
from ringback_runtime.policy.request import Request
from ringback_runtime.text.digits import MASK
from tests.support.api import TOKEN, Script
from tests.support.chat_service import Writing
from tests.support.page import Browser
from tests.support.world import World

NUMBERS = f"{PIN}, then 047 729, order 20261231 and oh four double seven two nine"


def views_of(world, chat):
    """What each party sees once they have all sent NUMBERS, and an agent has said them back."""

    def send(method, path, headers, body):
        reply = world.client.open(path, method=method, headers=headers, data=body)
        return reply.status_code, reply.headers, reply.text

    world.home.set("api_token", TOKEN)
    chat.add_group()
    browser, script = Browser(world).sign_in(), Script(send)
    for say in (chat.say, browser.say, lambda text: chat.say(text, group=chat.group)):
        say(PIN)
        say(f"refund {NUMBERS}")
        world.sleep(10)
    script.start(f"refund {NUMBERS}")
    worker = []
    for key in "1234":
        claim = world.claim(key)
        push = Request(kind="command", subject=f"git push origin b{PIN}")
        worker += [world.task(key).description, why_unshowable(world.context.read(), push)]
        world.report(claim, "Running", NUMBERS)
        worker.append(script.get(f"/v1/tasks/{key}/events").text if key == "4" else "")
        world.finish(claim, f"Refunded {NUMBERS}")
        world.sleep(10)
    views = {
        "chat": chat.texts[1:],  # The first has a random pairing code.
        "browser": [each["text"] for each in browser.lines()],
        "api": [script.get(path).text for path in ("/v1/tasks", "/v1/tasks/4")],
        "worker": worker,
    }
    # A report's link is signed with a random key.
    return {who: re.sub(r"/reports/\w+", "", str(seen)) for who, seen in views.items()}


def test_every_view_is_the_same_whichever_number_is_the_pin(
    tmp_path, environment, twilio, model, pair
):
    def views_with(pin):
        (folder := tmp_path / pin).mkdir()
        own = {"RINGBACK_HOME": str(folder / "config"), "RINGBACK_DATA_DIR": str(folder / "data")}
        with closing(World(folder, environment | own | {"RINGBACK_PIN": pin}, twilio, model)) as it:
            return views_of(it, pair(it))

    views = views_with(PIN)
    assert views == views_with("918273")
    assert [who for who, seen in views.items() if NUMBERS not in seen] == []


@pytest.mark.parametrize(
    "digits", [PIN, "135 862#", "13-58-62-04.", "\u0661\u0663\u0665\u0668\u0666\u0662"]
)
def test_a_message_of_only_digits_is_neither_kept_nor_passed_on(world, chat, digits):
    browser = Browser(world).sign_in()
    chat.add_group()
    before = len(chat.texts)
    chat.say(digits)
    chat.say(digits, group=chat.group)
    browser.say(digits)
    world.sleep(10)
    assert chat.texts[before:] == [ONLY_DIGITS] * 2
    assert [each["text"] for each in browser.lines()] == [MASK, ONLY_DIGITS]
    assert world.task() is None
    assert not re.search(rf"(?<![\w.]){re.escape(digits)}", str(world.stored()))


def test_nor_is_one_that_replies_to_a_request_for_approval(world, chat):
    code = world.ask(world.task_from(chat))
    chat.say(PIN, reply_to=chat.wait_for("wants to run"))
    world.sleep(10)
    assert chat.texts[-1] == ONLY_DIGITS
    assert (world.approval(code).state, world.task().followups) == ("pending", [])


def test_a_late_one_is_not_quoted_back(world, chat):
    message = chat.service.message_for(Writing(PIN, chat.owner))
    world.sleep(7 * 3600)
    chat.service.push(message=message)
    world.sleep(5)
    assert chat.texts[-1].endswith("Send it again: a message")


def test_digits_answer_an_open_question_as_a_reply_to_it(world, chat):
    question = Request(kind="question", subject="Which order?", options=("The last", "All"))
    code = world.ask(world.task_from(chat), question)
    asked = chat.wait_for("has a question")
    chat.say("20261231")
    chat.wait_for("To answer a question, reply to its message")
    chat.say("20261231", reply_to=asked)
    assert world.approval(code).reason == "20261231"

"""Requests as forms, and the verdicts that they give."""

from datetime import UTC, datetime
from functools import partial

import pyotp
import pytest

from ringback_local.demo.environment import PIN
from ringback_runtime.approvals.approval import set_disabled
from ringback_runtime.audit import Entry
from ringback_runtime.policy.request import Level, Request, as_a_set
from tests.support.page import Browser

SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
FORCE = Request(kind="command", subject="git push --force")
FRUIT = Request(kind="question", subject="Which?", options=("Plum. It is ripe", "Fig", "3"))
SEVERAL = FRUIT.model_copy(update={"takes_several": True})


def form_of(browser, code):
    return browser.ask("request", code=code)


def answer(browser, code, allow=True, **more):
    shown = {"code": code, "fingerprint": form_of(browser, code)["fingerprint"]}
    return browser.request("verdict", shown | {"allow": allow} | more)


def last_audited(world, event):
    return [each for each in world.context.read().scan(Entry, "all") if each.event == event][-1]


def test_the_list_has_every_open_request_or_one_tasks(world, browser):
    codes = [world.waiting_task()]
    for make in (partial(world.waiting_task, FRUIT), world.desk_prompt):
        world.sleep(1)
        codes.append(make())
    forms = browser.ask("requests")["requests"]
    assert [each["code"] for each in forms] == codes
    assert [each["heading"] for each in forms] == [
        "Task 1 in orchard wants to run this outside the sandbox",
        "Task 2 in orchard has a question",
        "Claude Code at your desk, in orchard, wants to run this",
    ]
    assert [bool(each["grant_terms"]) for each in forms] == [True, False, False]
    assert forms[1]["body"] == [{"text": "Which?", "style": "plain"}]
    assert forms[1]["options"][0] == {"name": "Plum", "detail": "It is ripe"}
    assert browser.ask("requests", task=2) == {"requests": [forms[1]], "more": 0}


def test_a_form_shows_all_of_a_request_with_hidden_characters_visible(world, browser):
    long = f"echo {'plum ' * 4000}\u202e**end**"
    command = form_of(browser, world.waiting_task(Request(kind="command", subject=long)))
    assert command["body"] == [{"text": long.replace("\u202e", "<U+202E>"), "style": "literal"}]
    plan = form_of(browser, world.waiting_task(Request(kind="plan", subject="# Prune\nall\u200b")))
    assert plan["body"][0] == {"text": "Prune", "style": "bold"}
    assert plan["body"][1]["text"].endswith("all<U+200B>")
    sly = FRUIT.model_copy(update={"options": ("Fig\u202e. Or\u200b", "Plum")})
    [option, _] = form_of(browser, world.waiting_task(sly))["options"]
    assert option == {"name": "Fig<U+202E>", "detail": "Or<U+200B>"}


def test_a_pin_in_the_box_for_a_reason_goes_nowhere_but_a_number_may_answer(world, browser):
    command, question = world.waiting_task(), world.waiting_task(FRUIT)
    assert "like a PIN" in answer(browser, command, False, words=PIN).json["note"]
    assert (world.approval(command).state, world.approval(command).reason) == ("pending", "")
    assert answer(browser, question, False, words="250000").json["form"]["has_words"]
    assert not answer(browser, command, False).json["form"]["has_words"]


def test_long_requests_come_a_few_at_a_time_and_the_rest_are_counted(world, browser):
    for _ in range(3):
        world.desk_prompt(request=Request(kind="command", subject="\U000e0001" * 12_000))
    listed = browser.ask("requests")
    assert (len(listed["requests"]), listed["more"]) == (2, 1)


def test_a_secret_that_only_markdown_hides_is_neither_shown_nor_allowed(make_world):
    browser = Browser(world := make_world(authenticator_secret=SECRET)).sign_in()
    code = world.waiting_task(Request(kind="plan", subject=f"{SECRET[:9]}`{SECRET[9:]}`"))
    form = form_of(browser, code)
    assert (form["body"], "contains a credential" in form["obstacle"]) == ([], True)
    assert (answer(browser, code).status_code, world.approval(code).state) == (409, "pending")
    assert answer(browser, code, allow=False).json["form"]["ending"] == "Denied."


def test_a_yes_settles_it_everywhere_and_a_late_answer_is_told_so(world, browser, pair):
    chat = pair(world)
    code = world.ask(world.task_from(chat))
    chat.wait_for("wants to run")
    assert answer(browser, code, for_task=True).json["form"]["ending"] == "Allowed for this task."
    assert last_audited(world, "allowed").who.endswith(" on web")
    chat.wait_for("Allowed for this task")
    late = answer(browser, code, allow=False, words="wait").json
    assert (late["is_taken"], late["note"]) == (
        False,
        "The request from task 1 was already allowed.",
    )
    assert (world.approval(code).reason, browser.ask("requests")["requests"]) == ("", [])


def test_a_denial_carries_its_reason_in_one_step_even_at_a_desk(world, browser):
    for code in (world.waiting_task(), world.desk_prompt()):
        assert answer(browser, code, allow=False, words="x" * 4001).status_code == 409
        assert answer(browser, code, allow=False, words="Use a branch").json["is_taken"]
        denied = world.approval(code)
        assert (denied.state, denied.reason, denied.held_until) == ("denied", "Use a branch", 0)


@pytest.mark.parametrize(
    ("request_", "given"),
    [
        (FORCE, {"fingerprint": FRUIT.fingerprint}),
        (FORCE, {"fingerprint": FRUIT.fingerprint, "allow": False}),
        (FORCE, {"chosen": [0]}),
        (FRUIT, {}),
        (FRUIT, {"chosen": [0, 1]}),
        (FRUIT, {"chosen": [0], "for_task": True}),
        (SEVERAL, {"chosen": [1, 1]}),
        (SEVERAL, {"chosen": [3]}),
        (SEVERAL, {"chosen": [-1]}),
    ],
)
def test_an_answer_that_does_not_fit_what_was_shown_decides_nothing(
    world, browser, request_, given
):
    code = world.waiting_task(request_)
    before = world.stored()
    assert (answer(browser, code, **given).status_code, world.stored()) == (409, before)


def test_a_set_of_questions_takes_choices_several_choices_and_own_words(world, browser):
    first, *rest = as_a_set([FRUIT, SEVERAL, FRUIT])
    code = world.ask(world.running_task(), first, following=rest)
    endings = []
    for given in ({"chosen": [1]}, {"chosen": [2, 0], "words": "soon"}, {"words": "2"}):
        assert [each["code"] for each in browser.ask("requests")["requests"]] == [code]
        form = answer(browser, code, "chosen" in given, **given).json["form"]
        endings.append((form["ending"], world.approval(code).reason))
        code = form["next"]
    assert (code, endings) == (
        None,
        [
            ('You chose "Fig".', ""),
            ('You chose "Plum" and "3", and added your own words.', "soon"),
            ("You answered in your own words.", "2"),
        ],
    )


def test_the_pages_chat_never_asks_for_a_requests_code(world, browser):
    code = world.waiting_task()
    for words in ("yes", "task 1: hurry up", "approvals"):
        browser.say(words)
        world.sleep(10)
    said = "\n".join(line["text"] for line in browser.lines())
    assert (said.count("answer it in its form"), code in said) == (2, False)


def test_the_switch_and_the_clock_stop_a_form(world, browser):
    code = world.waiting_task()
    world.context.transact(partial(set_disabled, disabled=True, by="test"))
    assert "switched off" in form_of(browser, code)["obstacle"]
    assert "switched off" in answer(browser, code).json["note"]
    world.context.transact(partial(set_disabled, disabled=False, by="test"))
    world.now = world.approval(code).expires_at
    assert browser.ask("requests")["requests"] == []
    assert "has expired" in answer(browser, code).json["note"]
    assert world.approval(code).state == "pending"


def test_with_no_factor_a_risky_request_takes_a_second_tap(make_world):
    browser = Browser(world := make_world(twilio_number="")).sign_in()
    form = form_of(browser, code := world.waiting_task(FORCE, Level.CONFIRM))
    assert (form["risk"], form["proofs"]) == ("Test.", ["tap"])
    assert not answer(browser, code).json["is_taken"]
    assert answer(browser, code, proof="tap").json["is_taken"]
    assert last_audited(world, "allowed").who.endswith("with a second tap")


def test_ring_me_leaves_it_to_the_pin(world, browser):
    code = world.waiting_task(FORCE, Level.CONFIRM)
    assert form_of(browser, code)["proofs"] == ["ring"]
    for proof in ("tap", "code", "passkey"):
        assert not answer(browser, code, proof=proof, digits=PIN).json["is_taken"]
    assert "ringing you now" in answer(browser, code, proof="ring", for_task=True).json["note"]
    assert world.approval(code).state == "pending"
    call = world.answer_callback()
    call.hear("first key your PIN")
    call.press(f"{PIN}#")
    call.hear("Press 1")
    call.press("1")
    call.hear("Approved")
    assert world.approval(code).state == "allowed"


def test_an_authenticators_code_counts_once_and_wrong_ones_are_counted(make_world):
    browser = Browser(world := make_world(authenticator_secret=SECRET)).sign_in()
    first, second = (world.waiting_task(FORCE, Level.CONFIRM) for _ in range(2))

    def now():
        return pyotp.TOTP(SECRET).at(datetime.fromtimestamp(world.now, UTC))

    def note(code, digits):
        return answer(browser, code, proof="code", digits=digits).json["note"]

    assert form_of(browser, first)["proofs"] == ["code", "ring"]
    assert "six digits" in note(first, "12")
    assert note(first, f"{now()[:3]} {now()[3:]}") == ""
    assert "already used" in note(second, now())
    world.sleep(30)
    assert "already allowed" in note(first, now())
    assert "already used" in note(second, now())
    assert last_audited(world, "wrong_code").approval == second
    world.sleep(30)
    assert any("locked" in note(second, "000000") for _ in range(12))
    assert ("locked" in note(second, now()), world.approval(second).state) == (True, "pending")

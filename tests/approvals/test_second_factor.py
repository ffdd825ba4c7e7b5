"""A `confirm` request in chat, from an owner who has an authenticator."""

import re
from datetime import UTC, datetime

import pyotp
import pytest

from ringback_infra.settings_sync import (
    WITHHELD,
    Published,
    authenticator_digest,
    to_send,
    with_deployment_settings,
    without_secrets,
)
from ringback_local.demo.environment import PIN
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings
from tests.support.telegram_api import TelegramApi

SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
FORCE = Request(kind="command", subject="git push --force")


@pytest.fixture
def world(make_world):
    return make_world(authenticator_secret=SECRET)


def digits(world, seconds_ago=0):
    return pyotp.TOTP(SECRET).at(datetime.fromtimestamp(world.now - seconds_ago, UTC))


def risky(world, chat, button=None):
    code = world.ask(world.task_from_terminal(), FORCE, Level.CONFIRM)
    request = chat.wait_for(f"wants to run.*no {code}")
    if button:
        chat.tap(request, button)
    return code


@pytest.mark.parametrize(
    "form", ["{all}", "{first} {last}", "yes {code} {all}", "Confirm {code} {first} {last}."]
)
def test_a_code_allows_it(world, chat, form):
    code = risky(world, chat, "Allow")
    chat.wait_for("code from your authenticator")
    assert (world.approval(code).state, world.next_ring()) == ("pending", None)
    now = digits(world)
    chat.say(form.format(code=code, all=now, first=now[:3], last=now[3:]))
    world.sleep(5)
    assert (world.approval(code).state, world.task(2)) == ("allowed", None)


@pytest.mark.parametrize("phone", [{}, {"twilio_number": ""}], ids=["and phone", "alone"])
def test_a_stolen_chat_cannot_allow_its_own_request(make_world, pair, phone):
    world = make_world(authenticator_secret=SECRET, **phone)
    chat = pair(world)
    code = risky(world, chat, "Allow")
    for words in ("confirm {}", "confirm {} task", "yes {} task", "yes {} 000000", "confirm {}"):
        chat.say(words.format(code))
    chat.say(f"yes {code} {digits(world, seconds_ago=90)}")
    assert world.approval(code).state == "pending"


def test_each_code_counts_once(world, chat):
    first, second = risky(world, chat), risky(world, chat)
    now = digits(world)
    for code in (first, second):
        chat.say(f"yes {code} {now}")
    chat.wait_for("already used")
    assert [world.approval(code).state for code in (first, second)] == ["allowed", "pending"]
    world.sleep(30)
    chat.say(f"yes {second} {digits(world)}")
    assert world.approval(second).state == "allowed"


def test_a_thief_cannot_divert_or_reuse_the_code_that_the_owner_is_typing(world, chat):
    owners, thiefs = risky(world, chat, "Allow"), risky(world, chat, "Allow")
    chat.say(f"no {owners}")
    chat.say(now := digits(world))
    chat.wait_for("cannot tell which")
    chat.say(f"yes {thiefs} {now}")
    assert world.approval(thiefs).state == "pending"


@pytest.mark.parametrize(
    ("form", "more"),
    [
        ("yes {code} {digits} task", {}),
        ("yes {code}{digits}", {}),
        ("/nonsense {digits}", {}),
        ("/stop {digits}!", {}),
        ("{digits} is the code", {"files": {"a.txt": b"a"}}),
    ],
)
def test_a_code_that_was_sent_to_no_effect_is_used_up(world, chat, form, more):
    owners, thiefs, now = risky(world, chat), risky(world, chat), digits(world)
    chat.say(form.format(code=owners, digits=now), **more)
    chat.say(f"yes {thiefs} {now}")
    assert world.approval(thiefs).state == "pending"


def test_a_request_that_has_long_waited_for_its_code_still_counts(world, chat):
    risky(world, chat, "Allow")
    world.sleep(2 * 3600)
    thiefs = risky(world, chat, "Allow")
    chat.say(digits(world))
    assert world.approval(thiefs).state == "pending"


def test_a_thief_cannot_turn_the_owners_yes_into_a_grant(world, chat):
    code = risky(world, chat, "Allow for this task")
    request = next(each for each in chat.messages if "wants to run" in each.text)
    chat.say(f"yes {digits(world)}", reply_to=request)
    assert (world.approval(code).state, world.approval(code).granted_until) == ("allowed", None)


def test_a_phone_that_is_out_of_order_does_not_leave_only_a_tap(make_world, pair):
    world = make_world(public_url="")
    chat = pair(world)
    code = risky(world, chat, "Allow")
    chat.wait_for("cannot ring you")
    chat.say(f"confirm {code}")
    assert world.approval(code).state == "pending"


def test_what_a_call_cannot_read_out_is_not_offered_as_a_grant(make_world, pair):
    world = make_world()
    chat = pair(world)
    long = Request(kind="command", subject=f"echo {'x' * 900}; rm -r notes")
    world.ask(world.task_from_terminal(), long, Level.CONFIRM)
    chat.tap(chat.wait_for("wants to run"), "Allow for this task")
    heard = world.answer_callback().hear("key your PIN")
    assert ("only if that was you" in heard, "without asking" in heard) == (True, False)


@pytest.mark.parametrize(("own", "used"), [(SECRET, SECRET), ("A" * 32, WITHHELD)])
def test_a_worker_uses_its_secret_only_while_that_is_the_deployments(own, used):
    sent = to_send(Settings(authenticator_secret=SECRET))
    published = Published(
        revision="1", settings=without_secrets(sent), authenticator=authenticator_digest(sent)
    )
    joined = with_deployment_settings(Settings(authenticator_secret=own), published)
    assert joined.authenticator_secret.get_secret_value() == used


def test_a_reply_says_which_request_a_code_is_for(world, chat):
    codes = [risky(world, chat, "Allow for this task") for _ in range(2)]
    asking = chat.wait_for(f"To allow {codes[0]}.*again without asking")
    chat.say(digits(world), reply_to=asking)
    assert [bool(world.approval(code).granted_until) for code in codes] == [True, False]


def test_guesses_are_limited_and_the_owner_is_rung_about_it(world, chat):
    code = risky(world, chat)
    for guess in range(10):
        chat.say(f"yes {code} 00000{guess}")
    chat.say(f"yes {code} {digits(world)}")
    chat.wait_for("Codes are locked")
    assert world.approval(code).state == "pending"
    world.answer_callback().hear("too many wrong authenticator codes")


def test_the_owner_can_be_rung_for_the_pin_instead(world, chat):
    code = risky(world, chat, "Allow for this task")
    chat.tap(chat.wait_for("authenticator"), "Ring me instead")
    call = world.answer_callback()
    call.hear("first key your PIN")
    call.press(f"{PIN}#")
    assert "again without asking" in call.hear("Press 1 to approve")
    call.press("1")
    call.hear("Approved")
    assert world.approval(code).granted_until


def test_a_worker_without_the_secret_takes_neither_a_code_nor_a_second_tap(make_world, pair):
    world = make_world(authenticator_secret=WITHHELD, twilio_number="")
    chat = pair(world)
    code = risky(world, chat, "Allow")
    chat.say(f"confirm {code}")
    chat.say(digits(world))
    chat.wait_for("cannot check codes here")
    assert world.approval(code).state == "pending"


def test_six_digits_that_nobody_asked_for_are_not_passed_on(world, chat):
    chat.say("314159")
    world.sleep(5)
    assert (world.task(), "add a word" in chat.texts[-1]) == (None, True)


def test_setup_enrols_an_app_by_qr_once_it_gives_a_right_code(terminal, stand_in):
    terminal.forget("pin", "twilio_account_sid", "twilio_auth_token", "twilio_number")
    home = Home(terminal.environment)
    for name, value in stand_in(TelegramApi()).settings.items():
        home.set(name, value)

    def key_on(screen):
        return re.search(r"into it: (\w+)", screen)[1]

    opening = [("first project", ""), ("draft a brief", ""), ("phone calls", "n"), ("a chat", "")]
    opening.append(("authenticator", "y"))
    terminal.converse(["setup"], [*opening, ("code", "000000"), ("not its code", "")])
    assert home.settings().authenticator_secret is None
    status, screen = terminal.converse(
        ["setup"], [*opening, ("code", lambda screen: pyotp.TOTP(key_on(screen)).now())]
    )
    assert (status, "\u2588" in screen) == (0, True), screen
    assert key_on(screen) in home.secrets_file.read_text()
    assert key_on(screen) not in terminal.output("config.list")
    assert terminal.converse(["setup"], opening[:-1])[0] == 0
    terminal.converse(["setup", "--only", "authenticator"], [("Replace it", "n")])
    assert key_on(screen) in home.secrets_file.read_text()

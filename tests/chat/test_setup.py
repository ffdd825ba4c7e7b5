"""`setup` and `doctor`, for chat."""

from functools import partial

import pytest

from ringback_local.demo.fakes.chat_service import Person
from ringback_local.demo.fakes.telegram_api import TOKEN
from ringback_local.listeners import telegram
from ringback_runtime.access.senders import Member
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import is_secret
from tests.support.chat import Chat
from tests.support.providers import TRANSPORTS
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually

PHONE = ("pin", "allowed_callers", "twilio_account_sid", "twilio_auth_token", "twilio_number")
OPENING = [("first project", ""), ("draft a brief", ""), ("phone calls", "n")]


@pytest.mark.parametrize(
    ("transport", "asked"),
    [
        ("telegram-poll", ["telegram_token"]),
        ("discord-gateway", ["discord_token"]),
        ("slack-socket", ["slack_token", "slack_app_token"]),
        ("slack-events", ["slack_token", "slack_signing_secret"]),
        ("signal", ["signal_account"]),
    ],
)
def test_setup_connects_each_provider_with_no_twilio_account(terminal, stand_in, transport, asked):
    terminal.forget(*PHONE, *([] if transport == "slack-events" else ["public_url"]))
    service = stand_in(TRANSPORTS[transport]())
    provider, settings = service.provider, service.settings
    Home(terminal.environment).set(f"{provider}_api_url", settings[f"{provider}_api_url"])
    answers = [("Enter to skip", settings[name]) for name in asked]
    answers += [("Found.*a chat", ""), ("authenticator", "")]
    answers += [] if transport == "slack-events" else [("lasting address", "")]
    status, screen = terminal.converse(["setup"], [*OPENING, ("a chat", provider), *answers])
    assert (status, f"{provider} is connected" in screen) == (0, True), screen
    assert not any(settings[name] in screen for name in asked if is_secret(name))
    found = terminal.checks()
    assert ("twilio" in found, "nobody is paired" in found[provider][1]) == (False, True)


def test_a_refused_token_does_not_replace_one_that_works(terminal, stand_in):
    terminal.forget(*PHONE)
    home = Home(terminal.environment)
    for name, value in stand_in(TelegramApi()).settings.items():
        home.set(f"instances.work.{name}", value)
    status, screen = terminal.converse(
        ["setup"],
        [
            *(
                *OPENING,
                ("a chat", "icq"),
                ("one of those", "Telegram:work"),
                ("token", "mistyped"),
            ),
            *(("refused instances.work.telegram_token", "sms"), ("phone calls first", "")),
            ("authenticator", ""),
        ],
    )
    assert (status, home.settings().bots["telegram:work"].credential) == (0, TOKEN), screen


def test_setup_without_a_terminal_checks_the_token(terminal, stand_in):
    terminal.forget(*PHONE)
    assert "link to your page" in terminal.output("setup")
    service = stand_in(TelegramApi())
    terminal.environment |= {f"RINGBACK_{k.upper()}": v for k, v in service.settings.items()}
    assert "telegram is connected, as @fern_bot" in terminal.output("setup")
    service.token = "replaced"
    assert "Telegram refused telegram_token" in terminal.failure("setup")
    assert terminal.checks()["telegram"] == ("fail", "Telegram refused telegram_token")


def test_a_failing_listener_is_reported_and_recovers_while_others_carry_on(
    live, stand_in, terminal
):
    contested, working = (stand_in(TRANSPORTS["telegram-poll"]()) for _ in range(2))
    contested.has_rival = True
    first, second = live.add_chat(contested), live.add_chat(working, "work")
    live.start()
    first.health_once("retrying", "another program")
    second.pair()
    found = terminal.checks()
    assert (found["telegram"][0], "another program" in found["telegram"][1]) == ("warn", True)
    assert found["telegram:work"] == ("ok", "@fern_bot, with 1 paired, listening by polling")
    assert live.phone.dial().hear("Ringback here")
    contested.has_rival = False
    first.pair()


def test_a_listener_that_gave_up_fails_the_check_until_its_settings_change(
    live, stand_in, terminal
):
    del live.environment["RINGBACK_PUBLIC_URL"]
    chat = live.add_chat(stand_in(TelegramApi()))
    live.installation.home.set("telegram_mode", "webhook")
    live.start()
    chat.health_once("stopped")
    status, detail = terminal.checks()["telegram"]
    assert (status, "public_url is not set" in detail) == ("fail", True)
    live.installation.home.set("telegram_mode", "")
    chat.health_once("listening", "polling")


def test_doctor_warns_of_a_lost_message_and_of_no_second_factor(chat, terminal):
    assert {terminal.checks()[name][0] for name in ("telegram", "approvals")} == {"ok"}
    chat.service.mishaps.append("refused")
    chat.say("help")
    terminal.forget("pin")
    found = terminal.checks()
    assert "may not have arrived: Telegram answered 403" in found["telegram"][1]
    assert (found["approvals"][0], "second tap" in found["approvals"][1]) == ("warn", True)


def test_doctor_says_what_stands_in_the_way_of_pairing(unpaired, terminal):
    for number in range(3):
        unpaired.say("hello", Person(str(7000 + number), "magpie"))
    assert "every code is taken" in terminal.checks()["telegram"][1]
    unpaired.edit_access(policy="allowlist")
    assert "access.policy pairing" in terminal.checks()["telegram"][1]
    terminal.output("access.allow", unpaired.owner.id)
    unpaired.edit_access(paired={unpaired.owner.id: Member()})
    assert "until you have written" in terminal.checks()["telegram"][1]


def test_a_message_sent_before_the_webhook_is_set_is_answered(world, stand_in, start):
    chat = Chat(world.installation, stand_in(TelegramApi()))
    chat.service.wire = world
    chat.say("hello")
    start(chat).health_once("listening")
    chat.wait_for("ringback pair")


def test_a_webhook_that_was_removed_is_set_again_and_one_that_fails_is_reported(
    world, stand_in, start
):
    api = stand_in(TelegramApi())
    chat = start(Chat(world.installation, api), partial(telegram.listen, recheck_seconds=0.05))
    chat.health_once("listening")
    api.webhook = None
    eventually(lambda: api.webhook)
    api.unconfirmed.append({"update_id": 1})
    chat.health_once("retrying", "check the tunnel")
    api.unconfirmed.clear()
    chat.health_once("listening")


def test_a_good_discord_token_is_kept_while_its_intent_is_off(terminal, stand_in):
    terminal.forget(*PHONE)
    api, home = stand_in(TRANSPORTS["discord-gateway"]()), Home(terminal.environment)
    api.allows_message_content = False
    home.set("discord_api_url", api.settings["discord_api_url"])
    answers = [("a chat", "discord"), ("Enter to skip", api.token), ("Saved, but.*a chat", "")]
    terminal.converse(["setup"], [*OPENING, *answers, ("authenticator", "")])
    assert home.settings().bots["discord"].credential == api.token

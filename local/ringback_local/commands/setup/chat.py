"""`setup`'s questions about chat. A credential is kept only if its provider accepts it."""

import json
from collections.abc import Callable
from functools import partial

from ringback_local.commands.base.prompts import ask_for, until_accepted
from ringback_local.machine.console import say
from ringback_runtime.channels.discord.application import NEEDS_MESSAGE_CONTENT
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.channels.slack.manifest import manifest
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import CREDENTIALS, SMS, Bot, to_instance_name
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings

Questions = dict[str, str]
"""The questions to ask, keyed by the setting that each answer is saved as."""


def connect_chats(home: Home) -> None:
    """Asks which chat app to connect, and connects it, until the owner has no more."""

    def connect(typed: str) -> None:
        provider, _, instance = typed.lower().partition(":")
        if provider == SMS and not instance:
            _turn_on_texts(home)
        elif provider in CREDENTIALS:
            settings = home.settings()
            _connect(home, Bot(provider, _instance(instance), settings, settings.public_url))
        else:
            raise RingbackError("type one of those names")

    question = f"Connect a chat: {', '.join(CREDENTIALS)} or {SMS} (Enter when done)"
    while until_accepted(question, connect, optional=True):
        pass


def check_chats(settings: Settings) -> None:
    """Checks each bot's credential with its provider, and prints what the bot is called there."""
    for name in settings.bots:
        known_as = client_for(settings, name).check()
        pairing = "" if name == SMS else " To pair a chat, write to it while serve runs."
        say(f"{name} is connected, as {known_as}.{pairing}", "green")


def _connect(home: Home, bot: Bot) -> None:
    """Asks for a bot's credentials and saves them, unless one is skipped or they are refused."""
    questions = {bot.setting(name): text for name, text in _GUIDES[bot.provider](bot).items()}
    with home.restored_on_failure(*questions):
        if not all(map(partial(_ask, home), questions, questions.values())):
            raise RingbackError("skipped, so nothing changed")
        try:
            say(f"Found {client_for(home.settings(), bot.name).check()}.", "green")
        except ServiceFailure as failure:
            if str(failure) == NEEDS_MESSAGE_CONTENT:  # The token is good, and shown only once.
                say(f"Saved, but {failure}", "yellow")
            elif failure.outcome in ("refused", "unauthorised"):
                raise
            else:
                say(f"Saved, but not checked: {failure}", "yellow")


def _ask(home: Home, name: str, question: str) -> bool:
    """Asks for one setting and saves it. Returns False if the owner skips it."""
    return ask_for(home, name, f"{question} (Enter to skip)", optional=True)


def _instance(typed: str) -> str | None:
    """Validates the instance's name in `provider:instance`, and returns it, or None if empty."""
    try:
        return to_instance_name(typed) if typed else None
    except ValueError as error:
        raise RingbackError(str(error)) from None


def _turn_on_texts(home: Home) -> None:
    """Turns SMS on, or raises if the phone is not set up."""
    if not home.settings().can_ring:
        raise RingbackError("texts come from your Twilio number, so set up phone calls first")
    home.set("sms_enabled", "true")
    say("Texts are on. A US number must also be registered for A2P 10DLC, in Twilio's console.")


def _telegram(_bot: Bot) -> Questions:
    """Prints how to make a Telegram bot, and returns the question for its token."""
    say("In Telegram, send /newbot to @BotFather.")
    return {"telegram_token": "The bot's token"}


def _discord(_bot: Bot) -> Questions:
    """Prints how to make a Discord bot, and returns the question for its token."""
    say("Make an application at https://discord.com/developers/applications.")
    say("Under Bot, turn on Message Content Intent, and reset the token.")
    return {"discord_token": "The bot's token"}


def _slack(bot: Bot) -> Questions:
    """Prints how to make a Slack app, and returns the questions for its credentials."""
    say("At https://api.slack.com/apps, create an app from this manifest, and install it:")
    url = None if bot.settings.slack_app_token else bot.webhook_url
    say(json.dumps(manifest(url)))
    token = {"slack_token": "The bot token, starting xoxb-"}
    if url:
        return token | {"slack_signing_secret": "The signing secret"}
    say("Under Basic Information, also make an app-level token with connections:write.")
    return token | {"slack_app_token": "The app-level token, starting xapp-"}


def _signal(_bot: Bot) -> Questions:
    """Prints how to register a Signal number, and returns the question that asks for it."""
    say("Register a separate number with signal-cli: a linked account sees all your conversations.")
    return {"signal_account": "That number, with + and the country code"}


_GUIDES: dict[str, Callable[[Bot], Questions]] = {
    "telegram": _telegram,
    "discord": _discord,
    "slack": _slack,
    "signal": _signal,
}

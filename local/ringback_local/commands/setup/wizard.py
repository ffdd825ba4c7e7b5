"""Runs `setup`: it asks for what is missing and saves each answer at once, so it can be stopped."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial

import pyotp
import segno
from rich.prompt import Confirm
from rich.rule import Rule

from ringback_local.agents.claude.sign_in import other_service
from ringback_local.commands.base.projects import offer_check
from ringback_local.commands.base.prompts import until_accepted
from ringback_local.commands.setup.address import choose_address, has_chosen_aws, offer_address
from ringback_local.commands.setup.chat import check_chats, connect_chats
from ringback_local.commands.setup.phone import (
    choose_pin,
    offer_phone,
    point_number_here,
    set_up_phone,
)
from ringback_local.machine.claude_desk import desk_in
from ringback_local.machine.console import console, say
from ringback_local.machine.project_folders import add_project
from ringback_local.machine.single_instance import is_serving
from ringback_local.sandbox.availability import sandbox_problem
from ringback_runtime.access.authenticator import step_of
from ringback_runtime.chat.verdicts.parse import take_digits
from ringback_runtime.errors import RingbackError
from ringback_runtime.model.client import check_model
from ringback_runtime.settings.bots import SMS
from ringback_runtime.settings.home import Home, variable_for

Step = Callable[[Home], None]

_AUTHENTICATOR_SETTING = "authenticator_secret"


def run_wizard(environment: Mapping[str, str], *, only: str, may_ask: bool) -> None:
    """Takes every step of `setup`, or the one that `only` names, and says what to do next.

    Without `may_ask` or a terminal, it only checks and applies the settings as they are.
    """
    home, is_asking = Home(environment), may_ask and sys.stdin.isatty()
    if only and only not in _ALONE:
        raise RingbackError(f"--only takes one of: {', '.join(_ALONE)}")
    if only and not is_asking:
        raise RingbackError("--only asks questions, so it needs a terminal")
    tunnel = home.settings().tunnel
    try:
        if only:
            _ALONE[only](home)
        elif is_asking:
            _take_every_step(home)
        elif home.settings().anthropic_api_key:
            _check_key(home)
    except (EOFError, KeyboardInterrupt):
        raise RingbackError("stopped; your answers are saved, so run setup to go on") from None
    checks_channels = only in ("", "address", "phone", "chat")
    _finish(home, tunnel, is_asking=is_asking, checks_channels=checks_channels)


def _take_every_step(home: Home) -> None:
    """Takes each step of `setup` in turn, under a numbered heading."""
    say("Each answer is saved at once. Stop with Ctrl-C, and run setup again to go on.")
    for number, (title, step) in enumerate(_STEPS.items(), start=1):
        _heading(f"{number} of {len(_STEPS)}  {title}")
        step(home)
    _heading("Next")


def _heading(title: str) -> None:
    """Prints a title in a horizontal rule."""
    screen = console()
    screen.print()
    screen.print(Rule(title, align="left", style="dim"), style="bold", width=min(screen.width, 72))


def _finish(
    home: Home, earlier_tunnel: str | None, *, is_asking: bool, checks_channels: bool
) -> None:
    """Ends `setup` by printing any warnings and what to run next.

    With `checks_channels`, it first points the Twilio number here and checks each bot.
    """
    settings = home.settings()
    if settings.deployment or (has_chosen_aws(settings) and is_asking):
        say("Put these settings to use with: ringback deploy")
        return
    if checks_channels:
        if is_asking and settings.wants_phone and not settings.twilio_number:
            say("The phone is half set up. To finish: ringback setup --only phone", "yellow")
        elif settings.wants_phone and not settings.awaits_tunnel:
            point_number_here(settings)
        check_chats(settings)
    if problem := sandbox_problem(home.environment.get("PATH", os.defpath)):
        say(f"With no sandbox, every command will need your approval; {problem}.", "yellow")
    if not settings.projects:
        say("There is no project yet. Add one with: ringback project.add PATH", "yellow")
    if not is_serving(settings.data_dir):
        say("Start Ringback, and get a link to your page, with: ringback serve")
    elif settings.tunnel and not settings.public_url:
        say("Ringback is running. Restart it, so that it starts the tunnel.")
    elif settings.tunnel != earlier_tunnel:
        say("Ringback is running. Restart it, so that it moves to the new address.")
    else:
        say("Ringback is running, and has these settings. For your page: ringback open")


def _key(home: Home) -> None:
    """Checks the Anthropic key, and asks for one if it is missing or does not work."""

    def save(key: str) -> None:
        with home.restored_on_failure("anthropic_api_key"):
            home.set("anthropic_api_key", key)
            _check_key(home)

    if home.settings().anthropic_api_key:
        try:
            _check_key(home)
            return
        except RingbackError as error:
            say(f"The key that is set did not work: {error}.", "red")
        home.require_no_override("anthropic_api_key")
    say("Without a key, Claude Code uses its own sign-in, and calls get only a keypad menu.")
    is_first = not home.settings().anthropic_api_key
    until_accepted("Anthropic API key (Enter to skip)", save, secret=True, optional=True)
    settings = home.settings()
    service = other_service(desk_in(home.environment), settings.anthropic_api_url)
    if is_first and settings.anthropic_api_key and service:
        home.set("claude_sign_in", "desk")
        say(f"Your Claude Code uses {service}, so tasks will too. The key is for calls.")


def _check_key(home: Home) -> None:
    """Tries the Anthropic key and says that it works, or raises."""
    check_model(home.settings())
    say("Anthropic accepts the key.", "green")


def _project(home: Home) -> None:
    """Asks for a first project and offers to draft briefs, unless there is a project already."""

    def save(path: str) -> None:
        name = add_project(home, path)
        say(f'Added. Call it "{name}".', "green")
        offer_check(home, name)

    if projects := home.settings().projects:
        say(f"You have {', '.join(projects)}. To add another: ringback project.add PATH", "green")
        return
    until_accepted("Your first project's folder (Enter to skip)", save, optional=True)
    _briefs(home)


def _briefs(home: Home) -> None:
    """Offers to have an agent draft project briefs, if there is an Anthropic key."""
    question = "Have an agent read folders that you choose, and draft a brief of each project?"
    has_key = home.settings().anthropic_api_key is not None
    if has_key and Confirm.ask(question, default=False):
        from ringback_local.commands.project_briefs import draft_briefs

        question = "A folder that holds one project or several (Enter to finish)"
        while until_accepted(question, partial(draft_briefs, home), optional=True):
            pass


def _chats(home: Home) -> None:
    """Asks which chat apps to connect, and then offers to enrol an authenticator app."""
    say("Your page has a chat of its own, and can notify you. A chat app can do both too.")
    if bots := home.settings().bots:
        say(f"You have {', '.join(bots)}.", "green")
    connect_chats(home)
    _offer_authenticator(home)


def _offer_authenticator(home: Home) -> None:
    """Offers to enrol an authenticator app, if there is a chat app and none is enrolled."""
    settings = home.settings()
    is_missing = not (
        settings.authenticator_secret or variable_for(_AUTHENTICATOR_SETTING) in home.environment
    )
    question = "Enrol an authenticator app, so that a stolen chat cannot approve a risky request?"
    if is_missing and settings.bots.keys() - {SMS} and Confirm.ask(question, default=False):
        _enrol_authenticator(home)


def _enrol_authenticator(home: Home) -> None:
    """Shows a new secret as a QR code, and saves it once the owner's app gives a right code."""
    home.require_no_override(_AUTHENTICATOR_SETTING)
    question = "An authenticator app is enrolled. Replace it?"
    if home.settings().authenticator_secret and not Confirm.ask(question, default=False):
        return
    secret = pyotp.random_base32()
    address = pyotp.TOTP(secret).provisioning_uri("owner", issuer_name="Ringback")
    segno.make_qr(address).terminal(compact=True)
    say(f"Scan that with the app, or type this key into it: {secret}")

    def save(typed: str) -> None:
        if step_of(secret, take_digits(typed)[1], time.time()) is None:
            raise RingbackError("that is not its code; check the time on both devices")
        home.set(_AUTHENTICATOR_SETTING, secret)

    if until_accepted("The code that it shows (Enter to skip)", save, optional=True):
        say("Enrolled. Clear this screen, since its key makes codes.", "green")


_STEPS: dict[str, Step] = {
    "The model": _key,
    "A project": _project,
    "Phone calls (optional)": offer_phone,
    "Chat apps (optional)": _chats,
    "The page on your phone (optional)": offer_address,
}
_ALONE: dict[str, Step] = {
    "key": _key,
    "project": _project,
    "address": choose_address,
    "phone": set_up_phone,
    "pin": choose_pin,
    "chat": _chats,
    "authenticator": _enrol_authenticator,
}

"""`setup`'s questions about the phone and the PIN."""

import re

from rich.prompt import Confirm, Prompt

from ringback_local.commands.base.prompts import ask_for, until_accepted
from ringback_local.machine.cloud import find_deployment
from ringback_local.machine.console import say
from ringback_local.tunnels.programs import PROGRAMS
from ringback_runtime.channels import twilio
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.pin import PIN_FORMAT, is_pin_shaped
from ringback_runtime.settings.schema import Settings


def offer_phone(home: Home) -> None:
    """Sets up the phone if the owner wants it, or has already given a Twilio account."""
    settings = home.settings()
    has_account = bool(settings.twilio_auth_token and settings.twilio_number)
    question = "Set up phone calls? They need a Twilio number, and a tunnel or AWS"
    if has_account or Confirm.ask(question, default=settings.wants_phone):
        set_up_phone(home)


def set_up_phone(home: Home) -> None:
    """Asks for what is missing of the PIN, the owner's number, Twilio and the public address."""
    choose_pin(home, may_replace=False)
    for step in (_own_number, _twilio_account, _twilio_number, _address):
        step(home)


def point_number_here(settings: Settings) -> None:
    """Has Twilio send the number's calls to `public_url`, or raises if a setting is missing."""
    missing = settings.missing_for_phone + ([] if settings.allowed_callers else ["allowed_callers"])
    if missing:
        raise RingbackError(f"{', '.join(missing)} not set; run setup at a terminal, or config.set")
    twilio.point_number_here(settings)
    say(f"{settings.twilio_number} now sends its calls to {settings.public_url}.", "green")


def choose_pin(home: Home, *, may_replace: bool = True) -> None:
    """Asks for a new PIN twice and saves it, in the deployment too if there is one.

    A working PIN is replaced only with `may_replace`, and after two confirmations.
    """
    pin = home.pin()
    if pin.source == "environment":
        say("The PIN comes from RINGBACK_PIN.")
        return
    settings = home.settings()
    deployment = find_deployment(settings) if settings.deployment else None
    if deployment:
        pin = deployment.vault.read()[1]
    if pin.digits and not may_replace:
        say("A PIN is set. To replace it: ringback setup --only pin")
        return
    if pin.source and not (
        Confirm.ask("A PIN is set. Replace it?", default=False)
        and Confirm.ask("The old PIN will stop working. Are you sure?", default=False)
    ):
        return
    while True:
        digits = Prompt.ask(f"Choose a PIN of {PIN_FORMAT}", password=True).strip()
        if not is_pin_shaped(digits):
            say(f"A PIN is {PIN_FORMAT}.", "red")
        elif Prompt.ask("Type it again", password=True).strip() != digits:
            say("Those did not match.", "red")
        else:
            if deployment:
                from ringback_infra.lifecycle import replace_pin

                replace_pin(deployment, digits)
            home.pin_file.replace(digits)
            say("The PIN is set.", "green")
            return


def _own_number(home: Home) -> None:
    """Asks for the owner's phone number, if need be, as the allowed caller and the one to ring."""
    if not home.settings().allowed_callers:
        ask_for(home, "allowed_callers", "Your phone number, with + and the country code")
    if not home.settings().owner_number and home.settings().allowed_callers:
        home.set("owner_number", home.settings().allowed_callers[0])


def _twilio_account(home: Home) -> None:
    """Asks for the Twilio account's SID and token until Twilio accepts them."""
    names = {"twilio_account_sid": "Twilio account SID", "twilio_auth_token": "Twilio auth token"}
    asking = [name for name in names if not getattr(home.settings(), name)]
    while True:
        for name in asking:
            ask_for(home, name, names[name])
        try:
            twilio.list_numbers(home.settings())
        except ServiceFailure as failure:
            if failure.outcome not in ("refused", "unauthorised"):
                raise
            say(f"{failure}.", "red")
            asking = list(names)
        else:
            return


def _twilio_number(home: Home) -> None:
    """Asks which of the Twilio account's numbers to use, unless one of them is already set."""
    numbers = [each.number for each in twilio.list_numbers(home.settings())]
    if not numbers:
        raise RingbackError("the Twilio account has no number; get one, then run setup again")
    while home.settings().twilio_number not in numbers:
        say(f"The account has: {', '.join(numbers)}. The one you choose will stop going elsewhere.")
        ask_for(home, "twilio_number", "Which number is Ringback's", default=numbers[0])


def _address(home: Home) -> None:
    """Asks for a tunnel's name or a public URL, unless Twilio already has a way to reach here."""
    settings = home.settings()
    if settings.public_url or settings.deployment or settings.tunnel:
        return

    def save(typed: str) -> None:
        name = "public_url" if re.search("[.:]", typed) else "tunnel"
        home.require_no_override(name)
        home.set(name, typed)

    say(f"Twilio needs a tunnel. Ringback can run one of these for you: {', '.join(PROGRAMS)}.")
    question = "Its name, or your own tunnel's https address (Enter to use AWS)"
    until_accepted(question, save, optional=True)

"""`setup`'s questions about the phone and the PIN."""

from rich.prompt import Confirm, Prompt

from ringback_local.commands.base.prompts import ask_for
from ringback_local.commands.setup.address import ask_for_address
from ringback_local.machine.cloud import find_deployment
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_runtime import old_pin
from ringback_runtime.channels import twilio
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.pin import PIN_FORMAT, is_pin_shaped
from ringback_runtime.settings.schema import Settings
from ringback_runtime.text.literal import visible

_WHAT_ENDS = "The old PIN will stop working, and schedules made on calls will end."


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
    own, settings = home.pin(), home.settings()
    deployment = find_deployment(settings) if settings.deployment else None
    pin = deployment.vault.read()[1] if deployment else own
    given = own.digits if own.source == "environment" else None
    if given and (pin.source is None or pin.matches(given)):
        say("The PIN comes from RINGBACK_PIN.")
        return
    if pin.digits and not may_replace:
        say("A PIN is set. To replace it: ringback setup --only pin")
        return
    question = f"A PIN is set. Replace it{' with RINGBACK_PIN' if given else ''}?"
    if pin.source and not (
        Confirm.ask(question, default=False)
        and Confirm.ask(f"{_WHAT_ENDS} Are you sure?", default=False)
    ):
        return
    digits = given or _typed_twice()
    if deployment:
        from ringback_infra.lifecycle import replace_pin

        ended = replace_pin(deployment, digits)
        if not given:
            home.pin_file.replace(digits)
    else:
        ended = _replace_here(home, digits)
    say("The PIN is set.", "green")
    if ended:
        say(visible(ended), "yellow")


def _typed_twice() -> str:
    """Asks for a new PIN until the same well-formed one has been typed twice."""
    while True:
        digits = Prompt.ask(f"Choose a PIN of {PIN_FORMAT}", password=True).strip()
        if not is_pin_shaped(digits):
            say(f"A PIN is {PIN_FORMAT}.", "red")
        elif Prompt.ask("Type it again", password=True).strip() != digits:
            say("Those did not match.", "red")
        else:
            return digits


def _replace_here(home: Home, digits: str) -> str:
    """Saves this machine's PIN, and returns words that say what ended with an old one."""
    if home.pin().source is None:
        home.pin_file.replace(digits)
        return ""
    installation = Installation(home.environment)
    # Data from an earlier release has yet to learn which PIN was the old one.
    ended = old_pin.end_what_it_earned(installation.context())
    home.pin_file.replace(digits)
    return old_pin.end_what_it_earned(installation.context()) or ended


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
    say("Twilio needs an address at which to reach Ringback.")
    ask_for_address(home, "to use AWS")

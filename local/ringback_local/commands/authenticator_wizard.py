"""The step of `setup` that enrols an authenticator app."""

import time

import pyotp
import segno
from rich.prompt import Confirm

from ringback_local.commands.asking import until_accepted
from ringback_local.commands.output import say
from ringback_runtime.access.authenticator import step_of
from ringback_runtime.chat.verdicts.parse import take_digits
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import SMS
from ringback_runtime.settings.home import Home, variable_for

_SETTING = "authenticator_secret"


def offer_authenticator(home: Home) -> None:
    settings = home.settings()
    is_missing = not (settings.authenticator_secret or variable_for(_SETTING) in home.environment)
    question = "Enrol an authenticator app, so that a stolen chat cannot approve a risky request?"
    if is_missing and settings.bots.keys() - {SMS} and Confirm.ask(question, default=False):
        enrol_authenticator(home)


def enrol_authenticator(home: Home) -> None:
    """Nothing is saved until the app has given a right code."""
    home.require_no_override(_SETTING)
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
        home.set(_SETTING, secret)

    if until_accepted("The code that it shows (Enter to skip)", save, optional=True):
        say("Enrolled. Clear this screen, since its key makes codes.", "green")

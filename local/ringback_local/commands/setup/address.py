"""`setup`'s question about the address at which a phone, and Twilio, reach Ringback."""

import os
import re
import shutil
from functools import partial

from ringback_local.commands.base.prompts import until_accepted
from ringback_local.machine.console import say
from ringback_local.tunnels.programs import PROGRAMS
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.address import COST_OF_CHANGING, has_lasting_address
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings

_CHOICES = (
    "Ringback can run a tunnel for you:",
    "  tailscale    The best choice. Its address lasts, and an account is free.",
    "  ngrok        Its address lasts, but an open page soon uses up the free plan's requests.",
    "  cloudflared  For a quick try. It needs no account, but its address changes at each start.",
)


def offer_address(home: Home) -> None:
    """Asks for an address, unless Ringback already has one that lasts."""
    settings = home.settings()
    if (known := settings.public_url or settings.tunnel) and has_lasting_address(settings):
        say(f"You have {known}. To change that: ringback setup --only address", "green")
    elif has_chosen_aws(settings):
        say("A deployment on AWS has an address that lasts.", "green")
    else:
        choose_address(home)


def has_chosen_aws(settings: Settings) -> bool:
    """Returns whether the phone was set up with no address, which leaves only AWS to give one."""
    return settings.missing_for_phone == ["public_url"] and not settings.tunnel


def choose_address(home: Home) -> None:
    """Asks for a tunnel's name or a public URL, in place of any that is set."""
    settings = home.settings()
    if settings.deployment:
        say("Your deployment's address lasts.", "green")
        return
    if not has_lasting_address(settings):
        say(f"Your page's address will change. {COST_OF_CHANGING}", "yellow")
    say("To use your page on a phone, with notifications and passkeys, give it a lasting address.")
    ask_for_address(home, "to skip")


def ask_for_address(home: Home, purpose_of_enter: str) -> None:
    """Lists the tunnels, best first, and saves the one that is chosen, or the owner's own URL."""
    for line in _CHOICES:
        say(line)
    question = f"Its name, or your own tunnel's https address (Enter {purpose_of_enter})"
    until_accepted(question, partial(_save, home), optional=True)


def _save(home: Home, typed: str) -> None:
    """Saves a tunnel or a URL, clears the other, and says what is still needed."""
    had_tunnel = home.settings().tunnel is not None
    home.require_no_override("public_url", "tunnel")
    if re.search("[.:]", typed):
        home.set("public_url", typed)
        home.set("tunnel", "")
    elif typed.strip().lower() not in PROGRAMS:
        raise RingbackError("type one of those names, or an https address")
    else:
        home.set("tunnel", typed)
        if not had_tunnel:  # A tunnel clears its own.
            home.set("public_url", "")
    settings = home.settings()
    if not has_lasting_address(settings):
        say(f"That address will change. {COST_OF_CHANGING}", "yellow")
    if (name := settings.tunnel) and not shutil.which(
        name, path=home.environment.get("PATH", os.defpath)
    ):
        say(f"{name} is not installed yet; {PROGRAMS[name].install_hint}", "yellow")

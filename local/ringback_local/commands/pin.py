"""The `pin` commands, which show the PIN's state and unlock it. Only `setup` changes the PIN."""

import os
from datetime import datetime
from typing import get_args

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_runtime.access import guesses


@command(json=JSON_HELP)
def status(_: Context, json: bool = False) -> None:
    """Say where the PIN comes from, and whether entry is locked."""
    installation = Installation(os.environ)
    if json:
        source = installation.context().pin.source
        print_json({"source": source, "locked": lock_ends(installation) is not None})
    else:
        say(describe_pin(installation))


@command()
def unlock(_: Context) -> None:
    """Clear the locks and the counts of wrong PINs and authenticator codes."""
    Installation(os.environ).context().transact(guesses.unlock)
    say("PIN entry is unlocked.")


def lock_ends(installation: Installation) -> float | None:
    """Returns when the last lock caused by wrong guesses ends, or None if nothing is locked."""
    view = installation.context().read()
    ends = (guesses.locked_until(view, direction) for direction in get_args(guesses.Direction))
    return max(filter(None, ends), default=None)


def describe_pin(installation: Installation) -> str:
    """Returns, in words, where the PIN comes from, and whether it is missing, damaged or locked."""
    pin, path = installation.context().pin, installation.home.pin_file.path
    if pin.source is None:
        return "no PIN is set; run: ringback setup --only pin"
    if pin.digits is None and pin.source != "deployment":
        return f"{path} is damaged, so no PIN works; run: ringback setup --only pin"
    words = f"the PIN comes from the file {path}"
    if pin.source == "environment":
        words = "the PIN comes from RINGBACK_PIN in the environment"
    elif pin.source == "deployment":
        words = "the PIN is kept by the deployment"
    if ends := lock_ends(installation):
        until = datetime.fromtimestamp(ends).astimezone()
        return f"{words}; entry is locked until {until:%H:%M}, or run: ringback pin.unlock"
    return words

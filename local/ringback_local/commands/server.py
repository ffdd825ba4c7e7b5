"""Carries out `serve`. It imports no invoke, which a server would then hold in memory."""

import os
import sys
from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.server.web_process import WebProcess
from ringback_local.upgrades.rollback import take_data_back
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.validation import validated


def run_server(tunnel: str = "") -> None:
    """Starts the web process, and then supervises it and all the rest until stopped."""
    if name := Home(os.environ).settings().deployment:
        raise RingbackError(
            f"this machine has joined the deployment {name}, so run: ringback worker;"
            " to leave it, run: ringback config.set deployment ''"
        )
    if tunnel:  # In the environment, so that it outlasts a restart.
        os.environ["RINGBACK_TUNNEL"] = validated({"tunnel": tunnel}).tunnel or ""
    take_data_back(os.environ)
    with WebProcess(os.environ) as web:
        from ringback_local.server import supervisor

        installation = Installation(os.environ)
        # Anywhere but at a terminal, standard output is a log.
        welcome = partial(_show_link, installation) if sys.stdout.isatty() else None
        supervisor.serve(installation, web, welcome)


def _show_link(installation: Installation) -> None:
    """Prints a sign-in link to the page, importing the code for that only now."""
    # A service need not hold its libraries.
    from ringback_local.commands.sign_in_link import show_link

    show_link(installation)

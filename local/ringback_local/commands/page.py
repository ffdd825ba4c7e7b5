"""The command that signs a browser in to the owner's page."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.sign_in_link import show_link
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import is_serving
from ringback_runtime.errors import RingbackError


@command(
    "open",
    local="Give this machine's own address, even if there is a public one.",
    passkey="Let that browser also make a passkey, to sign in again and confirm risky requests.",
)
def open_(_: Context, local: bool = False, passkey: bool = False) -> None:
    """Print a link that signs one browser in to your page, and its QR code."""
    installation = Installation(os.environ)
    if installation.deployment and local:
        raise RingbackError("a deployment's page is not on this machine; leave out --local")
    if not (installation.deployment or is_serving(installation.data_dir)):
        raise RingbackError("Ringback is not running; start it with: ringback serve")
    show_link(installation, is_local=local, enrols=passkey)

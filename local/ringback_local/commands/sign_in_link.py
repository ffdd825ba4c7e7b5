"""Prints a link that signs a browser in to the page. It goes to standard output, never to a log."""

from functools import partial

from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_runtime.access.browsers import INVITATION_SECONDS, invite
from ringback_runtime.access.passkeys import host_of, require_room_at, usable_at
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.address import COST_OF_CHANGING, has_lasting_address
from ringback_runtime.settings.schema import Settings

_SET_UP = "ringback setup --only address"
_LOOPBACK_OF = {
    **dict.fromkeys(("127.0.0.1", "localhost", "0.0.0.0"), "127.0.0.1"),
    **dict.fromkeys(("::1", "::"), "[::1]"),
}


def show_link(installation: Installation, *, is_local: bool = False, enrols: bool = False) -> None:
    """Makes a single-use sign-in link to the page, and prints it with its QR code.

    With `enrols`, the link also lets its browser make a passkey.
    """
    import segno

    context = installation.context()
    public = None if is_local else context.settings.public_url
    if installation.deployment and not public:
        raise RingbackError("the deployment has been taken down; run: ringback deploy")
    by_name = enrols or bool(usable_at(context.read(), "http://localhost"))
    address = public or _own_address(context.settings, by_name=by_name)
    if enrols:
        require_room_at(context.read(), address)
    # After the #, the token reaches no proxy's log, and no link preview spends it.
    link = f"{address}/#sign-in/{context.transact(partial(invite, enrols=enrols))}"
    segno.make_qr(link).terminal(compact=True)
    say(f"Open your page with this link. It works once, for {INVITATION_SECONDS // 60} minutes.")
    say(link, "bold")
    if enrols:
        say(f"It can make one passkey, which will work only at {host_of(address)}.")
        say("From then on, a second tap allows no risky request, there or in any chat.")
    elif not context.settings.public_url:
        say(f"It works only on this machine. For your phone, run: {_SET_UP}")
    elif public and not has_lasting_address(context.settings):
        advice = f"For one that lasts, run: {_SET_UP}"
        say(f"This address will change. {COST_OF_CHANGING} {advice}", "yellow")


def _own_address(settings: Settings, *, by_name: bool) -> str:
    """Returns the page's loopback URL, or raises if the server does not listen on loopback.

    `by_name` gives localhost, since no passkey can be bound to an IP address.
    """
    if settings.host not in _LOOPBACK_OF:
        raise RingbackError(f"the page needs https on {settings.host}; set public_url")
    return f"http://{'localhost' if by_name else _LOOPBACK_OF[settings.host]}:{settings.port}"

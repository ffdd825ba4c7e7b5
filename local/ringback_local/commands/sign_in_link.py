"""Prints a link that signs a browser in to the page. It goes to standard output, never to a log."""

from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_runtime.access.browsers import INVITATION_SECONDS, invite
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings

_LOOPBACK_OF = {
    **dict.fromkeys(("127.0.0.1", "localhost", "0.0.0.0"), "127.0.0.1"),
    **dict.fromkeys(("::1", "::"), "[::1]"),
}


def show_link(installation: Installation, *, is_local: bool = False) -> None:
    """Makes a single-use sign-in link to the page, and prints it with its QR code."""
    import segno

    context = installation.context()
    public = None if is_local else context.settings.public_url
    if installation.deployment and not public:
        raise RingbackError("the deployment has been taken down; run: ringback deploy")
    # After the #, the token reaches no proxy's log, and no link preview spends it.
    link = f"{public or _own_address(context.settings)}/#sign-in/{context.transact(invite)}"
    segno.make_qr(link).terminal(compact=True)
    say(f"Open your page with this link. It works once, for {INVITATION_SECONDS // 60} minutes.")
    say(link, "bold")
    if not context.settings.public_url:
        say("It works only on this machine. For your phone, set tunnel to cloudflared and restart.")


def _own_address(settings: Settings) -> str:
    """Returns the page's loopback URL, or raises if the server does not listen on loopback."""
    if settings.host not in _LOOPBACK_OF:
        raise RingbackError(f"the page needs https on {settings.host}; set public_url")
    return f"http://{_LOOPBACK_OF[settings.host]}:{settings.port}"

"""Tells whether the page's address lasts, and says what it costs if it does not.

A browser ties a sign-in, an installed app, its notifications and its passkeys to one address.
"""

from urllib.parse import urlsplit

from ringback_runtime.settings.schema import Settings

COST_OF_CHANGING = (
    "Each time that it changes, you must sign in again, and the installed app, its notifications"
    " and your passkeys stop working."
)
ADDRESS_ADVICE = (
    f"This page's address will change. {COST_OF_CHANGING}"
    " For one that lasts, run: ringback setup --only address"
)

_QUICK_TUNNEL = "cloudflared"
# The domains under which tunnels hand out a new name each time that they connect.
_CHANGING_DOMAINS = (
    *(".trycloudflare.com", ".lhr.life", ".serveousercontent.com"),
    *(".free.pinggy.link", ".tunnelmole.net"),
)


def has_lasting_address(settings: Settings) -> bool:
    """Returns whether the page will still be at the same address after a restart.

    That holds for a page that is only on this machine, though no phone can reach it.
    """
    if settings.tunnel == _QUICK_TUNNEL and not settings.deployment:
        return False
    host = urlsplit(settings.public_url or "").hostname or ""
    return not host.rstrip(".").endswith(_CHANGING_DOMAINS)

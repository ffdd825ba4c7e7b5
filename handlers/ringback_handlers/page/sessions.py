"""Ensures that the page's requests come from its own origin, and signs browsers in and out.

A signed-in browser holds two secrets. One travels in a cookie, and the other in a header.
"""

import hashlib
import re
from http import HTTPStatus

from ringback_handlers.events import HttpReply, HttpRequest, Refused
from ringback_handlers.page.request import Operations, PageRequest, SignedOut, as_json
from ringback_runtime.access import browsers
from ringback_runtime.actions.action import Arguments
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction

_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
# In this order, since each user agent also names those that it descends from.
_BROWSERS = {
    "Edg": "Edge",
    "Firefox|FxiOS": "Firefox",
    "Chrome|CriOS": "Chrome",
    "Safari": "Safari",
}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


# The token from a sign-in link.
class _Invited(Arguments):
    token: str


def require_own_host(request: HttpRequest, settings: Settings) -> None:
    """Refuses the request unless its Host is loopback or that of `public_url`.

    Otherwise another site could point its own name at this machine, and be served the page.
    """
    host = request.headers.get("host", "").lower()
    public = _public_origin(settings)
    if not (_LOOPBACK_HOST.fullmatch(host) or (public and host == public.partition("://")[2])):
        raise Refused(HTTPStatus.MISDIRECTED_REQUEST, "the page's Host is not that of public_url")


def proof_in(request: HttpRequest, settings: Settings) -> browsers.Proof:
    """Returns the request's origin and the browser's two secrets, or refuses a foreign Origin."""
    host, origin = request.headers.get("host", ""), request.headers.get("origin", "")
    is_local = _LOOPBACK_HOST.fullmatch(host) and origin == f"http://{host}"
    if not (is_local or origin == _public_origin(settings)):
        raise Refused(HTTPStatus.FORBIDDEN, "the request's Origin is not the page's")
    # The standard parser gives up at another program's malformed cookie.
    pairs = (each.strip().partition("=") for each in request.headers.get("cookie", "").split(";"))
    cookie = next((value for name, _, value in pairs if name == _cookie_name(origin)), "")
    return browsers.Proof(origin, cookie, request.headers.get("x-ringback-key", ""))


def sign_in(page: PageRequest) -> HttpReply:
    """Exchanges a sign-in link's token for the browser's two secrets: a cookie and a header key."""
    token, address = page.body(_Invited).token, page.proof.address
    name = _name_of(page.request.headers.get("user-agent", ""))

    def admit(tx: Transaction) -> browsers.Proof | None:
        schedules = timetable_of(tx).schedules.values()
        makers = {each.origin.sender for each in schedules if each.origin}
        return browsers.sign_in(tx, token, address, name, spared=makers)

    if (proof := page.context.transact(admit)) is None:
        raise SignedOut("that link has been used, or has expired")
    secure = "; Secure" if address.startswith("https:") else ""
    cookie = (
        f"{_cookie_name(address)}={proof.cookie}; Max-Age={browsers.SESSION_SECONDS}; Path=/;"
        f" HttpOnly; SameSite=Strict{secure}"
    )
    return as_json({"key": proof.header}, headers={"set-cookie": cookie})


def sign_out(page: PageRequest) -> None:
    page.transact(lambda tx: browsers.sign_out(tx, page.admit(tx).sender))


def _cookie_name(address: str) -> str:
    """Returns the name of the session cookie for the page at this origin.

    Safari keeps no secure cookie for loopback, where all the ports also share their cookies, so
    there each origin gets a plain name of its own.
    """
    if address.startswith("https:"):
        return "__Host-ringback"
    return f"ringback-{hashlib.sha256(address.encode()).hexdigest()[:8]}"


def _public_origin(settings: Settings) -> str | None:
    """Returns the origin of `public_url` as a browser would send it, if that is set."""
    url = settings.public_url
    return url and "/".join(url.split("/")[:3]).removesuffix(":443")


def _name_of(user_agent: str) -> str:
    """Returns a short name for a browser, such as "Firefox on Linux"."""
    found = (name for pattern, name in _BROWSERS.items() if re.search(pattern, user_agent))
    system = next((f" on {each}" for each in _SYSTEMS if each in user_agent), "")
    return next(found, "A browser") + system


OPERATIONS: Operations = {"sign-out": sign_out}
OPEN = {"sign-in": sign_in}
"""The operations that need no sign-in. Their names begin "sign-in"."""

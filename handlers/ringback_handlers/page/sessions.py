"""Where a request may come from, and how a browser's two secrets travel."""

import hashlib
import re
from http import HTTPStatus

from ringback_handlers.events import HttpReply, HttpRequest, Refused
from ringback_handlers.page.request import PageRequest, SignedOut, as_json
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


class _Invited(Arguments):
    token: str


def require_own_host(request: HttpRequest, settings: Settings) -> None:
    """Or a site could point its own name at this machine, and be served the page."""
    host = request.headers.get("host", "").lower()
    public = _public_origin(settings)
    if not (_LOOPBACK_HOST.fullmatch(host) or (public and host == public.partition("://")[2])):
        raise Refused(HTTPStatus.MISDIRECTED_REQUEST, "the page's Host is not that of public_url")


def proof_in(request: HttpRequest, settings: Settings) -> browsers.Proof:
    host, origin = request.headers.get("host", ""), request.headers.get("origin", "")
    is_local = _LOOPBACK_HOST.fullmatch(host) and origin == f"http://{host}"
    if not (is_local or origin == _public_origin(settings)):
        raise Refused(HTTPStatus.FORBIDDEN, "the request's Origin is not the page's")
    # The standard parser gives up at another program's malformed cookie.
    pairs = (each.strip().partition("=") for each in request.headers.get("cookie", "").split(";"))
    cookie = next((value for name, _, value in pairs if name == _cookie_name(origin)), "")
    return browsers.Proof(origin, cookie, request.headers.get("x-ringback-key", ""))


def sign_in(visit: PageRequest) -> HttpReply:
    token, address = visit.body(_Invited).token, visit.proof.address
    name = _name_of(visit.request.headers.get("user-agent", ""))

    def admit(tx: Transaction) -> browsers.Proof | None:
        schedules = timetable_of(tx).schedules.values()
        makers = {each.origin.sender for each in schedules if each.origin}
        return browsers.sign_in(tx, token, address, name, spared=makers)

    if (proof := visit.context.transact(admit)) is None:
        raise SignedOut("that link has been used, or has expired")
    cookie = (
        f"{_cookie_name(address)}={proof.cookie}; Max-Age={browsers.SESSION_SECONDS}; Path=/;"
        f" HttpOnly; SameSite=Strict{'; Secure' * address.startswith('https:')}"
    )
    return as_json({"key": proof.header}, headers={"set-cookie": cookie})


def sign_out(visit: PageRequest) -> None:
    visit.transact(lambda tx: browsers.sign_out(tx, visit.admit(tx).sender))


def _cookie_name(address: str) -> str:
    """Safari keeps no secure cookie for loopback, where all the ports also share their cookies."""
    if address.startswith("https:"):
        return "__Host-ringback"
    return f"ringback-{hashlib.sha256(address.encode()).hexdigest()[:8]}"


def _public_origin(settings: Settings) -> str | None:
    url = settings.public_url
    return url and "/".join(url.split("/")[:3]).removesuffix(":443")


def _name_of(user_agent: str) -> str:
    found = (name for pattern, name in _BROWSERS.items() if re.search(pattern, user_agent))
    system = next((f" on {each}" for each in _SYSTEMS if each in user_agent), "")
    return next(found, "A browser") + system

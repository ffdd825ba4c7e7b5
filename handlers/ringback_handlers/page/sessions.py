"""Ensures that the page's requests come from its own origin, and signs browsers in and out.

A signed-in browser holds two secrets. One travels in a cookie, and the other in a header.
"""

import hashlib
import re
from http import HTTPStatus
from operator import itemgetter
from typing import Any

from ringback_handlers.events import HttpReply, HttpRequest, Refused
from ringback_handlers.page.passkeys import SignedBody, offer_enrolment
from ringback_handlers.page.request import Operations, PageRequest, SignedOut, as_json
from ringback_runtime.access import browsers, passkeys
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.senders import access_of
from ringback_runtime.actions.action import Arguments
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.settings.address import has_lasting_address
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import legible

_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
# In this order, since each user agent also names those that it descends from.
_BROWSERS = {
    "Edg": "Edge",
    "Firefox|FxiOS": "Firefox",
    "Chrome|CriOS": "Chrome",
    "Safari": "Safari",
}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")
_LONGEST_NAME = 40
# The cookie outlasts the session, so that its holder can be told why that ended.
_COOKIE_SECONDS = 400 * 24 * 3600
_SIGN_IN = ("sign in",)


# The token from a sign-in link.
class _Invited(Arguments):
    token: str


class _Named(Arguments):
    name: str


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
    """Exchanges a sign-in link's token for the browser's two secrets: a cookie and a header key.

    For a link that enrols, the reply also holds the options with which to make a passkey.
    """
    token = page.body(_Invited).token

    def admit(tx: Transaction) -> HttpReply:
        enrols = browsers.take_invitation(tx, token, enrols=True)
        if not (enrols or browsers.take_invitation(tx, token, enrols=False)):
            raise SignedOut("that link has been used, or has expired")
        proof = page.proof if browsers.renew(tx, page.proof) else _pair(page, tx)
        return _welcome(proof, enrolment=offer_enrolment(tx, proof) if enrols else None)

    return page.context.transact(admit)


def give_challenge(page: PageRequest) -> HttpReply:
    """Returns what a passkey must sign to sign a browser in, whether or not there is any."""
    view, address = page.context.read(), page.proof.address
    return as_json(passkeys.request_options(view, address, _SIGN_IN, names_them=False))


def sign_in_with_passkey(page: PageRequest) -> HttpReply:
    """Exchanges a passkey's signature for the browser's two secrets."""
    signed = page.body(SignedBody).signed

    def admit(tx: Transaction) -> HttpReply:
        passkey = passkeys.verify(tx, signed, page.proof.address, _SIGN_IN)
        return _welcome(_pair(page, tx, passkey))

    return page.context.transact(admit)


def sign_out(page: PageRequest) -> None:
    page.transact(lambda tx: browsers.sign_out(tx, page.admit(tx).sender))


def list_browsers(page: PageRequest) -> dict[str, Any]:
    """Returns the browsers that are signed in, with this one first, and the owner's passkeys."""
    view = page.read()
    this, enrolled = page.admit(view).sender, passkeys.passkeys_of(view).enrolled
    working = {name for name, each in enrolled.items() if not each.why_unusable(view)}
    listed = [
        {
            "id": who,
            "name": each.nickname or each.name,
            "kind": each.name,
            "address": each.session.address,
            "since": each.session.begun_at,
            "seen": view.now if who == this else each.session.seen_at or each.session.begun_at,
            "has_passkey": not working.isdisjoint(each.passkeys),
            "is_this": who == this,
        }
        for who, each in access_of(view, PAGE.bot).paired.items()
        if each.session and each.is_signed_in(view)
    ]
    shown = {"name", "host", "made_at", "used_at"}
    return {
        "browsers": sorted(listed, key=itemgetter("is_this", "seen"), reverse=True),
        "passkeys": [
            {"id": name, "problem": each.why_unusable(view), **each.model_dump(include=shown)}
            for name, each in enrolled.items()
        ],
        "address_lasts": has_lasting_address(view.settings),
    }


def rename_browser(page: PageRequest) -> None:
    """Renames this browser. It can rename no other, or a thief could have the wrong one revoked."""
    name = " ".join(page.body(_Named).name.split())
    if len(name) > _LONGEST_NAME or legible(name) != name:
        raise RingbackError(f"a name has at most {_LONGEST_NAME} characters, and no hidden ones")
    page.transact(lambda tx: browsers.rename(tx, page.admit(tx).sender, name))


def _pair(page: PageRequest, tx: Transaction, passkey: str | None = None) -> browsers.Proof:
    """Pairs the browser that made this request, keeping those whose schedules would end."""
    name = _name_of(page.request.headers.get("user-agent", ""))
    makers = {each.origin.sender for each in timetable_of(tx).schedules.values() if each.origin}
    return browsers.pair(tx, page.proof.address, name, spared=makers, passkey=passkey)


def _welcome(proof: browsers.Proof, **more: object) -> HttpReply:
    """Returns the reply that gives a browser its secrets."""
    secure = "; Secure" if proof.address.startswith("https:") else ""
    cookie = (
        f"{_cookie_name(proof.address)}={proof.cookie}; Max-Age={_COOKIE_SECONDS}; Path=/;"
        f" HttpOnly; SameSite=Strict{secure}"
    )
    return as_json({"key": proof.header, **more}, headers={"set-cookie": cookie})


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


OPEN = {
    "sign-in": sign_in,
    "sign-in-challenge": give_challenge,
    "sign-in-with-passkey": sign_in_with_passkey,
}
"""The operations that need no sign-in. Their names begin "sign-in"."""
OPERATIONS: Operations = {
    "sign-out": sign_out,
    "browsers": list_browsers,
    "rename-browser": rename_browser,
}

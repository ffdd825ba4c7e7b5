"""Signs browsers in to the owner's page, and admits only those that hold both of their secrets.

One secret is a cookie, which scripts cannot read. The other is a header, which no other site can
send, and which does not leak to other ports as a cookie does. Each browser is a paired sender, and
they all share one chat.
"""

import hashlib
import hmac
import secrets
from collections.abc import Container
from dataclasses import dataclass, field

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_void, require_open
from ringback_runtime.access.origin import PAGE, Origin
from ringback_runtime.access.senders import Member, Session, access_of, caller_for
from ringback_runtime.access.trust import Caller
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

INVITATION_SECONDS = 600
SESSION_SECONDS = 30 * 24 * 3600

_MOST_INVITATIONS = 5
_MOST_BROWSERS = 20
_KEY = "open"


class Invitations(Record):
    """The sign-in links that have been issued and not yet used."""

    kind = "invitations"

    key: str = _KEY
    made_at: dict[str, float] = {}
    """When each link was made, by the digest of its token."""


@dataclass(frozen=True)
class Proof:
    """The address and two secrets with which a browser proves that it is signed in."""

    address: str
    """Where the browser loaded the page from."""
    cookie: str = field(repr=False)
    header: str = field(repr=False)

    @property
    def digest(self) -> str:
        """A hash of all three parts, which is stored in place of the secrets."""
        return _digest("".join(map(_digest, (self.address, self.cookie, self.header))))


def invite(tx: Transaction) -> str:
    """Returns the token for a new one-time sign-in link. Only a terminal command may call this."""
    require_open(tx)
    invitations, token = _invitations(tx), secrets.token_urlsafe(24)
    latest = [*invitations.made_at.items(), (_digest(token), tx.now)]
    invitations.made_at = dict(latest[-_MOST_INVITATIONS:])
    tx.put(invitations)
    return token


def sign_in(
    tx: Transaction, token: str, address: str, name: str, *, spared: Container[str]
) -> Proof | None:
    """Pairs a new browser and returns its secrets, or None if the link's token is not valid.

    When there are too many browsers, one is unpaired to make room, but never one in `spared`.
    """
    invitations = _invitations(tx)
    if invitations.made_at.pop(_digest(token), None) is None:
        return None
    tx.put(invitations)
    proof = Proof(address, secrets.token_urlsafe(32), secrets.token_urlsafe(32))
    session = Session(
        digest=proof.digest, address=address, begun_at=tx.now, expires_at=tx.now + SESSION_SECONDS
    )
    access, browser = access_of(tx, PAGE.bot), f"browser-{secrets.token_hex(3)}"
    if len(others := [who for who in access.paired if who not in spared]) >= _MOST_BROWSERS:
        # One that is signed out goes first, and otherwise the oldest.
        del access.paired[min(others, key=lambda who: access.paired[who].is_signed_in(tx))]
    access.policy = "allowlist"  # No stranger here is offered a pairing code.
    access.paired[browser] = Member(name=name, chat=PAGE.chat, session=session)
    tx.put(access)
    audit.record(tx, "switched", f"{browser} on {PAGE.bot}", f"signed in: {name}, at {address}")
    return proof


def caller_with(tx: Transaction, proof: Proof) -> Caller | None:
    """Returns the caller for the signed-in browser that `proof` belongs to, if there is one."""
    for browser, member in access_of(tx, PAGE.bot).paired.items():
        is_theirs = member.session and hmac.compare_digest(member.session.digest, proof.digest)
        if is_theirs and member.is_signed_in(tx):
            return caller_for(tx, Origin(place=PAGE, sender=browser, at=tx.now))
    return None


def sign_out(tx: Transaction, browser: str) -> None:
    """Ends a browser's session. It stays paired, so that the schedules which it made go on."""
    access = access_of(tx, PAGE.bot)
    access.paired[browser].session = None
    tx.put(access)
    audit.record(tx, "switched", f"{browser} on {PAGE.bot}", "signed out")


def _invitations(tx: Transaction) -> Invitations:
    """Loads the sign-in links, leaving out those that have expired or that a lockdown voided."""
    invitations = tx.get(Invitations, _KEY) or Invitations()
    every = invitations.made_at.items()
    invitations.made_at = {
        key: at for key, at in every if tx.now < at + INVITATION_SECONDS and not is_void(tx, at)
    }
    return invitations


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

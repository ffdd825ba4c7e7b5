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
from ringback_runtime.access.passkeys import passkeys_of
from ringback_runtime.access.senders import (
    Access,
    Departure,
    Member,
    Session,
    access_of,
    caller_for,
)
from ringback_runtime.access.trust import Caller
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

INVITATION_SECONDS = 600
SESSION_SECONDS = 30 * 24 * 3600
SEEN_SECONDS = 300

_MOST_INVITATIONS = 5
_MOST_BROWSERS = 20
_MOST_DEPARTED = 40
_KEY = "open"
_REASONS: dict[Departure, str] = {
    "signed out": "you signed out in this browser",
    "revoked": "this browser was revoked at the terminal",
    "passkey revoked": "the passkey that signed this browser in was revoked at the terminal",
    "pushed out": f"this browser made way for a newer one, as only {_MOST_BROWSERS} stay signed in",
    "expired": "this browser's sign-in has expired, as each does after 30 days",
    "void": "Ringback was locked down, which signs every browser out",
}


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


@dataclass(frozen=True)
class Revoked:
    """The ids of all that went with one revocation."""

    browsers: list[str] = field(default_factory=list)
    passkeys: list[str] = field(default_factory=list)


def invite(tx: Transaction, *, enrols: bool = False) -> str:
    """Returns the token for a new one-time sign-in link. Only a terminal command may call this.

    With `enrols`, the browser that opens it may also make one passkey.
    """
    require_open(tx)
    invitations, token = _invitations(tx), secrets.token_urlsafe(24)
    latest = [*invitations.made_at.items(), (_digest_of_link(token, enrols=enrols), tx.now)]
    invitations.made_at = dict(latest[-_MOST_INVITATIONS:])
    tx.put(invitations)
    return token


def take_invitation(tx: Transaction, token: str, *, enrols: bool) -> bool:
    """Uses up a link's token, and returns whether it was a valid one of that kind."""
    invitations = _invitations(tx)
    if invitations.made_at.pop(_digest_of_link(token, enrols=enrols), None) is None:
        return False
    tx.put(invitations)
    return True


def pair(
    tx: Transaction, address: str, name: str, *, spared: Container[str], passkey: str | None = None
) -> Proof:
    """Pairs a new browser, which has given a link or signed with `passkey`. Returns its secrets.

    When there are too many browsers, one is unpaired to make room, but never one in `spared`.
    """
    proof = Proof(address, secrets.token_urlsafe(32), secrets.token_urlsafe(32))
    session = Session(
        digest=proof.digest,
        address=address,
        begun_at=tx.now,
        expires_at=tx.now + SESSION_SECONDS,
        seen_at=tx.now,
    )
    access, browser = access_of(tx, PAGE.bot), f"browser-{secrets.token_hex(3)}"
    if len(others := [who for who in access.paired if who not in spared]) >= _MOST_BROWSERS:
        # One that is signed out goes first, and otherwise the oldest.
        leaving = min(others, key=lambda who: access.paired[who].is_signed_in(tx))
        _end_session(tx, access, access.paired.pop(leaving), "pushed out")
    access.policy = "allowlist"  # No stranger here is offered a pairing code.
    access.paired[browser] = Member(
        name=name,
        chat=PAGE.chat,
        session=session,
        passkeys=[passkey] if passkey else [],
        admitted_by=passkey,
    )
    tx.put(access)
    how = f"signed in with {passkey}" if passkey else "signed in"
    _audit(tx, browser, f"{how}: {name}, at {address}")
    return proof


def renew(tx: Transaction, proof: Proof) -> bool:
    """Starts a signed-in browser's 30 days again, and returns False if it is not signed in.

    So one that opens another link keeps its name, and is not listed twice.
    """
    if not ((caller := caller_with(tx, proof)) and caller.origin):
        return False
    access = access_of(tx, PAGE.bot)
    if session := access.paired[caller.origin.sender].session:
        session.expires_at = tx.now + SESSION_SECONDS
    tx.put(access)
    _audit(tx, caller.origin.sender, "signed in again")
    return True


def caller_with(tx: Transaction, proof: Proof) -> Caller | None:
    """Returns the caller for the signed-in browser that `proof` belongs to, if there is one."""
    for browser, member in access_of(tx, PAGE.bot).paired.items():
        is_theirs = member.session and hmac.compare_digest(member.session.digest, proof.digest)
        if is_theirs and member.is_signed_in(tx):
            return caller_for(tx, Origin(place=PAGE, sender=browser, at=tx.now))
    return None


def why_signed_out(tx: Transaction, proof: Proof) -> str:
    """Returns why a browser is not signed in. Only one that holds a past session's secrets learns.

    The digests are of random secrets, so the time that looking one up takes reveals nothing.
    """
    access = access_of(tx, PAGE.bot)
    lapsed = {
        each.session.digest: _lapse_of(tx, each.session)
        for each in access.paired.values()
        if each.session
    }
    reason = lapsed.get(proof.digest) or access.departed.get(proof.digest)
    return _REASONS[reason] if reason else "this browser is not signed in"


def sign_out(tx: Transaction, browser: str) -> None:
    """Ends a browser's session. It stays paired, so that the schedules which it made go on."""
    access = access_of(tx, PAGE.bot)
    _end_session(tx, access, access.paired[browser], "signed out")
    tx.put(access)
    _audit(tx, browser, "signed out")


def note_seen(tx: Transaction, browser: str) -> None:
    """Records that a browser has the page in view, writing only if the record is getting old."""
    access = access_of(tx, PAGE.bot)
    session = access.paired[browser].session
    if session and session.seen_at <= tx.now - SEEN_SECONDS:
        session.seen_at = tx.now
        tx.put(access)


def rename(tx: Transaction, browser: str, nickname: str) -> None:
    """Sets what a browser is called, or with "" takes that away."""
    access = access_of(tx, PAGE.bot)
    access.paired[browser].nickname = nickname
    tx.put(access)
    _audit(tx, browser, f"renamed: {nickname or access.paired[browser].name}")


def note_passkey(tx: Transaction, browser: str, passkey: str) -> None:
    """Records that a browser holds a passkey, so that revoking the browser cancels it."""
    access, known = access_of(tx, PAGE.bot), passkeys_of(tx).enrolled
    member = access.paired[browser]
    if passkey not in member.passkeys:
        member.passkeys = [*(each for each in member.passkeys if each in known), passkey]
        tx.put(access)


def revoke(tx: Transaction, name: str, by: str) -> Revoked:
    """Unpairs the browser or removes the passkey with this id, and all that it could let back in.

    A browser takes with it the passkeys that it has held, and a passkey the browsers it signed in.
    """
    access, passkeys, revoked = access_of(tx, PAGE.bot), passkeys_of(tx), Revoked()
    waiting = [name]
    while waiting:
        each = waiting.pop()
        if member := access.paired.pop(each, None):
            _end_session(tx, access, member, "revoked" if each == name else "passkey revoked")
            tx.put(access)
            revoked.browsers.append(each)
            waiting += member.passkeys
        elif each in passkeys.enrolled and each not in revoked.passkeys:
            passkeys.enrolled[each].is_revoked = True
            tx.put(passkeys)
            revoked.passkeys.append(each)
            waiting += [who for who, it in access.paired.items() if it.admitted_by == each]
    passkeys.enrolled.pop(name, None)
    if names := [*revoked.browsers, *revoked.passkeys]:
        audit.record(tx, "switched", by, f"revoked {', '.join(names)}")
    return revoked


def _end_session(tx: Transaction, access: Access, member: Member, why: Departure) -> None:
    """Ends a member's session, and keeps why, or why it had already lapsed."""
    if session := member.session:
        latest = [*access.departed.items(), (session.digest, _lapse_of(tx, session) or why)]
        access.departed, member.session = dict(latest[-_MOST_DEPARTED:]), None


def _lapse_of(tx: Transaction, session: Session) -> Departure | None:
    """Returns why a session that nobody has ended no longer counts, or None if it does."""
    if session.expires_at <= tx.now:
        return "expired"
    return "void" if is_void(tx, session.begun_at) else None


def _audit(tx: Transaction, browser: str, detail: str) -> None:
    audit.record(tx, "switched", f"{browser} on {PAGE.bot}", detail)


def _invitations(tx: Transaction) -> Invitations:
    """Loads the sign-in links, leaving out those that have expired or that a lockdown voided."""
    invitations = tx.get(Invitations, _KEY) or Invitations()
    every = invitations.made_at.items()
    invitations.made_at = {
        key: at for key, at in every if tx.now < at + INVITATION_SECONDS and not is_void(tx, at)
    }
    return invitations


def _digest_of_link(token: str, *, enrols: bool) -> str:
    """Returns what is stored for a link. No token of one kind has the digest of the other's."""
    return f"{_digest(token)}+passkey" if enrols else _digest(token)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()

"""Keeps the owner's passkeys, and accepts a signature only for the purpose that it was asked for.

A challenge is a nonce, an expiry time and a keyed digest of those and its purpose. So giving one
out stores nothing, and a stranger at the door can neither cost a write nor displace the owner's.
It is recorded once it has been answered, and counts only once.

A passkey that has stopped working still counts as a second factor until the terminal removes it.
Otherwise a thief could get back to a second tap by sending "lockdown".
"""

import base64
import hashlib
import hmac
import ipaddress
import secrets
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.address import has_lasting_address
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

CHALLENGE_SECONDS = 120
ENROLMENT_SECONDS = 600
MOST_PASSKEYS = 10
HOW_TO_ADD = "ringback open --passkey"

_KEY = "owner"
_NONCE_BYTES, _TIME_BYTES = 16, 8
_ALGORITHMS = (-7, -8, -257)  # ES256, EdDSA and RS256.

Purpose = Sequence[str]
"""All that a signature is to cover, beginning with what kind of act it is."""


class PasskeyRefused(RingbackError):
    """Raised when a passkey's answer to a challenge is not accepted."""


class Passkey(BaseModel):
    """The public half of one passkey."""

    name: Prose
    """The name of the browser that made it."""
    host: str
    credential: str
    public_key: str
    count: int
    """The authenticator's count of signatures. One that goes back shows a copied key."""
    made_at: float
    used_at: float | None = None
    is_revoked: bool = False

    def why_cancelled(self, tx: Transaction) -> str | None:
        """Returns why it will never work again, or None if nothing has cancelled it."""
        if self.is_revoked:
            return "a browser that had it was revoked, or older data was restored"
        return "Ringback was locked down" if is_void(tx, self.made_at) else None

    def why_unusable(self, tx: Transaction) -> str | None:
        """Returns why it works at none of the page's present addresses, or None if it works."""
        is_local = self.host == "localhost" and not tx.settings.deployment
        is_here = is_local or self.host == host_of(tx.settings.public_url or "")
        return self.why_cancelled(tx) or (None if is_here else f"the page has left {self.host}")


class Passkeys(Record):
    """The owner's passkeys, by id, and the challenges that have lately been answered."""

    kind = "passkeys"

    key: str = _KEY
    secret: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)
    """The key of the challenges' digests."""
    enrolled: dict[str, Passkey] = {}
    spent: dict[str, float] = {}
    """When each answered challenge expires, by its nonce."""


class Signed(BaseModel):
    """A challenge, and the credential with which a browser answered it, as WebAuthn's JSON."""

    model_config = ConfigDict(extra="forbid")

    challenge: str = Field(pattern=r"^[A-Za-z0-9_-]{75}$")
    credential: dict[str, Any]


def passkeys_of(tx: Transaction) -> Passkeys:
    """Loads the owner's passkeys, or an empty record whose secret nobody knows."""
    return tx.get(Passkeys, _KEY) or Passkeys()


def has_passkeys(tx: Transaction) -> bool:
    """Returns whether a passkey counts as a second factor, working or not."""
    return bool(passkeys_of(tx).enrolled)


def usable_at(tx: Transaction, address: str) -> dict[str, Passkey]:
    """Returns the passkeys, by id, that work on the page at this address."""
    every = passkeys_of(tx).enrolled.items()
    return {
        name: each
        for name, each in every
        if each.host == host_of(address) and not each.why_cancelled(tx)
    }


def host_of(address: str) -> str:
    """Returns the host name of an address, to which a passkey made there is bound."""
    return urlsplit(address).hostname or ""


def require_room_at(tx: Transaction, address: str) -> None:
    """Raises, saying why, unless a passkey can be made at this address and would go on working."""
    if problem := _why_unfit(tx.settings, host_of(address)):
        raise RingbackError(problem)
    alive = [each for each in passkeys_of(tx).enrolled.values() if not each.why_cancelled(tx)]
    if len(alive) >= MOST_PASSKEYS:
        raise RingbackError(
            f"there are already {MOST_PASSKEYS} passkeys; revoke one from: ringback access.list"
        )


def creation_options(tx: Transaction, address: str, purpose: Purpose) -> dict[str, Any]:
    """Returns WebAuthn's options for making a passkey. Whoever holds them can enrol one."""
    tx.put(passkeys := passkeys_of(tx))
    # The same for each passkey, so that a new one takes a cancelled one's place on the device.
    user = _encoded(hashlib.sha256(passkeys.secret.encode()).digest())
    return {
        "challenge": _new_challenge(tx, purpose, ENROLMENT_SECONDS),
        "rp": {"id": host_of(address), "name": "Ringback"},
        "user": {"id": user, "name": "Ringback", "displayName": "Ringback"},
        "pubKeyCredParams": [{"type": "public-key", "alg": each} for each in _ALGORITHMS],
        "authenticatorSelection": {"residentKey": "required", "userVerification": "required"},
        "excludeCredentials": _descriptors(tx, address),
        "attestation": "none",
        "timeout": CHALLENGE_SECONDS * 1000,
    }


def request_options(
    tx: Transaction, address: str, purpose: Purpose, *, names_them: bool
) -> dict[str, Any]:
    """Returns WebAuthn's options for a signature. Without `names_them`, they reveal nothing."""
    return {
        "challenge": _new_challenge(tx, purpose, CHALLENGE_SECONDS),
        "rpId": host_of(address),
        "allowCredentials": _descriptors(tx, address) if names_them else [],
        "userVerification": "required",
        "timeout": CHALLENGE_SECONDS * 1000,
    }


def enrol(tx: Transaction, signed: Signed, address: str, purpose: Purpose, name: str) -> str:
    """Stores a new passkey in place of any that are cancelled, and returns its id."""
    require_room_at(tx, address)
    passkeys = passkeys_of(tx)
    if not _is_fresh(tx, signed, purpose):
        raise PasskeyRefused(f"a passkey needs a new link; run: {HOW_TO_ADD}")
    from webauthn import verify_registration_response

    try:
        made = verify_registration_response(**_expectations(signed, address))
    except Exception:  # Malformed data raises whatever the library's parsers happen to.
        raise PasskeyRefused(
            "that passkey was not accepted; it must check your fingerprint, face or screen lock"
        ) from None
    every, new = passkeys.enrolled.items(), f"passkey-{secrets.token_hex(3)}"
    passkeys.enrolled = {known: each for known, each in every if not each.why_cancelled(tx)}
    passkeys.enrolled[new] = Passkey(
        name=name,
        host=host_of(address),
        credential=_encoded(made.credential_id),
        public_key=_encoded(made.credential_public_key),
        count=made.sign_count,
        made_at=tx.now,
    )
    _spend(tx, passkeys, signed)
    return new


def verify(tx: Transaction, signed: Signed, address: str, purpose: Purpose) -> str:
    """Uses up a signature and returns its passkey's id, or raises having changed nothing.

    Only someone who holds the passkey is told more than that it was refused.
    """
    passkeys, refused = passkeys_of(tx), PasskeyRefused("that passkey was not accepted")
    given = (signed.credential.get("id"), host_of(address))
    every = passkeys.enrolled.items()
    name = next((name for name, each in every if (each.credential, each.host) == given), None)
    if name is None or not _is_fresh(tx, signed, purpose):
        raise refused
    from webauthn import verify_authentication_response

    passkey = passkeys.enrolled[name]
    try:
        checked = verify_authentication_response(
            **_expectations(signed, address),
            credential_public_key=_decoded(passkey.public_key),
            credential_current_sign_count=passkey.count,
        )
    except Exception:  # As in `enrol`.
        raise refused from None
    if why := passkey.why_cancelled(tx):
        raise PasskeyRefused(
            f"that passkey was cancelled when {why}; for a new one, run: {HOW_TO_ADD}"
        )
    passkey.count, passkey.used_at = checked.new_sign_count, tx.now
    _spend(tx, passkeys, signed)
    return name


def _why_unfit(settings: Settings, host: str) -> str | None:
    """Returns why a passkey should not be bound to this host, or None if it can be."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        if host == "localhost" or has_lasting_address(settings):
            return None
        return (
            "a passkey works only at the address where it was made, and this one changes at each"
            " restart; for one that lasts, run: ringback setup --only address; or for this"
            f" machine alone: {HOW_TO_ADD} --local"
        )
    return f"a passkey needs a host name, and {host} is an IP address"


def _expectations(signed: Signed, address: str) -> dict[str, Any]:
    """Returns the arguments that both of the library's checks take."""
    return {
        "credential": signed.credential,
        "expected_challenge": _decoded(signed.challenge),
        "expected_rp_id": host_of(address),
        "expected_origin": address,
        "require_user_verification": True,
    }


def _descriptors(tx: Transaction, address: str) -> list[dict[str, str]]:
    usable = usable_at(tx, address).values()
    return [{"type": "public-key", "id": each.credential} for each in usable]


def _new_challenge(tx: Transaction, purpose: Purpose, seconds: int) -> str:
    head = secrets.token_bytes(_NONCE_BYTES) + int(tx.now + seconds).to_bytes(_TIME_BYTES)
    return _encoded(head + _seal(tx, head, purpose))


def _seal(tx: Transaction, head: bytes, purpose: Purpose) -> bytes:
    """Returns the digest that ties a challenge's nonce and expiry time to its purpose."""
    covered = head + "\0".join(purpose).encode()
    return hmac.digest(passkeys_of(tx).secret.encode(), covered, "sha256")


def _parts(signed: Signed) -> tuple[bytes, bytes, str, int]:
    """Splits a challenge into its head and seal, and reads the head's nonce and expiry time."""
    whole, end = _decoded(signed.challenge), _NONCE_BYTES + _TIME_BYTES
    nonce, expiry = whole[:_NONCE_BYTES].hex(), int.from_bytes(whole[_NONCE_BYTES:end])
    return whole[:end], whole[end:], nonce, expiry


def _is_fresh(tx: Transaction, signed: Signed, purpose: Purpose) -> bool:
    """Returns whether a challenge was given for this purpose, and is neither old nor spent."""
    head, seal, nonce, expiry = _parts(signed)
    is_ours = hmac.compare_digest(seal, _seal(tx, head, purpose))
    return is_ours and tx.now < expiry and nonce not in passkeys_of(tx).spent


def _spend(tx: Transaction, passkeys: Passkeys, signed: Signed) -> None:
    *_, nonce, expiry = _parts(signed)
    passkeys.spent = {each: at for each, at in passkeys.spent.items() if at > tx.now}
    passkeys.spent[nonce] = expiry
    tx.put(passkeys)


def _encoded(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _decoded(text: str) -> bytes:
    return base64.urlsafe_b64decode(f"{text}==")

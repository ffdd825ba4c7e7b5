"""Enrols a passkey for the browser that has just opened a link made for that.

The challenge goes only in the reply to that link. So a browser that is merely signed in, or whose
secrets have been copied, has nothing to answer.
"""

from typing import Any

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime import audit
from ringback_runtime.access import browsers, passkeys
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.passkeys import Purpose, Signed
from ringback_runtime.access.senders import access_of, direct_chats
from ringback_runtime.actions.action import Arguments
from ringback_runtime.delivery.posts import post
from ringback_runtime.store.transaction import Transaction


# A browser's answer to a challenge.
class SignedBody(Arguments):
    signed: Signed


def offer_enrolment(tx: Transaction, proof: browsers.Proof) -> dict[str, Any]:
    """Returns the options with which this browser alone can make one passkey, or raises why not."""
    passkeys.require_room_at(tx, proof.address)
    return passkeys.creation_options(tx, proof.address, _purpose(proof))


def enrol(page: PageRequest) -> dict[str, str]:
    """Stores the passkey that a browser has made, and tells the owner in each of their chats."""
    signed, address = page.body(SignedBody).signed, page.proof.address

    def add(tx: Transaction) -> str:
        browser = page.admit(tx).sender
        name = access_of(tx, PAGE.bot).paired[browser].name
        passkey = passkeys.enrol(tx, signed, address, _purpose(page.proof), name)
        browsers.note_passkey(tx, browser, passkey)
        audit.record(tx, "switched", f"{browser} on {PAGE.bot}", f"made {passkey}, at {address}")
        news = (
            f"A passkey was made in {name}. It signs in to your page, and confirms risky requests."
            f" If that was not you, run: ringback revoke {browser}"
        )
        for place in direct_chats(tx):
            post(tx, place, news, must_arrive=True)
        return passkey

    return {"passkey": page.transact(add)}


def _purpose(proof: browsers.Proof) -> Purpose:
    return "enrol", proof.digest


OPERATIONS: Operations = {"enrol": enrol}

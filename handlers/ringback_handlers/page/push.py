"""Lets a signed-in browser turn its own notifications on and off, and test them."""

import hashlib
from typing import Any

from pydantic import Field

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime import audit
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.senders import access_of
from ringback_runtime.actions.action import Arguments
from ringback_runtime.channels import web_push
from ringback_runtime.delivery import pushes
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.feed import feed_of, is_watched
from ringback_runtime.settings.address import ADDRESS_ADVICE, has_lasting_address
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction

_WARNING_SECONDS = 7 * 24 * 3600


# What the browser's push manager gave it.
class _Subscribed(Arguments):
    endpoint: str
    p256dh: str = Field(max_length=100)
    auth: str = Field(max_length=100)


def show_notifications(page: PageRequest) -> dict[str, Any]:
    """Returns how this browser's subscription stands, and what may soon end it.

    Its address is given as a hash, since whoever has that can send to it.
    """
    view = page.read()
    browser, settings = page.admit(view).sender, view.settings
    own = pushes.subscriptions_of(view).browsers.get(browser)
    session = access_of(view, PAGE.bot).paired[browser].session
    is_ending = session and session.expires_at < view.now + _WARNING_SECONDS
    return {
        "sign_in_ends_at": session.expires_at if session and is_ending else None,
        "endpoint_hash": own and hashlib.sha256(own.endpoint.encode()).hexdigest(),
        "problem": own.problem if own else "",
        "is_testing": view.get(pushes.Push, pushes.key_of_test(browser)) is not None,
        "address_advice": None if has_lasting_address(settings) else ADDRESS_ADVICE,
    }


def show_key(page: PageRequest) -> dict[str, str]:
    """Returns the public key with which a browser subscribes."""
    return {"key": web_push.public_key(page.context.settings)}


def subscribe(page: PageRequest) -> None:
    recipient = web_push.Recipient(**page.body(_Subscribed).model_dump())
    web_push.require_usable(page.context.settings, recipient)

    def save(tx: Transaction) -> None:
        origin = page.admit(tx)
        pushes.subscribe(tx, origin.sender, recipient)
        audit.record(tx, "switched", f"{origin.sender} on {origin.place.bot}", "notifications on")

    page.transact(save)


def unsubscribe(page: PageRequest) -> None:
    page.transact(lambda tx: pushes.unsubscribe(tx, page.admit(tx).sender))


def send_test(page: PageRequest) -> None:
    def queue(tx: Transaction) -> None:
        if (browser := page.admit(tx).sender) not in pushes.subscriptions_of(tx).browsers:
            raise RingbackError("notifications are off in this browser")
        pushes.push_test(tx, browser)

    page.transact(queue)


def note_away(page: PageRequest) -> None:
    """Records that the page is out of view, so that no push waits for its watch to lapse."""

    def end_watch(tx: Transaction) -> bool:
        if matters := is_watched(tx) and bool(pushes.subscriptions_of(tx).browsers):
            tx.put(feed_of(tx).model_copy(update={"watched_until": tx.now}))
        return matters

    if page.transact(end_watch):
        page.context.wake([Topic.PUSHES])


OPERATIONS: Operations = {
    "notifications": show_notifications,
    "push-key": show_key,
    "subscribe": subscribe,
    "unsubscribe": unsubscribe,
    "test-push": send_test,
    "away": note_away,
}

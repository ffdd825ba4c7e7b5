"""Stores which browsers take notifications, and queues a push to them about a notice.

A push says only what kind of thing is waiting, and which screen shows it. It never counts as read.
A subscription holds only for the sign-in that made it, so whatever ends that ends it too.
So does a change of address, after which the same phone would otherwise get each push twice.
"""

import secrets
from typing import Literal

from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.passkeys import host_of
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels.web_push import Recipient
from ringback_runtime.delivery.notices import PUSHED, About, Notice
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction

_KEY = "all"
_TITLES: dict[About, str] = {
    "approval": "An agent is waiting for you",
    "result": "A task has a result",
    "alert": "Security alert",
}


class Subscription(Recipient):
    """One browser's wish for notifications, and how the last push to it went."""

    signed_in_at: float
    """When the sign-in that it belongs to began."""
    problem: Prose = ""


class Subscriptions(Record):
    """The subscriptions of all browsers, by the browser's id."""

    kind = "push_subscriptions"

    key: str = _KEY
    browsers: dict[str, Subscription] = {}


class Push(Record):
    """A notification that some browsers have yet to be sent."""

    kind = "push"
    wakes = (Topic.PUSHES,)

    notice: str | None
    """The key of the notice that it tells of, or None for a test."""
    title: str
    screen: str
    tag: str
    """A random name, by which a browser shows a repeat in place of the first."""
    urgency: Literal["low", "high"] = "high"
    ignores_quiet_hours: bool = False
    browsers: list[str]
    has_arrived: bool = False
    """Whether any browser's service has taken it."""
    retries: int = 0
    made_at: float
    send_at: float

    def listings(self) -> dict[str, float]:
        return {"queued": self.send_at}


def subscriptions_of(tx: Transaction) -> Subscriptions:
    """Loads the subscriptions, leaving out those whose sign-in has ended."""
    stored = tx.get(Subscriptions, _KEY)
    every = stored.browsers.items() if stored else ()
    return Subscriptions(
        browsers={who: each for who, each in every if _signed_in_at(tx, who) == each.signed_in_at}
    )


def subscribe(tx: Transaction, browser: str, recipient: Recipient) -> None:
    """Saves where a signed-in browser takes its pushes.

    One that signs in again has a new id, so its address is taken from any earlier one.
    """
    kept = subscriptions_of(tx)
    kept.browsers = {
        who: each for who, each in kept.browsers.items() if each.endpoint != recipient.endpoint
    }
    since = _signed_in_at(tx, browser)
    assert since is not None
    kept.browsers[browser] = Subscription(**recipient.model_dump(), signed_in_at=since)
    tx.put(kept)


def unsubscribe(tx: Transaction, browser: str) -> None:
    kept = subscriptions_of(tx)
    if kept.browsers.pop(browser, None):
        tx.put(kept)


def erase_ended_subscriptions(tx: Transaction) -> None:
    """Deletes the addresses and keys of the subscriptions whose sign-in has ended."""
    if (stored := tx.get(Subscriptions, _KEY)) and stored != (kept := subscriptions_of(tx)):
        tx.put(kept)


def push(tx: Transaction, notice: Notice) -> str | None:
    """Queues a push about a notice to every subscribed browser.

    Returns its key if the notice can wait on it, which it cannot if quiet hours hold it back.
    """
    if not (browsers := list(subscriptions_of(tx).browsers)):
        return None
    send_at = tx.now if notice.is_urgent else after_quiet_hours(tx.settings, tx.now)
    queued = Push(
        key=f"{PUSHED}{notice.key}",
        notice=notice.key,
        title=_TITLES.get(notice.about, "You have a message"),
        screen=_screen_for(notice),
        tag=secrets.token_hex(8),
        urgency="low" if notice.priority == "low" else "high",
        ignores_quiet_hours=notice.is_urgent,
        browsers=browsers,
        made_at=tx.now,
        send_at=send_at,
    )
    tx.put(queued)
    return queued.key if send_at == tx.now else None


def push_test(tx: Transaction, browser: str) -> None:
    """Queues a push that shows one browser's owner that notifications work."""
    tx.put(
        Push(
            key=key_of_test(browser),
            notice=None,
            title="Notifications work",
            screen="#home",
            tag=secrets.token_hex(8),
            ignores_quiet_hours=True,
            browsers=[browser],
            made_at=tx.now,
            send_at=tx.now,
        )
    )


def key_of_test(browser: str) -> str:
    return f"test:{browser}"


def _screen_for(notice: Notice) -> str:
    """Returns the address of the page's screen that shows a notice."""
    if notice.task:
        return f"#task/{notice.task}"
    return "#home" if notice.about == "approval" else "#chat"


def _signed_in_at(tx: Transaction, browser: str) -> float | None:
    """Returns when a browser's sign-in began, or None if it may not now use the page."""
    access = access_of(tx, PAGE.bot)
    member = access.paired.get(browser)
    if member and member.session and member.is_signed_in(tx) and access.policy != "disabled":
        return None if _has_left(tx, member.session.address) else member.session.begun_at
    return None


def _has_left(tx: Transaction, address: str) -> bool:
    """Returns whether another public address has replaced this one. A tunnel may only be down."""
    public = tx.settings.public_url
    return bool(public and address.startswith("https:") and host_of(address) != host_of(public))

"""Serves the page's health screen, from the store and settings alone.

Unlike `doctor`, it does not try any connection.
"""

from collections.abc import Iterator
from typing import Any

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.access.guesses import locked_until
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.senders import access_of
from ringback_runtime.approvals.approval import are_disabled
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.chat.bot_health import problem_with
from ringback_runtime.delivery.outbound_calls import minutes_overdue
from ringback_runtime.settings.pin import Pin
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import presence, project_names
from ringback_runtime.text.wording import as_sentence

_CheckResult = tuple[str, str]
"""A check's status (`ok`, `warn` or `off`) and its detail."""


def show_health(page: PageRequest) -> dict[str, Any]:
    """Returns the result of each health check, and the browsers that are signed in."""
    view = page.read()
    this = page.admit(view).sender
    return {
        "checks": [
            {"name": name, "status": status, "detail": detail}
            for name, (status, detail) in _checks(view, page.context.pin)
        ],
        "browsers": [
            {"id": who, "name": each.name, "since": each.session.begun_at, "is_this": who == this}
            for who, each in access_of(view, PAGE.bot).paired.items()
            if each.session and each.is_signed_in(view)
        ],
    }


def _checks(view: Transaction, pin: Pin) -> Iterator[tuple[str, _CheckResult]]:
    """Yields the name and result of each health check."""
    projects, late = ", ".join(project_names(view)), minutes_overdue(view)
    yield "Projects", ("ok", projects) if projects else ("warn", "Run: ringback project.add PATH")
    for name, state in presence(view).items():
        yield f"Machine {name}", ("ok" if state == "online" else "warn", f"It is {state}.")
    yield "Deliveries", ("warn", f"{late} min overdue.") if late else ("ok", "Nothing is overdue.")
    switched_off = ("warn", "Switched off. Run: ringback approvals.enable")
    yield "Approvals", switched_off if are_disabled(view) else ("ok", "You can answer them here.")
    yield "PIN", _pin(view, pin)
    yield "Phone", _phone(view)
    for name in view.settings.bots:
        yield name.capitalize(), _bot(view, name)
    if not view.settings.bots:
        yield "Chat apps", ("off", "To connect one, run: ringback setup --only chat")


def _pin(view: Transaction, pin: Pin) -> _CheckResult:
    """Checks that a PIN is set, and is not locked."""
    if pin.digits is None:
        return "warn" if view.settings.wants_phone else "off", "Run: ringback setup --only pin"
    if locked_until(view, "incoming") or locked_until(view, "placed"):
        return "warn", "Locked, after too many wrong ones. Run: ringback pin.unlock"
    return "ok", "It is set."


def _phone(view: Transaction) -> _CheckResult:
    """Checks that the settings needed for phone calls are complete."""
    settings = view.settings
    if not settings.wants_phone:
        return "off", "To take real calls, run: ringback setup --only phone"
    if missing := settings.missing_for_phone:
        return "warn", f"It is off without {', '.join(missing)}."
    return "ok", f"Its number is {settings.twilio_number}."


def _bot(view: Transaction, name: str) -> _CheckResult:
    """Checks whether the store shows any problem with the named bot."""
    problem = problem_with(view, name, view.get(Health, name), "the bot")
    return ("warn", as_sentence(problem)) if problem else ("ok", "No problem is known.")


OPERATIONS: Operations = {"health": show_health}

"""How Ringback is, as far as its store and settings tell. `doctor` also tries each hop."""

from collections.abc import Iterator
from typing import Any

from ringback_handlers.page.request import PageRequest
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

Finding = tuple[str, str]
"""`ok`, `warn` or `off`, and the detail."""


def show_health(visit: PageRequest) -> dict[str, Any]:
    view = visit.read()
    this = visit.admit(view).sender
    return {
        "checks": [
            {"name": name, "status": status, "detail": detail}
            for name, (status, detail) in _findings(view, visit.context.pin)
        ],
        "browsers": [
            {"id": who, "name": each.name, "since": each.session.begun_at, "is_this": who == this}
            for who, each in access_of(view, PAGE.bot).paired.items()
            if each.session and each.is_signed_in(view)
        ],
    }


def _findings(view: Transaction, pin: Pin) -> Iterator[tuple[str, Finding]]:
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


def _pin(view: Transaction, pin: Pin) -> Finding:
    if pin.digits is None:
        return "warn" if view.settings.wants_phone else "off", "Run: ringback setup --only pin"
    if locked_until(view, "incoming") or locked_until(view, "placed"):
        return "warn", "Locked, after too many wrong ones. Run: ringback pin.unlock"
    return "ok", "It is set."


def _phone(view: Transaction) -> Finding:
    settings = view.settings
    if not settings.wants_phone:
        return "off", "To take real calls, run: ringback setup --only phone"
    if missing := settings.missing_for_phone:
        return "warn", f"It is off without {', '.join(missing)}."
    return "ok", f"Its number is {settings.twilio_number}."


def _bot(view: Transaction, name: str) -> Finding:
    problem = problem_with(view, name, view.get(Health, name), "the bot")
    return ("warn", as_sentence(problem)) if problem else ("ok", "No problem is known.")

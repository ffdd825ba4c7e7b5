"""Serves the page's health screen, from the store, the settings and the projects' folders.

Unlike `doctor`, it does not try any connection.
"""

import shlex
from collections.abc import Iterator
from typing import Any

from ringback_handlers.page.request import Operations, PageRequest
from ringback_handlers.page.requests import ways_to_confirm
from ringback_runtime.access.guesses import locked_until
from ringback_runtime.access.passkeys import HOW_TO_ADD
from ringback_runtime.approvals.approval import are_disabled
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.chat.bot_health import problem_with
from ringback_runtime.delivery.outbound_calls import minutes_overdue
from ringback_runtime.delivery.pushes import subscriptions_of
from ringback_runtime.settings.address import ADDRESS_ADVICE, has_lasting_address
from ringback_runtime.settings.pin import Pin
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import (
    Machine,
    fleet_of,
    online,
    project_names,
    projects_gone,
)
from ringback_runtime.tasks.stalls import stuck_loops
from ringback_runtime.text.wording import as_sentence

_CheckResult = tuple[str, str]
"""A check's status and its detail. The status is `ok`, `off`, `warn`, or `fail` if work stops."""


def show_health(page: PageRequest) -> dict[str, Any]:
    """Returns the result of each health check."""
    view = page.read()
    every = (*_checks_of_work(view), *_checks_of_channels(page, view))
    return {
        "checks": [
            {"name": name, "status": status, "detail": detail} for name, (status, detail) in every
        ],
    }


def trouble(view: Transaction) -> list[str]:
    """Returns, in sentences, whatever is stopping work now. It takes only a few small reads."""
    return [detail for _, (status, detail) in _checks_of_work(view) if status == "fail"]


def _checks_of_work(view: Transaction) -> Iterator[tuple[str, _CheckResult]]:
    """Yields the name and result of each check whose failure stops work."""
    machines, stuck = fleet_of(view).machines, stuck_loops(view)
    if view.settings.deployment and not machines:
        yield "Worker", ("fail", "No machine has joined, so tasks wait. Run: ringback worker")
    elif Topic.WORKER in stuck:
        yield "Worker", ("fail", "The worker is stuck, so no task can start. Restart Ringback.")
    elif not machines:
        yield "Worker", ("ok", "It is taking tasks.")
    for name, machine in machines.items():
        yield f"Machine {name}", _machine(view, name, machine)
    yield "Projects", _projects(view)
    if set(stuck) - {Topic.WORKER}:
        yield "Deliveries", ("fail", "Messages and timers are stuck. Restart Ringback.")
    elif late := minutes_overdue(view):
        yield "Deliveries", ("fail", f"A call or timer is {late} min overdue. Run: ringback doctor")
    else:
        yield "Deliveries", ("ok", "Nothing is overdue.")


def _checks_of_channels(page: PageRequest, view: Transaction) -> Iterator[tuple[str, _CheckResult]]:
    """Yields the name and result of each check on the ways of reaching the owner."""
    yield "Approvals", _approvals(page, view)
    yield "Address", _address(view)
    yield "Notifications", _notifications(view, page.admit(view).sender)
    yield "PIN", _pin(view, page.context.pin)
    yield "Phone", _phone(view)
    for name in view.settings.bots:
        yield name.capitalize(), _bot(view, name)
    if not view.settings.bots:
        yield "Chat apps", ("off", "To connect one, run: ringback setup --only chat")


def _machine(view: Transaction, name: str, machine: Machine) -> _CheckResult:
    """Checks that one of a deployment's machines is online, and is taking tasks."""
    if name not in (up := online(view)):
        if up:
            return "warn", "It is offline."
        return "fail", f"Machine {name} is offline, so its tasks wait."
    if machine.is_silent_at(view.now):
        return "fail", f"Machine {name} has stopped answering, so its tasks wait."
    if machine.is_stuck:
        return "fail", f"The worker on {name} is stuck, so no task can start there. Restart it."
    return "ok", "It is online."


def _projects(view: Transaction) -> _CheckResult:
    """Checks that there is a project, and that each one's folder is still there."""
    gone = [(name, "") for name in projects_gone(view.settings)]
    for where, machine in fleet_of(view).machines.items():
        gone += [(name, f" on {where}") for name in machine.gone]
    if gone:
        folders = " ".join(f"The folder of {name} is gone{where}." for name, where in gone)
        remedy = f"ringback project.remove {shlex.quote(gone[0][0])}"
        return "fail", f"{folders} Put it back, or run: {remedy}"
    if names := project_names(view):
        return "ok", ", ".join(names)
    return "warn", "There are none. Run: ringback project.add PATH"


def _approvals(page: PageRequest, view: Transaction) -> _CheckResult:
    """Checks that every kind of request can be answered in this browser."""
    if are_disabled(view):
        return "warn", "Switched off. Run: ringback approvals.enable"
    if not ways_to_confirm(page, view):
        problem = "No passkey of yours works at this address, so risky ones cannot be allowed here."
        return "warn", f"{problem} For a new one, run: {HOW_TO_ADD}"
    return "ok", "You can answer them here."


def _address(view: Transaction) -> _CheckResult:
    """Checks that the page has an address which a phone can reach, and go on reaching."""
    settings = view.settings
    if not has_lasting_address(settings):
        return "warn", ADDRESS_ADVICE
    if settings.public_url:
        return "ok", f"It stays at {settings.public_url}"
    if settings.tunnel:
        return "warn", f"The {settings.tunnel} tunnel is not up. Run: ringback doctor"
    return "off", "Only this machine can open the page. Run: ringback setup --only address"


def _notifications(view: Transaction, browser: str) -> _CheckResult:
    """Checks that this browser takes notifications, and that the last one went through."""
    if (own := subscriptions_of(view).browsers.get(browser)) is None:
        return "off", "They are off in this browser. Turn them on in Settings."
    if own.problem:
        return "warn", f"The last one was not sent: {own.problem}."
    return "ok", "They are on in this browser."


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

"""The one table of actions. The model's tools, the keypad menu and the commands are views of it."""

from typing import Any

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions import (
    approvals,
    calls,
    changes,
    issues,
    memory,
    schedules,
    service,
    tasks,
    tools,
    workspace,
)
from ringback_runtime.actions.action import Action, PinRequired, Result
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

_MODULES = (tasks, changes, memory, workspace, schedules, tools, service, issues, approvals, calls)
_DECLARED = [each for m in _MODULES for each in vars(m).values() if isinstance(each, Action)]

ACTIONS = {each.name: each for each in sorted(_DECLARED, key=lambda each: -each.trust)}
"""Every built-in action by name. Those that need the most trust come first."""


def tools_for(tx: Transaction, caller: Caller) -> dict[str, Action[Any]]:
    """The owner's own, none of which can stand in for a built-in."""
    added = tools.tool_actions(tx, caller)
    return {name: action for name, action in added.items() if name not in ACTIONS}


def perform(tx: Transaction, caller: Caller, name: str, arguments: object) -> Result:
    if action := ACTIONS.get(name) or tools_for(tx, caller).get(name):
        return action.perform(tx, caller, arguments)
    raise RingbackError("there is no such action") if caller.may_hear_briefing else PinRequired

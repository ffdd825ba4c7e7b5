"""Collects the actions in one table, which the model's tools, keypad and commands all use."""

import inspect
from functools import lru_cache
from typing import Any

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions import (
    approvals,
    calls,
    changes,
    controls,
    issues,
    memory,
    projects,
    pull_requests,
    reviews,
    schedules,
    service,
    sessions,
    tasks,
    tools,
    workspace,
)
from ringback_runtime.actions.action import Action, PinRequired, Result
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

_MODULES = (
    *(tasks, controls, sessions, changes, memory, workspace, schedules, projects),
    *(reviews, pull_requests, tools, service, issues, approvals, calls),
)
_DECLARED = [each for m in _MODULES for each in vars(m).values() if isinstance(each, Action)]

ACTIONS = {each.name: each for each in sorted(_DECLARED, key=lambda each: -each.trust)}
"""Every built-in action by name. Those that need the most trust come first."""


def tools_for(tx: Transaction, caller: Caller) -> dict[str, Action[Any]]:
    """Returns the owner's own tools as actions, leaving out any with a built-in action's name."""
    added = tools.tool_actions(tx, caller)
    return {name: action for name, action in added.items() if name not in ACTIONS}


@lru_cache(maxsize=256)
def tool_definition(action: Action[Any]) -> dict[str, Any]:
    """Returns an action as a tool definition for the model."""
    return {
        "name": action.name,
        "description": " ".join((inspect.getdoc(action.run) or "").split()),
        "input_schema": action.arguments.model_json_schema(),
    }


def perform(tx: Transaction, caller: Caller, name: str, arguments: object) -> Result:
    """Runs the built-in action or owner's tool called `name`, if the caller is permitted to."""
    return action_for(tx, caller, name).perform(tx, caller, arguments)


def action_for(tx: Transaction, caller: Caller, name: str) -> Action[Any]:
    """Returns the built-in action or owner's tool called `name`, or raises if there is none."""
    if action := ACTIONS.get(name) or tools_for(tx, caller).get(name):
        return action
    if not caller.may_hear_briefing:  # They may not learn which tools exist.
        raise PinRequired
    raise RingbackError("there is no such action")

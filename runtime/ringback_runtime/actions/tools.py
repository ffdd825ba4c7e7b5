"""Wraps each of the owner's own tools as an action, so that it passes the same permission check."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field, create_model

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Action, Arguments, Result, action
from ringback_runtime.jobs.tools import start_use
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tools.toolbox import Declaration, Parameter, declared

_LONGEST_ARGUMENT = 4000
_TYPES: dict[str, tuple[type, dict[str, Any]]] = {
    "str": (str, {"max_length": _LONGEST_ARGUMENT}),
    "int": (int, {}),
    "float": (float, {"allow_inf_nan": False}),
    "bool": (bool, {}),
}
_STARTED = {"outcome": "It was asked to run. How that went is for the caller, and is not kept."}


@action(Arguments, needs_key=False)
def list_tools(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Lists the tools and plugins that the owner has added. To add one, dispatch a task."""
    tools = declared(tx).values()
    return Result({"tools": [{"use": each.usage, "does": each.description} for each in tools]})


def tool_actions(tx: Transaction, caller: Caller) -> dict[str, Action[Any]]:
    """Returns the owner's tools as actions, by name.

    A caller who may not hear the briefing gets none, since even the names reveal something.
    """
    tools = declared(tx) if caller.may_hear_briefing else {}
    return {name: as_action(each) for name, each in tools.items()}


@lru_cache(maxsize=128)
def as_action(tool: Declaration) -> Action[Any]:
    """Builds an action, with a model for its arguments, from a tool's declaration."""
    # A parameter may have a name that pydantic keeps for itself, so each goes by an alias.
    fields: dict[str, Any] = {f"p{n}": _field(each) for n, each in enumerate(tool.parameters)}
    arguments = create_model(tool.name, __base__=Arguments, **fields)
    needs_key = tool.needs_pin and not tool.only_reads
    return Action(_starter(tool), arguments, tool.trust, needs_key=needs_key)


def given(arguments: Arguments) -> dict[str, Any]:
    """Returns the arguments that were supplied. The tool's own defaults apply to the rest."""
    return arguments.model_dump(by_alias=True, exclude_none=True)


def _starter(tool: Declaration) -> Callable[[Transaction, Caller, Arguments], Result]:
    """Returns an action's function, named after the tool, that starts a job to run the tool."""

    def run(tx: Transaction, caller: Caller, arguments: Arguments) -> Result:
        job = start_use(tx, caller, tool.name, given(arguments))
        return Result(_STARTED, awaits=job.key)

    run.__name__, run.__doc__ = tool.name, tool.description
    return run


def _field(parameter: Parameter) -> tuple[Any, Any]:
    """Returns the pydantic type and field for one parameter of a tool."""
    kind: Any
    kind, bounds = (Literal[parameter.choices], {}) if parameter.choices else _TYPES[parameter.type]
    about = {"alias": parameter.name, "description": parameter.description or None, **bounds}
    return (kind, Field(**about)) if parameter.is_required else (kind | None, Field(None, **about))

"""Checks settings' names and values, and says in one line what is wrong."""

import difflib
import re
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import ChatSettings
from ringback_runtime.settings.schema import Settings
from ringback_runtime.settings.values import TYPED

_INSTANCE_SETTING = re.compile(r"instances\.([^.]+)\.([^.]+)")


def require_setting(name: str) -> None:
    """Raises, with a suggestion, unless a setting has this name."""
    dotted = _INSTANCE_SETTING.fullmatch(name)
    if not (dotted[2] in ChatSettings.model_fields if dotted else name in Settings.model_fields):
        raise RingbackError(f"{name} {_unknown(name)}")


def typed_setting(name: str, typed: str) -> Settings:
    """Returns the default settings with one as the owner has just typed it, or raises."""
    return validated({name: typed}, context=TYPED)


def validated(
    values: Mapping[str, Any], sources: Mapping[str, str] = {}, *, context: object = None
) -> Settings:
    """Builds `Settings` from raw values, or raises a one-line error about the first bad one.

    `sources` gives the file or variable that each value came from, for the error to name.
    """
    try:
        return Settings.model_validate(_nested(values), context=context)
    except ValidationError as error:
        problem = error.errors()[0]
    name = str(problem["loc"][0])
    key = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
    if problem["type"] != "extra_forbidden":
        message = f"{key}: {problem['msg'].removeprefix('Value error, ')}"
    elif key != name and problem["loc"][-1] in Settings.model_fields:
        message = f"{key} is under the [{name}] heading; move it above the first heading"
    else:
        message = f"{key} {_unknown(key)}"
    source = next((sources[each] for each in sources if f"{each}.".startswith(f"{key}.")), None)
    source = source or sources.get(name)
    raise RingbackError(f"{source}: {message}" if source else message)


def _nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Moves values with dotted names, as `instances.work.NAME`, into a table for each instance."""
    values: dict[str, Any] = {}
    instances: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        if name.startswith("instances."):
            instance, _, own = name.removeprefix("instances.").rpartition(".")
            instances.setdefault(instance, {})[own] = value
        else:
            values[name] = value
    return {"instances": instances} | values


def _unknown(name: str) -> str:
    """Returns the words that follow an unknown setting's name in an error, with a suggestion."""
    if name.lower() == "pin":
        return "is not a setting; set the PIN with: ringback setup --only pin"
    close = difflib.get_close_matches(name.lower().rpartition(".")[2], Settings.model_fields, n=1)
    hint = f"did you mean {close[0]}?" if close else "see: ringback config.list"
    return f"is not a setting; {hint}"

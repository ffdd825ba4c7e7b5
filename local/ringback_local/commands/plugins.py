"""The `plugins` commands, which add and remove the tools that ship with Ringback."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit
from invoke.context import Context
from pydantic import SecretStr, ValidationError

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.base.prompts import until_accepted
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_local.tools.plugins import masters
from ringback_local.tools.plugins.table import PLUGINS, checked, source_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.settings.toml_files import problem_in, read_toml
from ringback_runtime.store.records import Topic

_NAME_HELP = "The plugin's name, from plugins.list."


@command(name=_NAME_HELP, file="A TOML file of its settings, to copy. Without one, you are asked.")
def install(_: Context, name: str, file: str = "") -> None:
    """Install a plugin."""
    from ringback_local.tools.folder import Folder

    name, installation = _known(name), Installation(os.environ)
    if (target := Folder(installation).settings_file(name)).exists():
        raise RingbackError(f"{name} is already installed; to change it, edit {target}")
    settings = _read(Path(file).expanduser()) if file else tomlkit.item(_asked(name))
    checked(name, settings.unwrap(), file)
    create_file(target, tomlkit.dumps(settings))
    installation.wakeups.wake(Topic.HOUSEKEEPING)
    say(f"Installed {name}. Its settings are in {target}.")


@command(name=_NAME_HELP)
def remove(_: Context, name: str) -> None:
    """Remove a plugin, and delete its settings."""
    from ringback_local.tools.folder import Folder

    name, installation = _known(name), Installation(os.environ)
    if not (target := Folder(installation).settings_file(name)).exists():
        raise RingbackError(f"{name} is not installed; see: ringback plugins.list")
    target.unlink()
    installation.wakeups.wake(Topic.HOUSEKEEPING)
    say(f"Removed {name} and its settings.")


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """List the plugins, and which are installed."""
    from ringback_local.tools.declarations import declaration_in
    from ringback_local.tools.folder import Folder, Tool

    surveyed, listed = Folder(Installation(os.environ)).survey(), []
    for name in PLUGINS:
        found = surveyed.get(name)
        tool = (
            found.declaration if isinstance(found, Tool) else declaration_in(source_of(name), name)
        )
        about = tool.model_dump(include={"name", "needs_pin", "description"})
        problem = found if isinstance(found, str) else None
        listed.append(about | {"is_installed": found is not None, "problem": problem})
    if json:
        print_json(listed)
        return
    rows = (
        (
            each["name"],
            "yes" if each["is_installed"] else "no",
            "needed" if each["needs_pin"] else "not needed",
            f"Cannot be used: {each['problem']}" if each["problem"] else each["description"],
        )
        for each in listed
    )
    print_table(("plugin", "installed", "PIN", "does"), rows, empty="")


@command(json=JSON_HELP)
def hosts(_: Context, json: bool = False) -> None:
    """List the ssh hosts that cluster_stats could use. It connects to none."""
    sockets = {host: masters.socket_of(host) for host in masters.named_hosts()}
    states = {host: masters.is_open(socket) for host, socket in sockets.items() if socket}
    if json:
        print_json([{"host": host, "is_open": is_open} for host, is_open in states.items()])
        return
    rows = (
        (host, "open" if is_open else f"closed; open it with: ssh -fNM {host}")
        for host, is_open in states.items()
    )
    print_table(("host", "connection"), rows, empty="No host in ~/.ssh/config has a ControlPath.")


def _known(typed: str) -> str:
    """Returns the proper name of the plugin that was typed, or raises if there is none."""
    if (name := typed.strip().lower().replace("-", "_")) not in PLUGINS:
        raise RingbackError(f"there is no such plugin; choose from: {', '.join(PLUGINS)}")
    return name


def _read(file: Path) -> tomlkit.TOMLDocument:
    """Reads a TOML file of a plugin's settings, which must exist."""
    if not file.exists():
        raise RingbackError(f"{file} does not exist")
    return read_toml(file)


def _asked(name: str) -> dict[str, Any]:
    """Asks at the terminal for each setting that a plugin requires, and returns the answers."""
    answers: dict[str, Any] = {}

    def accept(key: str, typed: str) -> None:
        try:
            PLUGINS[name].model_validate(answers | {key: typed})
        except ValidationError as error:
            if any(each["type"] != "missing" for each in error.errors()):
                raise RingbackError(problem_in(error, PLUGINS[name])) from None
        answers[key] = typed

    for key, field in PLUGINS[name].model_fields.items():
        if field.is_required():
            if not sys.stdin.isatty():
                raise RingbackError(f"{name} needs settings; use a terminal, or give --file")
            is_secret = field.annotation is SecretStr
            until_accepted(str(field.description), partial(accept, key), secret=is_secret)
    return answers

"""The `config` commands, which read, change and lock settings."""

import getpass
import os
import sys
from contextlib import suppress

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings import remote_changes
from ringback_runtime.settings.home import Home, flattened, variable_for
from ringback_runtime.settings.schema import MACHINES_OWN, NEEDS_RESTART, Settings, is_secret
from ringback_runtime.settings.validation import require_setting
from ringback_runtime.settings.values import as_text


@command(key="The setting's name.", json=JSON_HELP)
def get(_: Context, key: str, json: bool = False) -> None:
    """Print one setting. A secret is shown only as (set)."""
    require_setting(key)
    value = _shown(Home(os.environ).settings()).get(key)
    if json:
        print_json(value)
    else:
        say(as_text(value))


@command(
    "set",
    key="The setting's name.",
    value="The value, which may simply follow the name. An empty one restores the default."
    " Not for secrets.",
    stdin="Read the value from standard input.",
    from_env="Take the value from this environment variable.",
)
def set_(
    _: Context, key: str, value: str | None = None, stdin: bool = False, from_env: str = ""
) -> None:
    """Change one setting, as in: config set port 8430"""
    require_setting(key)
    home = Home(os.environ)
    if is_service := AGENT_MARK in os.environ:
        remote_changes.require_unlocked(home.settings(), key)  # Before it is asked for a secret.
    typed = _value_given(key, value, stdin, from_env)
    if is_service:
        remote_changes.tuned(home.settings(), key, typed)
    saved = home.set(key, typed)
    shown = "" if is_secret(key) or saved is None else f" as {saved!r}"
    say(f"Saved {key}{shown}.{_when_it_applies(key, home)}")
    if (variable := variable_for(key)) in os.environ:
        say(f"{variable} is set, and overrides it.")


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """Print every setting, where it comes from, and its lock."""
    home = Home(os.environ)
    settings, sources = home.settings(), home.sources()
    shown = _shown(settings)
    if json:
        print_json(shown)
        return
    rows = (
        (
            name,
            as_text(value),
            sources.get(name, "default").rpartition("/")[2],
            remote_changes.lock_on(settings, name),
        )
        for name, value in shown.items()
    )
    print_table(("setting", "value", "from", "lock"), rows, empty="")


@command(key="The setting's name.")
def lock(_: Context, key: str) -> None:
    """Keep calls, chats and agents from changing a setting."""
    require_setting(key)
    if key in remote_changes.BOUNDS:
        Home(os.environ).set_lock(key, is_locked=True)
    say(f"Only you can change {key}.")


@command(key="The setting's name.")
def unlock(_: Context, key: str) -> None:
    """Let calls, chats and agents change a setting, within bounds."""
    require_setting(key)
    if key not in remote_changes.BOUNDS:
        raise RingbackError(f"{key} never unlocks; only you can change it, with config.set")
    Home(os.environ).set_lock(key, is_locked=False)
    say(f"Calls, chats and agents can now set {key}: {remote_changes.BOUNDS[key].words}.")


def _when_it_applies(key: str, home: Home) -> str:
    """Returns a sentence that says if the setting needs a deploy or restart, or else ""."""
    with suppress(RingbackError):  # Another setting may still be wrong.
        if home.settings().deployment and key not in MACHINES_OWN:
            return " The deployment gets it when you run: ringback deploy"
    return " Restart Ringback to use it." if key in NEEDS_RESTART else ""


def _value_given(key: str, value: str | None, stdin: bool, from_env: str) -> str:
    """Returns the value for `config.set`, from its argument, standard input or a variable.

    Exactly one must be given, and a secret is refused as an argument.
    """
    if key == "projects":
        raise RingbackError("projects are changed with project.add and project.remove")
    if key == "instances":
        raise RingbackError("name one of an instance's settings, as in instances.work.slack_token")
    if [value is not None, stdin, bool(from_env)].count(True) != 1:
        raise RingbackError("give exactly one of a value, --stdin and --from-env")
    if value and is_secret(key):
        raise RingbackError(f"{key} is a secret, which others could see; use --stdin or --from-env")
    if from_env and from_env not in os.environ:
        raise RingbackError("the variable given to --from-env is not set; export it first")
    if stdin:
        return getpass.getpass(f"{key}: ") if sys.stdin.isatty() else sys.stdin.read()
    return os.environ[from_env] if from_env else value or ""


def _shown(settings: Settings) -> dict[str, object]:
    """Returns every setting by its dotted name, with "(set)" in place of each secret."""
    values = flattened(settings.model_dump(mode="json"))
    return {name: "(set)" if value and is_secret(name) else value for name, value in values.items()}

"""The chat commands that configure, restart and upgrade Ringback itself.

Their words are common in requests to an agent, so most need a / or !, or Ringback's name.
"""

import re

from ringback_runtime.chat.commands.command import NEVER_BARE, Command, Use
from ringback_runtime.chat.words import take_word
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.errors import RingbackError

_BY_NAME = r"ringback( now)?[.!]?"


def _settings(use: Use) -> None:
    """Runs `settings`, which lists the settings that a chat may change, with their values."""
    result = use.dialogue.perform("list_settings")
    lines: list[Piece | str] = [result.words or "Change one with /set NAME VALUE.\n"]
    for each in result.data["settings"]:
        value = f" is {each['value'] or 'not set'} ({each['may_be']})"
        lines += ["\n", Piece(text=each["setting"], style="code"), value]
    use.dialogue.say(*lines)


def _set(use: Use) -> None:
    """Runs `/set NAME VALUE`, which changes a setting. The value "default" resets it."""
    found = re.fullmatch(r"([\w.-]+)(?:\s*[=:]\s*|\s+to\s+|\s+)(.+)", use.incoming.text, re.I)
    if found is None:
        raise RingbackError('give a name and a value, or "default", as in /set quiet_hours 22-07')
    value = "" if found[2].casefold() == "default" else found[2]
    # The job's result is the reply.
    use.dialogue.perform("set_config", setting=found[1], value=value)


def _restart(use: Use) -> None:
    """Runs `/restart`, which restarts Ringback. With "now", it interrupts running tasks."""
    machine, is_now = _where_and_when(use)
    result = use.dialogue.perform("restart_service", machine=machine, interrupt_tasks=is_now)
    use.dialogue.say(result.words)


def _upgrade(use: Use) -> None:
    """Runs `/upgrade`, which upgrades Ringback. With "now", it interrupts running tasks."""
    more, is_now = _where_and_when(use)
    if more:
        raise RingbackError("that upgrades Ringback itself, and only from upgrade_source")
    use.dialogue.say(use.dialogue.perform("upgrade", interrupt_tasks=is_now).words)


def _where_and_when(use: Use) -> tuple[str | None, bool]:
    """Returns the machine named after the command, if any, and whether "now" was given."""
    words = [take_word(each)[0] for each in use.incoming.text.split()]
    return " ".join(w for w in words if w not in ("ringback", "now")) or None, "now" in words


COMMANDS = {
    name: Command(run, usage, summary, bare, in_groups=False)
    for name, run, usage, summary, bare in (
        ("settings", _settings, "settings", "shows the settings that you can change here", ""),
        ("set", _set, "/set NAME VALUE", "changes one of them", NEVER_BARE),
        ("restart", _restart, "/restart [now]", "restarts Ringback", _BY_NAME),
        ("upgrade", _upgrade, "/upgrade [now]", "upgrades Ringback", _BY_NAME),
    )
}

"""The table of listeners. Each is imported at first use, so a server holds only its own."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ringback_local.listeners.runner import Listen
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot


def _from(provider: str, function: str) -> Callable[..., Any]:
    return lambda *given: getattr(import_module(f"{__package__}.{provider}"), function)(*given)


LISTENERS: dict[str, Listen] = {
    provider: _from(provider, "listen") for provider in ("telegram", "discord", "slack", "signal")
}

# What a listener does first, and all that a webhook needs. Each says how events will arrive.
INTRODUCTIONS: dict[str, Callable[[Context, Bot], str]] = {
    provider: _from(provider, "introduce") for provider in ("telegram", "discord", "slack")
}

"""Lists each provider's listener. Each is imported at first use, so a server loads only its own."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from ringback_local.listeners.runner import Listen
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot


def _lazy(provider: str, function: str) -> Callable[..., Any]:
    """Returns a function that imports the provider's module, and then calls `function` in it."""
    return lambda *given: getattr(import_module(f"{__package__}.{provider}"), function)(*given)


LISTENERS: dict[str, Listen] = {
    provider: _lazy(provider, "listen") for provider in ("telegram", "discord", "slack", "signal")
}

# Each provider's set-up, which a listener does first and which is all that a webhook needs.
# Each returns a phrase that says how events will arrive.
INTRODUCTIONS: dict[str, Callable[[Context, Bot], str]] = {
    provider: _lazy(provider, "introduce") for provider in ("telegram", "discord", "slack")
}

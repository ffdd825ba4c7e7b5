"""Tells Discord where to send commands and taps. Without an endpoint, the Gateway serves."""

import math
import time
from contextlib import suppress

from ringback_runtime.channels.bot_state import remember
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.application import Application
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot

# Discord tests an address before taking it, and the web server or tunnel may still be starting.
_RETRY_SECONDS = (2, 15, 60, 300, 1800)


class Endpoint:
    def __init__(self, context: Context, bot: Bot, api: Api, application: Application) -> None:
        context.transact(lambda tx: remember(tx, bot, verify_key=application.verify_key))
        self._api = api
        self._key_problem = application.key_problem(bot)
        has_key = bot.settings.discord_public_key and not self._key_problem
        self._wanted = bot.webhook_url if has_key else None
        self._registered = application.interactions_endpoint_url or None
        self._failures = 0
        # A deployment's address comes from its store, which others can write. Only deploy gives it.
        self._retry_at = math.inf if context.settings.deployment else -math.inf

    @property
    def summary(self) -> str:
        at, wanted = self._registered, self._wanted
        if at and at == wanted:
            return f"by the Gateway, with commands and taps at {at}"
        if at:
            return f"by the Gateway, but commands and taps go to {at}; clear it in Discord's portal"
        if wanted:
            return f"by the Gateway alone, until Discord can reach {wanted}; check the tunnel"
        if self._key_problem:
            return f"by the Gateway alone, since {self._key_problem}"
        return "by the Gateway"

    def register_if_due(self) -> None:
        if self._registered == self._wanted or time.monotonic() < self._retry_at:
            return
        try:
            self._register(self._wanted)
        except ServiceFailure as failure:
            pause = _RETRY_SECONDS[min(self._failures, len(_RETRY_SECONDS) - 1)]
            self._retry_at = time.monotonic() + max(pause, failure.retry_after)
            self._failures += 1
            if self._registered and self._wanted and not failure.retry_after:
                with suppress(ServiceFailure):  # The old address would swallow every tap.
                    self._register(None)

    def _register(self, url: str | None) -> None:
        changed = self._api.call(
            "PATCH", "/applications/@me", json={"interactions_endpoint_url": url}
        )
        self._registered = changed.get("interactions_endpoint_url") or None
        if self._registered != url:
            raise ServiceFailure("Discord kept the old address", "refused")

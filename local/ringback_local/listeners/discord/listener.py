"""Listens on Discord's Gateway, and registers the bot's slash commands and webhook endpoint.

Plain messages arrive only by the Gateway. Commands and taps do too, unless there is an endpoint.
"""

import logging
import math
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

from ringback_local.listeners.discord.gateway import Event, Gateway
from ringback_local.listeners.discord.inbox import Inbox
from ringback_local.listeners.discord.session import SessionTracker
from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.channels.bot_state import remember
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.application import Application, fetch_application
from ringback_runtime.channels.discord.interactions import (
    Interaction,
    slash_command,
    take_interaction,
)
from ringback_runtime.channels.discord.objects import parse
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

# Discord tests an address before taking it, and the web server or tunnel may still be starting.
_RETRY_SECONDS = (2, 15, 60, 300, 1800)


class Endpoint:
    """Keeps the URL to which Discord sends commands and taps in line with the settings."""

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
        """A phrase for the owner that says how events arrive, and what to fix if anything."""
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
        """Gives Discord the wanted URL if it has another, with growing pauses after failures."""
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
        """Sets or clears the endpoint's URL at Discord, and raises if the change did not take."""
        changed = self._api.call(
            "PATCH", "/applications/@me", json={"interactions_endpoint_url": url}
        )
        self._registered = changed.get("interactions_endpoint_url") or None
        if self._registered != url:
            raise ServiceFailure("Discord kept the old address", "refused")


def listen(runner: ListenerRunner) -> None:
    """Sets the bot up with Discord, and handles the Gateway's events until the runner closes."""
    api, tracker = Api(runner.bot), SessionTracker(runner)
    endpoint, inbox = _register(runner.context, runner.bot, api), Inbox(runner, api, tracker)
    on_interaction = partial(_on_interaction, runner, api)
    gateway = Gateway(runner.bot, api, tracker, on_interaction, runner.context.clock)
    is_ready = False
    with gateway.connected():
        while not runner.closed.is_set():
            if event := gateway.next_event():
                _on_event(event, inbox, tracker)
                if event.name in ("READY", "RESUMED"):
                    is_ready = True
            if is_ready:
                runner.report_listening(endpoint.summary)
                endpoint.register_if_due()


def introduce(context: Context, bot: Bot) -> str:
    """Registers the bot's commands and endpoint with Discord, and says how events will arrive."""
    return _register(context, bot, Api(bot)).summary


def _register(context: Context, bot: Bot, api: Api) -> Endpoint:
    """Registers the slash commands with Discord, and tries to register the endpoint."""
    application = fetch_application(api)
    menu = [slash_command(name, command.summary) for name, command in COMMANDS.items()]
    try:
        api.call("PUT", f"/applications/{application.id}/commands", json=menu)
    except ServiceFailure as failure:  # They can still be typed as plain messages.
        log.warning("%s: the slash commands were not registered: %s", bot.name, failure)
    endpoint = Endpoint(context, bot, api, application)
    endpoint.register_if_due()
    return endpoint


def _on_event(event: Event, inbox: Inbox, tracker: SessionTracker) -> None:
    """Handles one Gateway event, after any missed messages, and stores its sequence number."""
    if event.name == "READY":
        tracker.begin(event.data["session_id"], event.data["resume_gateway_url"], event.sequence)
    tracker.start_reading()
    if tracker.session.is_behind:
        inbox.catch_up()
    if event.name == "MESSAGE_CREATE":
        inbox.take(event.data)
    if event.name == "MESSAGE_UPDATE":
        inbox.take_update(event.data)
    if event.sequence:
        tracker.update(sequence=event.sequence)


def _on_interaction(runner: ListenerRunner, api: Api, data: object) -> None:
    """Delivers a slash command or tap, and responds to Discord on another thread."""
    if interaction := parse(Interaction, data):
        answer = take_interaction(interaction, runner.bot, runner.deliver)
        # Each has 3 s from when it was made, so none can wait for another's answer.
        threading.Thread(target=_answer, args=(api, interaction, answer), daemon=True).start()


def _answer(api: Api, interaction: Interaction, answer: dict[str, Any]) -> None:
    """Sends Discord the response to an interaction. A failure is only logged."""
    try:
        api.answer(interaction.id, interaction.token, answer)
    except ServiceFailure as failure:  # As when it was replayed. It has taken effect all the same.
        log.info("a command or tap on Discord could not be answered: %s", failure)

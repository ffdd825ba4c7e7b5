"""Holds Discord's Gateway, the only way that plain messages arrive."""

import logging
import threading
from functools import partial
from typing import Any

from ringback_local.listeners.discord_endpoint import Endpoint
from ringback_local.listeners.discord_gateway import Event, Gateway
from ringback_local.listeners.discord_inbox import Inbox
from ringback_local.listeners.discord_session import Bookmark
from ringback_local.listeners.station import Station
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.application import fetch_application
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


def listen(station: Station) -> None:
    api, bookmark = Api(station.bot), Bookmark(station)
    endpoint, inbox = _register(station.context, station.bot, api), Inbox(station, api, bookmark)
    gateway = Gateway(station.bot, api, bookmark, partial(_on_interaction, station, api))
    is_ready = False
    with gateway.connected():
        while not station.closed.is_set():
            if event := gateway.next_event():
                _on_event(event, inbox, bookmark)
                is_ready |= event.name in ("READY", "RESUMED")
            if is_ready:
                station.report_listening(endpoint.summary)
                endpoint.register_if_due()


def introduce(context: Context, bot: Bot) -> str:
    return _register(context, bot, Api(bot)).summary


def _register(context: Context, bot: Bot, api: Api) -> Endpoint:
    application = fetch_application(api)
    menu = [slash_command(name, command.summary) for name, command in COMMANDS.items()]
    try:
        api.call("PUT", f"/applications/{application.id}/commands", json=menu)
    except ServiceFailure as failure:  # They can still be typed as plain messages.
        log.warning("%s: the slash commands were not registered: %s", bot.name, failure)
    endpoint = Endpoint(context, bot, api, application)
    endpoint.register_if_due()
    return endpoint


def _on_event(event: Event, inbox: Inbox, bookmark: Bookmark) -> None:
    if event.name == "READY":
        bookmark.begin(event.data["session_id"], event.data["resume_gateway_url"], event.sequence)
    if bookmark.session.is_behind:
        inbox.catch_up()
    if event.name == "MESSAGE_CREATE":
        inbox.take(event.data)
    if event.sequence:
        bookmark.move(sequence=event.sequence)


def _on_interaction(station: Station, api: Api, data: object) -> None:
    if interaction := parse(Interaction, data):
        answer = take_interaction(interaction, station.bot, station.deliver)
        # Each has 3 s from when it was made, so none can wait for another's answer.
        threading.Thread(target=_answer, args=(api, interaction, answer), daemon=True).start()


def _answer(api: Api, interaction: Interaction, answer: dict[str, Any]) -> None:
    try:
        api.answer(interaction.id, interaction.token, answer)
    except ServiceFailure as failure:  # As when it was replayed. It has taken effect all the same.
        log.info("a command or tap on Discord could not be answered: %s", failure)

"""Registers Telegram's webhook, or polls for updates when there is no address to give it."""

import json
import logging
import secrets
from contextlib import suppress

from ringback_local.listeners.gaps import note_contact
from ringback_local.listeners.runner import GiveUp, ListenerRunner
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.telegram.client import TelegramClient
from ringback_runtime.channels.telegram.updates import (
    KINDS,
    parse_update,
    read_update,
    webhook_secret,
)
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

_POLL_SECONDS = 25
_RECHECK_SECONDS = 60
_KEPT_SECONDS = 24 * 3600


def listen(runner: ListenerRunner, recheck_seconds: float = _RECHECK_SECONDS) -> None:
    """Polls Telegram, or registers the webhook and keeps checking it, until the runner closes."""
    bot, client = runner.bot, TelegramClient(runner.bot)
    how = introduce(runner.context, bot)
    if bot.holds_connection:
        _poll(runner, client, saved_state(runner.context.read(), bot)["username"])
        return
    if not _check_webhook(runner.context, bot):
        note_contact(runner, _KEPT_SECONDS)
    runner.report_listening(how)
    while not runner.closed.wait(recheck_seconds):
        if problem := _check_webhook(runner.context, bot):
            runner.report_trouble(problem)
        else:
            note_contact(runner, _KEPT_SECONDS)
            runner.report_listening(how)


def introduce(context: Context, bot: Bot) -> str:
    """Registers the bot's commands and any webhook with Telegram, and says how events arrive."""
    client = TelegramClient(bot)
    username = client.call("getMe")["username"]
    menu = [{"command": name, "description": each.summary} for name, each in COMMANDS.items()]
    with suppress(ServiceFailure):  # The commands work without their menu.
        client.call("setMyCommands", commands=menu)
    context.transact(lambda tx: remember(tx, bot, username=username))
    if bot.holds_connection:
        return "by polling"
    if not bot.webhook_url:
        raise GiveUp(f"{bot.setting('telegram_mode')} is webhook, but public_url is not set")
    if context.settings.deployment:  # The address is from its store, which others can write.
        raise GiveUp("only deploy sets a deployment's webhook")
    salt = saved_state(context.read(), bot).get("salt") or secrets.token_hex(16)
    context.transact(lambda tx: remember(tx, bot, salt=salt))
    secret = webhook_secret(bot, salt)
    client.call("setWebhook", url=bot.webhook_url, secret_token=secret, allowed_updates=KINDS)
    return f"by webhook, at {bot.webhook_url}"


def _check_webhook(context: Context, bot: Bot) -> str | None:
    """Sets the webhook again if it was changed, and returns any delivery problem that Telegram has.

    Any program with the token can take the webhook away, and nothing tells Ringback.
    """
    found = TelegramClient(bot).call("getWebhookInfo")
    if found["url"] != bot.webhook_url:
        log.warning("%s: another program changed the webhook, so it is set again", bot.name)
        introduce(context, bot)
    elif found["pending_update_count"] and (problem := found.get("last_error_message")):
        return f"Telegram cannot reach {bot.webhook_url} ({problem}); check the tunnel"
    return None


def _poll(runner: ListenerRunner, client: TelegramClient, username: str) -> None:
    """Removes any webhook, and then polls for updates and delivers them until the runner closes."""
    if runner.closed.is_set():  # Its successor may have set a webhook by now.
        return
    client.call("deleteWebhook")
    # The offset is what acknowledges updates. It is sent just once and never stored, because a
    # stale one would hide them all when Telegram restarts its numbering.
    acknowledging: dict[str, int] = {}
    seconds = 0  # So that `doctor` learns at once whether polling works.
    while not runner.closed.is_set():
        updates = client.call("getUpdates", timeout=seconds, allowed_updates=KINDS, **acknowledging)
        note_contact(runner, _KEPT_SECONDS)
        runner.report_listening("by polling")
        for update in filter(None, map(parse_update, map(json.dumps, updates))):
            if incoming := read_update(update, runner.bot, username, runner.context.clock.time()):
                runner.deliver(incoming)
        acknowledging = {"offset": updates[-1]["update_id"] + 1} if updates else {}
        seconds = _POLL_SECONDS

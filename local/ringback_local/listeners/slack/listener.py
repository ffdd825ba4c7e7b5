"""Listens to Slack: learns the bot's id, then holds its socket or leaves events to the webhook."""

from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.slack import socket_mode
from ringback_local.listeners.slack.catch_up import CatchUp
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.channels.slack.client import SlackClient
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.transaction import Transaction

_PING_SECONDS = 15
_POLL_SECONDS = 0.5


def listen(runner: ListenerRunner, ping_seconds: float = _PING_SECONDS) -> None:
    """Receives Slack's events by Socket Mode until the runner closes.

    If they come by webhook instead, it only fetches missed messages from time to time.
    """
    bot, client = runner.bot, SlackClient(runner.bot)
    how = introduce(runner.context, bot)
    if bot.settings.slack_app_token:
        socket_mode.hold(runner, client, ping_seconds)
        return
    catch_up = CatchUp(runner, how)
    catch_up.run_if_due()
    while not runner.closed.wait(_POLL_SECONDS):
        catch_up.run_if_due()


def introduce(context: Context, bot: Bot) -> str:
    """Checks the bot's settings, saves its user id, and returns how events will arrive."""
    client = SlackClient(bot)
    client.require_transport()
    own_id = client.own_id()
    context.transact(lambda tx: _remember(tx, bot, own_id))
    return "by Socket Mode" if bot.holds_connection else f"by the Events API, at {bot.webhook_url}"


def _remember(tx: Transaction, bot: Bot, own_id: str) -> None:
    """Saves the bot's user id and, the first time, the moment from which to fetch missed messages.

    Whatever was written before Ringback first listened was not meant for it.
    """
    caught_up_to = saved_state(tx, bot).get("caught_up_to", str(tx.now))
    remember(tx, bot, own_id=own_id, caught_up_to=caught_up_to)

"""Reads signal-cli's stream of events. It has no replay, so what is read here is the only copy."""

import itertools
import logging
import os
import time
from contextlib import suppress

import psutil

from ringback_local.listeners.gaps import (
    NOTED_EVERY_SECONDS,
    last_contact,
    note_contact,
    tell_of_gap,
)
from ringback_local.listeners.runner import GiveUp, ListenerRunner
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.signal import failures
from ringback_runtime.channels.signal.client import SignalClient
from ringback_runtime.channels.signal.daemon import Daemon
from ringback_runtime.channels.signal.envelopes import Event, RecentFiles, parse_event, read_event
from ringback_runtime.chat.inbound import receive
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_LONGEST_SILENCE_SECONDS = 40  # A keep-alive is due every 15.
_RETRY_SECONDS = (0.1, 0.5, 2, 5)
_KEPT_SECONDS = 14 * 24 * 3600  # Signal's servers may keep a message for longer.
_UNNOTICED_SECONDS = 60
_BOOT_DRIFT_SECONDS = 30  # The time of the boot moves when the clock is corrected.
_IMPORTED_AT = time.time()  # A restart in place keeps the process's id.


def listen(runner: ListenerRunner, longest_silence: float = _LONGEST_SILENCE_SECONDS) -> None:
    """Delivers signal-cli's events until the runner closes."""
    bot, recent = runner.bot, RecentFiles()
    with Daemon(bot).events(longest_silence) as events:
        _note_contact(runner)
        _report_listening(runner)
        for text in events:
            if text is None and runner.closed.is_set():
                return  # Only at a keep-alive is nothing left unread.
            if text is None:
                _note_contact(runner)
            if text and (event := parse_event(text)):
                if event.account not in (None, bot.credential):
                    # Each further event would be one more message taken from that account.
                    raise GiveUp(str(failures.wrong_account(bot)))
                _take_with_retries(runner, event, recent)


def _note_contact(runner: ListenerRunner) -> None:
    """Records that the stream is open, and tells the owner of any time when messages were lost.

    If the store fails, that waits for the next keep-alive, since hanging up would lose messages.
    """
    with suppress(Unavailable, OSError):
        runner.context.transact(lambda tx: _tell_of_restart(tx, runner.bot))
        note_contact(runner, _KEPT_SECONDS)


def _tell_of_restart(tx: Transaction, bot: Bot) -> None:
    """Tells the owner when Ringback last stopped, unless the machine and its daemon stopped too.

    The daemon goes on taking messages, and dropping them, until it notices that nobody listens.
    """
    known, process = saved_state(tx, bot), f"{os.getpid()}/{_IMPORTED_AT}"
    if known.get("process") == process:
        return
    booted_at = psutil.boot_time()
    remember(tx, bot, process=process, booted_at=str(booted_at))
    is_same_boot = abs(float(known.get("booted_at", 0)) - booted_at) < _BOOT_DRIFT_SECONDS
    if is_same_boot and (since := last_contact(tx, bot)):
        until = min(tx.now, since + NOTED_EVERY_SECONDS + _UNNOTICED_SECONDS)
        tell_of_gap(
            tx, bot, since, until, "I was stopped, and signal-cli drops what comes just after that"
        )


def _report_listening(runner: ListenerRunner) -> None:
    runner.report_listening(f"through signal-cli, at {runner.bot.settings.signal_api_url}")


def _take_with_retries(runner: ListenerRunner, event: Event, recent: RecentFiles) -> None:
    """Handles one event, retrying for as long as the store is unavailable.

    Later events wait in the connection meanwhile, in order.
    """
    for attempt in itertools.count():
        try:
            _take(runner, event, recent)
        except (Unavailable, OSError) as error:
            if not attempt:
                log.warning("%s: holding a message for the store: %s", runner.bot.name, error)
            time.sleep(_RETRY_SECONDS[min(attempt, len(_RETRY_SECONDS) - 1)])
            continue
        except Exception:  # Hanging up would lose the events behind it too.
            log.exception("%s: a message could not be handled", runner.bot.name)
        return


def _take(runner: ListenerRunner, event: Event, recent: RecentFiles) -> None:
    """Delivers the message in an event, or reports why signal-cli could not read it."""
    bot, context = runner.bot, runner.context
    if incoming := read_event(event, bot, SignalClient(bot).download, recent, context.clock.time()):
        recent.add(incoming)
        _deliver(runner, incoming)
        if incoming.sender in access_of(context.read(), bot.name).paired:
            _report_listening(runner)  # Their safety number may have been trusted since.
    elif (who := event.untrusted_sender) and who in access_of(context.read(), bot.name).paired:
        runner.report_trouble(str(failures.untrusted_key(bot, who)))
    elif event.exception:
        log.warning("%s: signal-cli could not read a message: %s", bot.name, event.exception.type)


def _deliver(runner: ListenerRunner, incoming: Incoming) -> None:
    """Delivers a message, even if the runner has closed, as long as the account is still set up."""
    try:
        runner.deliver(incoming)
    except Exception:
        if not runner.closed.is_set():
            raise
        # A closed runner counts on the provider to deliver it again, which this one never will.
        context = runner.context
        bot = context.settings.bots.get(runner.bot.name)
        if bot and bot.account == runner.bot.account:
            receive(context, bot, incoming)

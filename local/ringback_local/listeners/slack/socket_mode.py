"""Receives Slack's events by Socket Mode, and acknowledges each only once it is committed."""

import json
import logging
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ringback_handlers.chat.slack import take_payload
from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.slack.catch_up import CatchUp
from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure
from ringback_runtime.channels.slack.client import SlackClient

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CLOSING_SECONDS = 1
_ROUTINE_REASONS = ("warning", "refresh_requested")
# The library would log the address, which holds a ticket, and every message.
_SILENT = logging.Logger("slack socket", logging.CRITICAL + 1)


class Envelope(BaseModel):
    """One Socket Mode frame: an event to acknowledge, or a notice such as `disconnect`."""

    type: str = ""
    envelope_id: str | None = None
    payload: dict[str, Any] = {}
    reason: str = ""


def hold(runner: ListenerRunner, client: SlackClient, ping_seconds: float) -> None:
    """Handles Socket Mode events until the runner closes, changing sockets whenever Slack asks."""
    socket = _open(client, ping_seconds)
    try:
        while _serve(runner, socket):
            # The new one opens first, so that there is no moment when Slack has nowhere to send.
            old, socket = socket, _open(client, ping_seconds)
            _drain(runner, old)
    except ConnectionClosed:
        raise ServiceFailure("the connection to Slack was lost", "not_sent") from None
    finally:
        socket.close()


def _open(client: SlackClient, ping_seconds: float) -> ClientConnection:
    """Opens a new Socket Mode connection."""
    url = client.socket_url()
    try:
        return connect(
            url,
            open_timeout=REQUEST_SECONDS,
            ping_interval=ping_seconds,
            ping_timeout=ping_seconds,
            close_timeout=_CLOSING_SECONDS,
            logger=_SILENT,
        ).__enter__()
    except (OSError, WebSocketException):
        raise ServiceFailure("Slack's socket did not open; check the network", "not_sent") from None


def _serve(runner: ListenerRunner, socket: ClientConnection) -> bool:
    """Handles one socket's events.

    Returns True when Slack asks for a new socket, and False when the runner closes.
    """
    catch_up = CatchUp(runner, "by Socket Mode")
    while not runner.closed.is_set():
        catch_up.run_if_due()  # Before what is newer, which waits on the socket meanwhile.
        try:
            frame = socket.recv(_POLL_SECONDS)
        except TimeoutError:
            continue
        envelope = _take(runner, socket, frame)
        if envelope.type == "disconnect":
            if envelope.reason in _ROUTINE_REASONS:
                return True
            raise ServiceFailure(
                "Slack closed the socket; check that Socket Mode is on in the app's settings",
                "not_sent",
            )
    return False


def _drain(runner: ListenerRunner, socket: ClientConnection) -> None:
    """Handles the events that have already arrived on an old socket, and closes it."""
    with socket, suppress(ConnectionClosed, TimeoutError):
        while True:
            _take(runner, socket, socket.recv(0))


def _take(runner: ListenerRunner, socket: ClientConnection, frame: str | bytes) -> Envelope:
    """Parses a frame, delivers and acknowledges any event in it, and returns its envelope."""
    try:
        envelope = Envelope.model_validate_json(frame)
    except ValidationError:
        log.warning("Slack sent an envelope that Ringback cannot read")
        return Envelope()
    if envelope.envelope_id:
        answer = take_payload(runner.context, runner.bot, envelope.payload, runner.deliver)
        carried = {"payload": answer} if answer else {}
        socket.send(json.dumps({"envelope_id": envelope.envelope_id, **carried}))
    return envelope

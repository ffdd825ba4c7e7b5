"""Handles the `relay` voice mode, where Twilio hears and speaks, and text flows over a socket.

For `media`, the host hears and speaks in Twilio's place, and exchanges the same ConversationRelay
frames. It adds `mark`, `played` and `clear`, since it knows what has reached the caller, and
`expect` for a filler.

A socket's signature never changes, so it could be replayed. What admits a socket is the token in
its first frame, which is good for one leg of one call, once, for half a minute.
"""

import hmac
import json
import logging
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from ringback_handlers.events import (
    LARGEST_FRAME,
    Frame,
    Host,
    HttpReply,
    HttpRequest,
    NotAdmitted,
    Refused,
)
from ringback_handlers.phone import twiml
from ringback_handlers.phone.calls import defer_turn, end, open_leg
from ringback_handlers.phone.webhook import is_fresh, read_webhook
from ringback_runtime.calls.call import MOST_RECONNECTS, Call, Stream
from ringback_runtime.calls.lines import end_call, note_socket_closed
from ringback_runtime.context import Context
from ringback_runtime.phone import phrases
from ringback_runtime.phone.engine import converse
from ringback_runtime.phone.events import (
    Event,
    Interrupted,
    Opened,
    Played,
    Pressed,
    Speaking,
    Spoke,
    Tick,
)
from ringback_runtime.phone.timeouts import next_tick_at
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.digits import without_long_numbers
from ringback_runtime.text.languages import call_voices, is_english
from ringback_runtime.text.logs import name_call

log = logging.getLogger(__name__)


class _Message(BaseModel):
    """The fields that Ringback reads from any of Twilio's frames."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True)

    type: str
    call_sid: str = ""
    custom_parameters: dict[str, str] = {}
    voice_prompt: str = ""
    last: bool = True
    digit: Literal["0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "*", "#"] | None = None
    utterance_until_interrupt: str = ""
    description: str = ""
    name: str = ""
    is_whole: bool = True


@dataclass(frozen=True)
class RelayVoice:
    """A `Voice` that speaks by sending ConversationRelay frames to one socket."""

    host: Host
    connection: str

    def say(self, text: str, *, last: bool, language: str) -> None:
        other = {} if is_english(language) else {"lang": call_voices(language).locale}
        self._send(type="text", token=text, last=last, **other)

    def hang_up(self) -> None:
        # The goodbye comes from the TwiML that follows, since `end` may cut off queued speech.
        self._send(type="end")

    def mark(self, name: str) -> None:
        self._send(type="mark", name=name)

    def expect_reply(self) -> None:
        self._send(type="expect")

    def clear(self) -> None:
        self._send(type="clear")

    def _send(self, **frame: object) -> None:
        """Sends the keyword arguments to the socket as one JSON frame."""
        self.host.send(self.connection, json.dumps(frame))


def on_frame(frame: Frame, context: Context, host: Host) -> float:
    """Handles one socket frame or tick, and returns when the call next needs a tick."""
    message = _parse(frame.text) if frame.text is not None else None
    is_setup = message is not None and message.type == "setup"

    def find_call(tx: Transaction) -> Call:
        """Returns the socket's call, first admitting the socket if this is its setup frame."""
        if message and is_setup:
            return _admit(tx, frame.connection, message)
        stream = tx.get(Stream, frame.connection)
        if stream is None:
            raise NotAdmitted(403, "the socket has no call")
        name_call(stream.call)
        return tx.require(Call, stream.call)

    voice = RelayVoice(host, frame.connection)
    step = converse(context, find_call, Opened() if is_setup else _event(message, frame.at), voice)
    defer_turn(step, host)
    return next_tick_at(step.call, context.settings, step.now)


def on_closed(connection: str, context: Context) -> None:
    """Records that a socket has closed, so that its call ends unless Twilio soon says why."""

    def decide(tx: Transaction) -> None:
        if (stream := tx.get(Stream, connection)) and stream.is_open:
            stream.is_open = False
            tx.put(stream)
            note_socket_closed(tx, tx.require(Call, stream.call))

    context.transact(decide)


def on_session_ended(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Handles the end of a call's stream: hangs up, reconnects, or goes on without a stream.

    Twilio never reconnects by itself, so a call that is still up has to be given a new socket.
    """
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over or webhook.form.get("SessionStatus") == "completed":
        return end(webhook, context)

    def resume(tx: Transaction) -> Call:
        """Moves the call to a new leg, and decides whether it ends, streams again or gathers."""
        connection, unsaid = webhook.call(tx).leg.connection, webhook.call(tx).playback.script
        call = webhook.take_leg(tx)
        if connection:
            tx.delete(Stream, connection)
        if call.ending:
            call.ending, call.farewell = "now", call.farewell or phrases.GOODBYE
            end_call(tx, call.key)
            return call
        if call.thinking_until:  # The turn is speaking into the old socket.
            call.thinking_until, call.cut_off = None, True
        if not call.is_switching:
            call.reconnects += 1
        elif connection is None:
            call.reconnects, call.is_switching = MOST_RECONNECTS + 1, False
            call.playback.script = unsaid
        # A stream that never opened, as on a trial account, or keeps dropping, is given up.
        may_reopen = call.greeted and call.reconnects <= MOST_RECONNECTS
        call.streaming = may_reopen and not call.is_switching
        return call

    if code := webhook.form.get("ErrorCode"):
        log.warning("ConversationRelay failed with Twilio error %r", code[:10])
    return open_leg(context, host, resume)


def _parse(text: str) -> _Message | None:
    """Parses a frame, refusing one that is too large.

    A malformed frame gives None, since it is no reason to end a call.
    """
    if len(text.encode(errors="replace")) > LARGEST_FRAME:
        raise Refused(413, "the frame is too large")
    try:
        return _Message.model_validate_json(text)
    except ValidationError:
        return None


def _event(message: _Message | None, at: float) -> Event:
    """Converts a frame into the call event that it reports, or into a `Tick` if it reports none."""
    match message:
        case _Message(type="prompt", last=True) if message.voice_prompt.strip():
            return Spoke(message.voice_prompt, at, message.is_whole)
        case _Message(type="prompt", last=False):
            return Speaking()
        case _Message(type="dtmf") if message.digit:
            return Pressed(message.digit)
        case _Message(type="interrupt"):
            return Interrupted(message.utterance_until_interrupt, at)
        case _Message(type="played"):
            return Played(message.name)
        case _Message(type="error"):
            log.warning(
                "ConversationRelay reported: %r", without_long_numbers(message.description[:200])
            )
    return Tick()


def _admit(tx: Transaction, connection: str, setup: _Message) -> Call:
    """Ties a socket to the call that its setup frame names, and returns that call.

    It refuses a token that is wrong, used or stale.
    """
    call = tx.get(Call, setup.custom_parameters.get("call", ""))
    if call is None or call.sid != setup.call_sid or call.state != "live" or not call.streaming:
        raise Refused(403, "the socket names no call that is waiting for one")
    given, token = setup.custom_parameters.get("token", ""), twiml.stream_token(call, tx.settings)
    is_unused = call.leg.connection is None and tx.get(Stream, connection) is None
    if not (
        hmac.compare_digest(given.encode(), token.encode()) and is_unused and is_fresh(tx, call)
    ):
        raise Refused(403, "the socket's token is wrong, used or stale")
    call.leg.connection = connection
    tx.put(call)
    tx.put(Stream(key=connection, call=call.key))
    return call

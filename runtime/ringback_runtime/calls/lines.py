"""Starts and ends calls, within the limits on how many there may be.

Each call holds a line by a lease, so a crash or a lost hang-up cannot leak one.
"""

from ringback_runtime.access.guesses import Direction
from ringback_runtime.access.origin import Origin
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call, Keypad, Leg, Stream, new_nonce
from ringback_runtime.calls.transcript import History
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

# Longer than the 60 s for which Twilio may listen, or ring, without sending anything.
LEASE_SECONDS = 120
RENEW_WITHIN_SECONDS = 80
_AFTER_SOCKET_SECONDS = 20
_TRANSCRIBING_SECONDS = 20
_LAST_WORDS_SECONDS = 5
_CLAIMED_CALLS_AN_HOUR = 20
# A phone needs a moment after one call before it can take the next.
_BETWEEN_CALLS_SECONDS = 3
_HOUR = 3600
_KEY = "all"


class Lines(Record):
    """The one record of the calls in progress, and of the last hour's calls for the rate limits."""

    kind = "lines"
    wakes = (Topic.HOUSEKEEPING,)  # So that a call has the tools and skills saved just before it.

    calls: dict[str, Direction] = {}
    claimed: dict[str, float] = {}
    """When each of the last hour's calls that never gave the PIN began."""
    placed: list[float] = []
    """When each of the last hour's placed calls was decided on."""


def calls_in_progress(tx: Transaction) -> dict[str, Direction]:
    """Returns the direction of each call that holds a line, by the call's key."""
    return _lines(tx).calls


def is_owner_on_the_line(tx: Transaction) -> bool:
    """Returns whether an authorised call, other than a practice call, is in progress."""
    return any(call.authorised for call in real_calls(tx))


def has_trusted_call(tx: Transaction) -> bool:
    """Returns whether a call in progress cannot be a forger's: it was placed, or gave the PIN."""
    calls = (tx.require(Call, key) for key in calls_in_progress(tx))
    return any(call.authorised or call.direction == "placed" for call in calls)


def real_calls(tx: Transaction) -> list[Call]:
    """Returns the calls in progress, apart from practice calls.

    A practice call occupies no phone, and must not keep Ringback from ringing one.
    """
    calls = (tx.require(Call, key) for key in calls_in_progress(tx))
    return [call for call in calls if call.browser is None]


def may_ring_at(tx: Transaction) -> float:
    """Returns the earliest time at which the hourly limit lets Ringback place a call."""
    latest = _lines(tx).placed[-(limit := tx.settings.max_calls_per_hour) :]
    return max(tx.now, latest[0] + _HOUR) if len(latest) == limit else tx.now


def open_sockets(tx: Transaction) -> list[str]:
    """Returns the connection ids of the call sockets that are open."""
    return [stream.key for stream in tx.scan(Stream, "open")]


def answer_call(tx: Transaction, sid: str, number: str, *, briefed: bool) -> Call | None:
    """Creates the record for an incoming call, or returns None if every incoming line is busy.

    After too many calls in an hour that never gave the PIN, a call can do nothing until it does.
    """
    lines = _lines(tx)
    if list(lines.calls.values()).count("incoming") >= tx.settings.max_phone_sessions:
        return None
    recent = [(key, at) for key, at in lines.claimed.items() if at > tx.now - _HOUR]
    pin_only = len(recent) >= _CLAIMED_CALLS_AN_HOUR
    lines.claimed = dict(recent[-_CLAIMED_CALLS_AN_HOUR:]) | {sid: tx.now}
    call = Call(
        key=sid,
        sid=sid,
        direction="incoming",
        number=number,
        state="live",
        started_at=tx.now,
        trust=Trust.CLAIMED,
        briefed=briefed and not pin_only,
        pin_only=pin_only,
        language=tx.settings.call_language,
        streaming=tx.settings.voice_mode != "gather",
        is_media=tx.settings.voice_mode == "media",
        leg=Leg(issued_at=tx.now),
    )
    return _take_line(tx, lines, call)


def start_practice_call(tx: Transaction, browser: Origin, *, briefed: bool) -> Call | None:
    """Starts a practice call from a browser, or returns None if every incoming line is busy.

    It ends any other practice call, so that practice never holds more than one line.
    """
    for key in list(calls_in_progress(tx)):
        if tx.require(Call, key).browser:
            end_call(tx, key)
    if call := answer_call(tx, f"practice-{new_nonce()}", "", briefed=briefed):
        call.browser, call.streaming, call.is_media = browser, False, False
    return call


def start_placed_call(tx: Transaction, number: str) -> Call:
    """Creates the record for a call that Ringback will dial, and counts it in the hourly limit."""
    call = Call(
        key=f"placed-{new_nonce()}",
        sid=None,
        direction="placed",
        number=number,
        state="dialling",
        started_at=tx.now,
        trust=Trust.NONE,
        language=tx.settings.call_language,
        streaming=tx.settings.voice_mode != "gather",
        is_media=tx.settings.voice_mode == "media",
    )
    lines = _lines(tx)
    lines.placed = [*(at for at in lines.placed if at > tx.now - _HOUR), tx.now]
    return _take_line(tx, lines, call)


def keep_line(tx: Transaction, call: Call) -> None:
    """Renews a call's lease on its line, if the lease is close to running out."""
    # With no stream, nothing is heard from Twilio until it has finished speaking.
    quiet_from = tx.now if call.streaming else max(tx.now, call.playback.until)
    if call.lease_until <= quiet_from + RENEW_WITHIN_SECONDS and not call.has_hung_up:
        call.lease_until = quiet_from + LEASE_SECONDS
        set_timer(tx, Due.LINE_LEASE, call.key, call.lease_until)


def note_socket_closed(tx: Transaction, call: Call) -> None:
    """Handles the closing of a call's socket: the call ends unless Twilio soon says why."""
    if not call.has_hung_up:
        _end_unless_renewed(tx, call, _AFTER_SOCKET_SECONDS)
    elif not call.is_unordered:  # Its last words have been handled.
        end_call(tx, call.key)


def hung_up(tx: Transaction, call: Call) -> None:
    """Ends a call whose caller has hung up, after a short wait if words may still be arriving."""
    stream = tx.get(Stream, call.leg.connection) if call.leg.connection else None
    is_transcribing = call.streams_sound and stream is not None and stream.is_open
    may_be_overtaken = call.is_unordered and call.leg.connection
    if not ((is_transcribing or may_be_overtaken) and call.state == "live"):
        end_call(tx, call.key)
    elif not call.has_hung_up:
        call.has_hung_up = True
        seconds = _TRANSCRIBING_SECONDS if is_transcribing else _LAST_WORDS_SECONDS
        _end_unless_renewed(tx, call, seconds)


def exempt_from_hourly_limit(tx: Transaction, call: Call) -> None:
    """Stops a call that has given the PIN counting towards the hourly limit on incoming calls."""
    lines = _lines(tx)
    if lines.claimed.pop(call.key, None) is not None:
        tx.put(lines)


def end_call(tx: Transaction, key: str) -> None:
    """Marks a call as ended, frees its line, and sets the timers for what follows a call."""
    call = tx.get(Call, key)
    if call is None or call.state == "ended":
        return
    call.state, call.keypad, call.prompt, call.proposal = "ended", Keypad(), None, None
    tx.put(call)
    lines = _lines(tx)
    lines.calls.pop(key, None)
    tx.put(lines)
    if not call.thinking_until:  # Someone who asks for work and hangs up at once still gets it.
        tx.delete(History, key)
    if call.leg.connection:
        tx.delete(Stream, call.leg.connection)
    if call.authorised:
        set_timer(tx, Due.AFTER_CALL, key, tx.now)
    clear_timer(tx, Due.LINE_LEASE, key)
    set_timer(tx, Due.RING, "", tx.now + _BETWEEN_CALLS_SECONDS)


def _end_unless_renewed(tx: Transaction, call: Call, seconds: float) -> None:
    """Shortens a call's lease, so that the call ends in `seconds` unless it is renewed."""
    call.lease_until = tx.now + seconds
    tx.put(call)
    set_timer(tx, Due.LINE_LEASE, call.key, call.lease_until)


def _take_line(tx: Transaction, lines: Lines, call: Call) -> Call:
    """Stores a new call, and gives it a line and a lease."""
    lines.calls[call.key] = call.direction
    keep_line(tx, call)
    tx.put(lines)
    tx.put(call)
    return call


def _lines(tx: Transaction) -> Lines:
    """Loads the `Lines` record, or an empty one."""
    return tx.get(Lines, _KEY) or Lines(key=_KEY)

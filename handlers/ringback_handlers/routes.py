"""Routes each request or socket event that a host receives to its handler.

Each handler is imported at its first use, so that a cold start pays for only one.
"""

import logging
import pkgutil
from typing import TYPE_CHECKING

from ringback_handlers.events import (
    LARGEST_BODY,
    Frame,
    Handler,
    Host,
    HttpReply,
    HttpRequest,
    Refused,
    TurnDue,
)
from ringback_runtime.channels import twilio
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import CREDENTIALS
from ringback_runtime.text.logs import about

if TYPE_CHECKING:
    from ringback_runtime.phone.early_reply import EarlyReply

log = logging.getLogger(__name__)

SOCKET_PATH, MEDIA_PATH = twilio.RELAY_PATH, twilio.MEDIA_PATH
CALL_OPENINGS = (twilio.VOICE_PATH, twilio.PLACED_PATH)

_GET, _POST = {"GET"}, {"POST"}
_PAGE, _REPORTS, _PROBES = "/page", "/reports", "/probes"
_FAMILIES = (_REPORTS, _PROBES)  # These routes also take the paths directly under them.
_API, _API_HANDLER = "v1", "api.entry:on_request"

ROUTES = {
    "/": (_GET, "page.entry:on_request"),
    _PAGE: (_GET | _POST, "page.entry:on_request"),
    _REPORTS: (_GET | _POST, "reports.entry:on_request"),
    _PROBES: (_GET, "probe:on_request"),
    "/health": (_GET, "health:on_request"),
    twilio.VOICE_PATH: (_POST, "phone.calls:on_incoming"),
    twilio.PLACED_PATH: (_POST, "phone.calls:on_placed_answered"),
    twilio.STATUS_PATH: (_POST, "phone.calls:on_status"),
    twilio.GATHER_PATH: (_POST, "phone.gather:on_input"),
    twilio.HOLD_PATH: (_POST, "phone.gather:on_hold"),
    twilio.PLAYED_PATH: (_POST, "phone.gather:on_played"),
    twilio.RELAY_ENDED_PATH: (_POST, "phone.relay:on_session_ended"),
    twilio.SMS_PATH: (_POST, "chat.sms:on_text"),
    twilio.SMS_STATUS_PATH: (_POST, "chat.sms:on_status"),
    "/telegram": (_POST, "chat.telegram:on_update"),
    "/discord": (_POST, "chat.discord:on_interaction"),
    "/slack": (_POST, "chat.slack:on_request"),
}


def import_handlers() -> None:
    """Imports every HTTP handler now, for a host that starts once and stays up."""
    for name in (*(name for _, name in ROUTES.values()), _API_HANDLER):
        _handler(name)


@about()
def handle_request(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Passes an HTTP request to its handler, and turns a refusal into a reply with no detail."""
    try:
        if len(request.body) > LARGEST_BODY:
            raise Refused(413, "the body is too large")
        if request.path.split("/")[1:2] == [_API]:  # It routes only once it has authenticated.
            return _handler(_API_HANDLER)(request, context, host)
        if (route := ROUTES.get(_route_of(request.path))) is None:
            return HttpReply(404, "Not found\n")
        methods, name = route
        if request.method not in methods:
            return HttpReply(405, "Method not allowed\n")
        return _handler(name)(request, context, host)
    except Refused as refusal:
        return _refusal(request, refusal)


def handle_upgrade(request: HttpRequest, context: Context) -> HttpReply | None:
    """Checks a request to open a call's WebSocket. Returns a refusal, or None to let it open."""
    from ringback_handlers.phone.signature import verify_upgrade

    try:
        verify_upgrade(request, context.settings)
    except Refused as refusal:
        return _refusal(request, refusal)
    return None


@about()
def handle_frame(frame: Frame, context: Context, host: Host) -> float:
    """Handles a frame or tick on a call's socket, and returns when it next needs a tick.

    Raises `Refused` if the socket must be closed.
    """
    from ringback_handlers.phone.relay import on_frame

    return on_frame(frame, context, host)


def handle_close(connection: str, context: Context) -> None:
    """Handles the closing of a call's socket."""
    from ringback_handlers.phone.relay import on_closed

    on_closed(connection, context)


def handle_turn(
    turn: TurnDue, context: Context, host: Host, early: "EarlyReply | None" = None
) -> None:
    """Runs a deferred turn of the model on a call, speaking on its socket if it has one."""
    from ringback_handlers.phone.relay import RelayVoice
    from ringback_runtime.phone.model_turn import take_turn

    voice = RelayVoice(host, turn.connection) if turn.connection else None
    with about(call=turn.call):
        take_turn(context, turn.call, turn.number, voice, early)


def _handler(name: str) -> Handler:
    """Imports and returns the handler named as "module:function" within this package."""
    handler: Handler = pkgutil.resolve_name(f"{__package__}.{name}")
    return handler


def _route_of(path: str) -> str:
    """Returns the key in `ROUTES` under which to look a path up.

    `/telegram/work` takes the route of `/telegram`, and a report's link that of `/reports`.
    """
    if path.startswith(f"{_PAGE}/"):
        return _PAGE
    parent = path.rpartition("/")[0]
    is_family = parent in _FAMILIES or parent.removeprefix("/") in CREDENTIALS
    return parent if is_family else path


def _refusal(request: HttpRequest, refusal: Refused) -> HttpReply:
    """Logs why a request was refused, and returns a reply that gives only the status."""
    log.info("refused a request to %r: %s", _route_of(request.path)[:80], refusal)
    return HttpReply(refusal.status, "Refused\n")

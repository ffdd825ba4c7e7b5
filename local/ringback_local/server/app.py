"""The WSGI application: it only turns bytes into events, and replies into bytes.

The handlers have their own routes, so it needs no framework.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from wsgiref.types import WSGIApplication

from gunicorn.http.errors import ParseException
from werkzeug.exceptions import BadRequest, HTTPException
from werkzeug.wrappers import Request, Response

from ringback_handlers import routes
from ringback_handlers.events import LARGEST_BODY, LARGEST_FRAME, Host, HttpReply, HttpRequest
from ringback_local.machine.installation import Installation
from ringback_runtime.store.interface import Unavailable

if TYPE_CHECKING:
    from simple_websocket import Server

log = logging.getLogger(__name__)

_SOCKET = "gunicorn.socket"  # Where the WebSocket library looks for a request's connection.


def create_app(
    installation: Installation, host: Host, serve_socket: "Callable[[Server, str], None]"
) -> WSGIApplication:
    """Returns the app, which gives requests to the routes, and sockets to `serve_socket`."""

    def reply_to(request: Request) -> HttpReply | None:
        """Returns a request's reply, or None once its WebSocket has been served."""
        event, context = _event(request), installation.context()
        if not _opens_socket(request):
            return routes.handle_request(event, context, host)
        if refusal := routes.handle_upgrade(event, context) or _refuse_bad_handshake(request):
            return refusal
        _hand_over(request, serve_socket)
        return None

    @Request.application
    def app(request: Request) -> Response:
        try:
            reply = reply_to(request)
        except HTTPException:
            raise
        except Unavailable as error:
            log.warning("a request could not be stored, so it was not acknowledged: %s", error)
            reply = HttpReply(503, "Try again\n")
        except Exception:  # gunicorn's own log would not pass the redactor.
            log.exception("a request could not be handled")
            reply = HttpReply(500, "Ringback hit an error\n")
        if reply is None:
            raise StopIteration  # This is how gunicorn is told to send nothing more.
        headers = {"cache-control": "no-store", **reply.headers}
        return Response(reply.body, reply.status, headers, reply.content_type)

    return app


def _hand_over(request: Request, serve_socket: "Callable[[Server, str], None]") -> None:
    """Makes a request's connection a WebSocket, and has that served until it closes."""
    from simple_websocket import ConnectionClosed, Server  # Only a phone needs these.

    from ringback_local.server.connection import LentSocket

    request.environ[_SOCKET] = LentSocket(request.environ[_SOCKET].take_over())
    websocket = Server(request.environ, max_message_size=LARGEST_FRAME, ping_interval=20)
    with suppress(ConnectionClosed):
        serve_socket(websocket, request.path)


def _event(request: Request) -> HttpRequest:
    """Returns a request as an event. Raises if its body is malformed or far too large."""
    # One byte over, so that a chunked body past the limit is seen to be, not silently cut.
    request.max_content_length = LARGEST_BODY + 1
    try:
        body = request.get_data()
    except ParseException:  # Broken chunks come to light only as they are read.
        raise BadRequest from None
    return HttpRequest(
        method=request.method,
        path=request.path,
        query=request.query_string.decode("latin-1"),
        headers={name.lower(): value for name, value in request.headers.items()},
        body=body,
    )


def _opens_socket(request: Request) -> bool:
    """Returns whether a request asks for one of the calls' WebSockets."""
    return (
        request.path in (routes.SOCKET_PATH, routes.MEDIA_PATH)
        and request.headers.get("Upgrade", "").lower() == "websocket"
        and "upgrade" in request.headers.get("Connection", "").lower().replace(",", " ").split()
    )


def _refuse_bad_handshake(request: Request) -> HttpReply | None:
    """Returns a 400 reply if the request is not a valid WebSocket handshake, or else None.

    The socket library would answer such a request with a traceback.
    """
    has_key = request.headers.get("Sec-WebSocket-Key")
    is_sound = has_key and request.headers.get("Sec-WebSocket-Version") == "13"
    return None if is_sound and request.method == "GET" else HttpReply(400, "Refused\n")

"""The Flask application: it only turns bytes into events, and replies into bytes."""

import logging
from collections.abc import Callable

from flask import Flask, Response, abort, request
from flask_sock import Sock
from gunicorn.http.errors import ParseException
from simple_websocket import Server

from ringback_handlers import routes
from ringback_handlers.events import LARGEST_BODY, LARGEST_FRAME, Host, HttpReply, HttpRequest
from ringback_local.machine.installation import Installation
from ringback_local.server.connection import LentSocket
from ringback_runtime.store.interface import Unavailable

log = logging.getLogger(__name__)

_SOCKET = "gunicorn.socket"  # Where the WebSocket library looks for a request's connection.


def create_app(
    installation: Installation, host: Host, serve_socket: Callable[[Server], None]
) -> Flask:
    """Returns the Flask app, which gives requests to the routes and sockets to `serve_socket`."""
    app = Flask(__name__, static_folder=None)
    # One byte over, so that a chunked body past the limit is seen to be, not silently cut.
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_BODY + 1
    app.config["SOCK_SERVER_OPTIONS"] = {"max_message_size": LARGEST_FRAME, "ping_interval": 20}
    Sock(app).route(routes.SOCKET_PATH, endpoint="socket")(serve_socket)
    app.add_url_rule(routes.MEDIA_PATH, "socket", websocket=True)

    @app.before_request
    def dispatch() -> Response | None:
        event, context = _event(), installation.context()
        if request.endpoint != "socket":
            return _response(routes.handle_request(event, context, host))
        if refusal := routes.handle_upgrade(event, context) or _refuse_bad_handshake():
            return _response(refusal)
        if exchange := request.environ.get(_SOCKET):
            request.environ[_SOCKET] = LentSocket(exchange.take_over())
        return None

    @app.errorhandler(Unavailable)
    def ask_to_retry(error: Unavailable) -> Response:
        log.warning("a request could not be stored, so it was not acknowledged: %s", error)
        return _response(HttpReply(503, "Try again\n"))

    return app


def _event() -> HttpRequest:
    """Returns Flask's current request as an `HttpRequest`."""
    return HttpRequest(
        method=request.method,
        path=request.path,
        query=request.query_string.decode("latin-1"),
        headers={name.lower(): value for name, value in request.headers.items()},
        body=_body(),
    )


def _body() -> bytes:
    """Reads the current request's body, and answers 400 if it is malformed."""
    try:
        return request.get_data()
    except ParseException:  # Broken chunks come to light only as they are read.
        abort(400)


def _refuse_bad_handshake() -> HttpReply | None:
    """Returns a 400 reply if the request is not a valid WebSocket handshake, or else None.

    The socket library would answer such a request with a traceback.
    """
    has_key = request.headers.get("Sec-WebSocket-Key")
    is_sound = has_key and request.headers.get("Sec-WebSocket-Version") == "13"
    return None if is_sound and request.method == "GET" else HttpReply(400, "Refused\n")


def _response(reply: HttpReply) -> Response:
    """Turns a handler's reply into a Flask response, which by default is not cached."""
    headers = {"Cache-Control": "no-store", **reply.headers}
    return Response(reply.body, reply.status, headers, reply.content_type)

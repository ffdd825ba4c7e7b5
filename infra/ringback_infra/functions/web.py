"""The Lambda function behind the HTTP and WebSocket gateways.

It only translates their events into Ringback's, and the replies back.
"""

import base64
import logging
import time
from contextlib import suppress

from ringback_handlers import routes
from ringback_handlers.events import Frame, HttpReply, HttpRequest, NotAdmitted, Refused
from ringback_infra.aws import Json
from ringback_infra.functions.host import LambdaHost, this_host
from ringback_infra.queues import COURIER, TURNS
from ringback_runtime.context import Context
from ringback_runtime.store.interface import Unavailable

log = logging.getLogger(__name__)

_ADMISSION_SECONDS = 2
_RETRY_SECONDS = 0.1


def handle(event: Json, _invocation: object) -> Json:
    """Lambda's entry point: answers an HTTP or WebSocket event from API Gateway."""
    return answer(this_host(), event)


def answer(host: LambdaHost, event: Json) -> Json:
    """Handles an API Gateway event, and returns the response in its format, or 503 on an error."""
    try:
        if "connectionId" in event["requestContext"]:
            reply = _on_socket(host, event)
        else:
            reply = _on_request(host, event)
    except Exception:  # Lambda's own report would not pass the redactor.
        log.exception("an event could not be handled")
        reply = HttpReply(503, "Try again\n")
    headers = {"content-type": f"{reply.content_type}; charset=utf-8", "cache-control": "no-store"}
    headers |= reply.headers
    cookies = {"cookies": [headers.pop("set-cookie")]} if "set-cookie" in headers else {}
    body: Json = {"body": reply.body}
    if isinstance(reply.body, bytes):
        body = {"body": base64.b64encode(reply.body).decode(), "isBase64Encoded": True}
    return {"statusCode": reply.status, "headers": headers, **body, **cookies}


def _on_request(host: LambdaHost, event: Json) -> HttpReply:
    """Converts API Gateway's HTTP event to a request, and returns the handlers' reply."""
    body = event.get("body") or ""
    request = HttpRequest(
        method=event["requestContext"]["http"]["method"],
        path=event["rawPath"],
        query=event["rawQueryString"],
        headers=_headers(event) | {"cookie": "; ".join(event.get("cookies") or ())},
        body=base64.b64decode(body) if event.get("isBase64Encoded") else body.encode(),
    )
    reply = routes.handle_request(request, host.context(), host)
    if request.path in routes.CALL_OPENINGS and "<Gather" in str(reply.body):
        with suppress(Unavailable):  # So that the model's function starts during the greeting.
            host.deployment.queues.send(TURNS, {})
    return reply


def _on_socket(host: LambdaHost, event: Json) -> HttpReply:
    """Handles a WebSocket event from API Gateway: a connection, a disconnection or a frame."""
    about, context = event["requestContext"], host.context()
    connection = about["connectionId"]
    if about["eventType"] == "CONNECT":
        upgrade = HttpRequest("GET", routes.SOCKET_PATH, "", _headers(event), b"")
        if refusal := routes.handle_upgrade(upgrade, context):
            return refusal
        host.deployment.queues.send(COURIER, {"admitting": connection}, delay=_ADMISSION_SECONDS)
    elif about["eventType"] == "DISCONNECT":
        routes.handle_close(connection, context)
    else:
        frame = Frame(connection, event.get("body") or "", about["requestTimeEpoch"] / 1000)
        _on_frame(host, frame, context)
    return HttpReply(200)


def _on_frame(host: LambdaHost, frame: Frame, context: Context) -> None:
    """Passes a frame to its handler, and closes the socket if it is refused or handling fails.

    Frames can arrive out of order, so one whose socket is not yet admitted is retried briefly.
    """
    give_up_at = time.monotonic() + _ADMISSION_SECONDS
    try:
        while True:
            try:
                return host.take_frame(frame, context)
            except NotAdmitted:
                if time.monotonic() > give_up_at:
                    raise
                time.sleep(_RETRY_SECONDS)
    except Refused as refusal:
        log.info("closed a socket: %s", refusal)
        host.close(frame.connection)
    except Exception:  # Nothing sends a frame again, so have the caller told of the break.
        host.close(frame.connection)
        raise


def _headers(event: Json) -> dict[str, str]:
    """Returns an event's headers, with their names in lower case."""
    return {name.lower(): value for name, value in (event.get("headers") or {}).items()}

"""The two ways in, without a socket: the WSGI application, and the Lambda function's entry."""

import base64
import io
import re
from dataclasses import dataclass, replace
from threading import Semaphore
from types import SimpleNamespace
from urllib.parse import unquote_to_bytes

from ringback_handlers import routes
from ringback_handlers.events import Frame, NotAdmitted, Refused
from ringback_infra.functions.web import answer
from ringback_local.server.app import create_app


@dataclass(frozen=True)
class Request:
    method: str
    target: bytes
    headers: dict[str, bytes]
    body: bytes

    @classmethod
    def read(cls, data):
        """What a web server would itself turn away, such as a control character, is left out."""
        head, _, body = data.partition(b"\n\n")
        first, *lines = head.split(b"\n")
        method, _, target = first.partition(b" ")
        found = (re.fullmatch(rb"([A-Za-z0-9-]+): ?([^\0\r]*)", line) for line in lines)
        return cls(
            re.sub(rb"[^A-Z]", b"", method).decode() or "GET",
            b"/" + re.sub(rb"[\0- #\x7f]", b"", target.removeprefix(b"/")),
            {each[1].decode().lower(): each[2].strip() for each in found if each},
            body,
        )

    @property
    def path(self):
        return self.target.partition(b"?")[0]

    @property
    def query(self):
        return self.target.partition(b"?")[2]

    def with_headers(self, headers):
        given = {name.lower(): value.encode() for name, value in headers.items()}
        return replace(self, headers=self.headers | given)


class _Host:
    """No turn is taken and no queue is written, so nothing leaves the process."""

    lobby = Semaphore(0)

    def __init__(self, context):
        self._context = context

    def context(self):
        return self._context

    def can_hear(self):
        return False

    def defer(self, turn):
        pass

    def send(self, connection, text):
        text.encode()


class Wsgi(_Host):
    keeps_order = True

    def __init__(self, context):
        super().__init__(context)
        self._app = create_app(self, self, lambda *_: None)

    def request(self, request):
        """The environment is as gunicorn makes it. Returns the status and the body."""
        environment = {
            f"HTTP_{name.upper().replace('-', '_')}": value.decode("latin-1")
            for name, value in request.headers.items()
        }
        environment.pop("HTTP_TRANSFER_ENCODING", None)
        environment |= {
            "REQUEST_METHOD": request.method,
            "PATH_INFO": unquote_to_bytes(request.path).decode("latin-1"),
            "QUERY_STRING": request.query.decode("latin-1"),
            "CONTENT_TYPE": environment.pop("HTTP_CONTENT_TYPE", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "SERVER_NAME": "127.0.0.1",
            "SERVER_PORT": "80",
            "SERVER_PROTOCOL": "HTTP/1.1",
            "wsgi.input": io.BytesIO(request.body),
            "wsgi.errors": io.StringIO(),
            "wsgi.url_scheme": "http",
        }
        statuses = []
        body = b"".join(self._app(environment, lambda status, _: statuses.append(status)))
        return int(statuses[0][:3]), body.decode(errors="replace")

    def frame(self, connection, text):
        try:
            routes.handle_frame(Frame(connection, text), self._context, self)
        except Refused:
            routes.handle_close(connection, self._context)


class Lambda(_Host):
    keeps_order = False
    deployment = SimpleNamespace(queues=SimpleNamespace(send=lambda *_, **__: None))

    def request(self, request):
        """The event is as API Gateway makes it."""
        headers = {name: value.decode(errors="replace") for name, value in request.headers.items()}
        cookies = {"cookies": headers.pop("cookie").split("; ")} if "cookie" in headers else {}
        is_text = "json" in headers.get("content-type", "") and request.body.isascii()
        event = {
            "rawPath": request.path.decode(errors="replace"),
            "rawQueryString": request.query.decode(errors="replace"),
            "headers": headers,
            "requestContext": {"http": {"method": request.method}},
            "body": (request.body if is_text else base64.b64encode(request.body)).decode(),
            "isBase64Encoded": not is_text,
        }
        return self._answer(event | cookies)

    def socket_event(self, connection, kind, **fields):
        now = int(self._context.clock.time() * 1000)
        about = {"connectionId": connection, "eventType": kind, "requestTimeEpoch": now}
        return self._answer({"requestContext": about, **fields})

    def frame(self, connection, text):
        assert self.socket_event(connection, "MESSAGE", body=text)[0] == 200

    def take_frame(self, frame, context):
        try:
            routes.handle_frame(frame, context, self)
        except NotAdmitted as refusal:  # Or it would wait for a frame that is not coming.
            raise Refused(refusal.status, str(refusal)) from None

    def close(self, connection):
        routes.handle_close(connection, self._context)

    def _answer(self, event):
        reply = answer(self, event)
        return reply["statusCode"], reply["body"].encode().decode()

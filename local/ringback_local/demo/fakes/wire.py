"""Carries a fake service's webhooks and WebSockets to Ringback.

Twilio's requests are signed for the public URL, but everything is delivered over loopback.
"""

import time
from typing import Protocol
from urllib.parse import urlencode

import requests
from twilio.request_validator import RequestValidator
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from ringback_handlers.events import FORM
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.context import Clock

PUBLIC_URL = "https://ringback.example.test"


class SocketClosed(Exception):
    """Raised on using a WebSocket that has been closed."""


class Socket(Protocol):
    """A fake service's end of a WebSocket to Ringback."""

    def send(self, text: str) -> None: ...

    def receive(self, seconds: float) -> str | None:
        """Returns the next message, or None if none comes in time. Raises `SocketClosed`."""

    def close(self) -> None: ...


class Wire(Protocol):
    """A way for a fake service to reach Ringback, and the clock that the service should use."""

    clock: Clock

    def post(self, url: str, form: dict[str, str]) -> tuple[int, str]:
        """Posts a form, signed as Twilio would sign it, and returns the status and the body."""

    def deliver(self, url: str, headers: dict[str, str], body: bytes) -> tuple[int, str]:
        """Posts these headers and body unchanged, and returns the reply's status and body.

        It is for a service that signs its requests in a way of its own.
        """

    def connect(self, url: str) -> Socket:
        """Opens a WebSocket to Ringback, as Twilio would."""


def signed(url: str, form: dict[str, str]) -> dict[str, str]:
    """Returns the header with Twilio's signature for this URL and form."""
    return {"X-Twilio-Signature": RequestValidator(AUTH_TOKEN).compute_signature(url, form)}


def path_of(url: str) -> str:
    """Returns a URL's path and query, without its scheme and host."""
    return "/" + url.split("/", 3)[3]


class LoopbackWire:
    """The `Wire` to a real server on a loopback port, which uses the real clock."""

    def __init__(self, port: int) -> None:
        self.clock: Clock = time
        self.address = f"127.0.0.1:{port}"

    def post(self, url: str, form: dict[str, str]) -> tuple[int, str]:
        headers = signed(url, form) | {"Content-Type": FORM}
        return self.deliver(url, headers, urlencode(form).encode())

    def deliver(self, url: str, headers: dict[str, str], body: bytes) -> tuple[int, str]:
        # A new connection each time lets any of the server's processes take the request.
        with requests.Session() as session:
            session.trust_env = False
            target = f"http://{self.address}{path_of(url)}"
            reply = session.post(target, body, headers=headers, timeout=15)
        return reply.status_code, reply.text

    def connect(self, url: str) -> Socket:
        return _RealSocket(f"ws://{self.address}{path_of(url)}", signed(url, {}))


class _RealSocket:
    """The `Socket` that is a real WebSocket connection."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        opening = connect(url, additional_headers=headers, proxy=None, compression=None)
        self.websocket = opening.__enter__()

    def send(self, text: str) -> None:
        try:
            self.websocket.send(text)
        except ConnectionClosed:
            raise SocketClosed from None

    def receive(self, seconds: float) -> str | None:
        try:
            return self.websocket.recv(seconds, decode=True)
        except TimeoutError:
            return None
        except ConnectionClosed:
            raise SocketClosed from None

    def close(self) -> None:
        self.websocket.close()

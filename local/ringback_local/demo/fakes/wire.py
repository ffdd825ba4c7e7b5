"""How a simulated service reaches Ringback: signed for the public URL, delivered over loopback."""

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
    pass


class Socket(Protocol):
    def send(self, text: str) -> None: ...

    def receive(self, seconds: float) -> str | None:
        """None if nothing came in time. Raises SocketClosed."""

    def close(self) -> None: ...


class Wire(Protocol):
    clock: Clock

    def post(self, url: str, form: dict[str, str]) -> tuple[int, str]: ...

    def deliver(self, url: str, headers: dict[str, str], body: bytes) -> tuple[int, str]:
        """Posts exactly this, for a service that signs in a way of its own."""

    def connect(self, url: str) -> Socket: ...


def signed(url: str, form: dict[str, str]) -> dict[str, str]:
    return {"X-Twilio-Signature": RequestValidator(AUTH_TOKEN).compute_signature(url, form)}


def path_of(url: str) -> str:
    return "/" + url.split("/", 3)[3]


class LoopbackWire:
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

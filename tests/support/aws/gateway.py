"""Stands in for both API Gateways. Each frame is an invocation of its own, in no fixed order."""

import base64
import queue
import secrets
import time
from urllib.parse import unquote, urlencode, urlsplit

from ringback_handlers.events import FORM
from ringback_local.demo.fakes.wire import PUBLIC_URL, SocketClosed, signed


class Gateway:
    clock = time

    def __init__(self, account, functions):
        self.functions, self.template = functions, lambda: account.template
        self.sockets = {}
        self.holds_setup = False
        """Lets the frames after a socket's first overtake it."""
        account.gateway = self

    def post(self, url, form):
        return self.deliver(
            url, signed(url, form) | {"Content-Type": FORM}, urlencode(form).encode()
        )

    def deliver(self, url, headers, body, method="POST"):
        reply = self.request(method, url, headers, body)
        return reply["statusCode"], reply["body"]

    def request(self, method, url, headers, body):
        assert url.startswith(PUBLIC_URL)
        is_encoded = "json" not in headers.get("Content-Type", "")
        headers = {name.lower(): value for name, value in headers.items()}
        cookies = {"cookies": headers.pop("cookie").split("; ")} if "cookie" in headers else {}
        event = cookies | {
            "version": "2.0",
            "rawPath": urlsplit(url).path,
            "rawQueryString": urlsplit(url).query,
            "headers": headers,
            "requestContext": {"stage": "$default", "http": {"method": method}},
            "body": (base64.b64encode(body) if is_encoded else body).decode(),
            "isBase64Encoded": is_encoded,
        }
        return self.invoke(event)

    def connect(self, url, headers=None):
        assert url == self.template().outputs["SocketUrl"]
        socket = Socket(self)
        self.sockets[socket.name] = socket
        opening = socket.event("CONNECT", headers=signed(url, {}) if headers is None else headers)
        if self.invoke(opening)["statusCode"] != 200:
            socket.is_open = False
            raise SocketClosed
        return socket

    def invoke(self, event):
        if self.holds_setup and '"setup"' in event.get("body", ""):
            time.sleep(0.3)
        function = self.template().resources["HttpIntegration"]["Properties"]["IntegrationUri"]
        return self.functions.invoke(function, event)

    def manage(self, exchange):
        socket = self.sockets.get(unquote(exchange.path.rpartition("/")[2]))
        if not (socket and socket.is_open):
            exchange.reply(410, {}, {"x-amzn-errortype": "GoneException"})
            return
        if exchange.command == "POST":
            socket.frames.put(exchange.body.decode())
        elif exchange.command == "DELETE":
            socket.close()
        exchange.reply(200, {})


class Socket:
    def __init__(self, gateway):
        self.gateway, self.name = (
            gateway,
            base64.urlsafe_b64encode(secrets.token_bytes(10)).decode(),
        )
        self.frames = queue.Queue()
        self.is_open = True

    def event(self, kind, **fields):
        about = {
            "connectionId": self.name,
            "eventType": kind,
            "requestTimeEpoch": int(time.time() * 1000),
        }
        return {"requestContext": about, **fields}

    def send(self, text):
        if not self.is_open:
            raise SocketClosed
        self.gateway.functions.in_background(self.gateway.invoke, self.event("MESSAGE", body=text))

    def receive(self, seconds):
        try:
            text = self.frames.get(timeout=seconds)
        except queue.Empty:
            return None
        if text is None:
            raise SocketClosed
        return text

    def close(self):
        if self.is_open:
            self.vanish()
            self.gateway.functions.in_background(self.gateway.invoke, self.event("DISCONNECT"))

    def vanish(self):
        """API Gateway does not promise to tell of a socket that closes."""
        self.is_open = False
        self.frames.put(None)

"""Provides the base of every fake service: a small HTTP server on a free loopback port."""

import json
import socket
import sys
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, Self

from werkzeug import Request


def free_port() -> int:
    """Returns a loopback port for another process to listen on, with `SO_REUSEADDR`.

    It closes a connection on the port first. For about a minute afterwards, the system gives the
    port only to a program that asks for it by number.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port)) as client:
            probe.accept()[0].close()
            client.recv(1)
    return port


class Exchange(BaseHTTPRequestHandler):
    """One HTTP request to a `LoopbackServer`, with the means to reply to it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "LoopbackServer"

    def do_POST(self) -> None:
        """Reads the body of a request of any method, and has the server answer it."""
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST  # noqa: N815

    def payload(self) -> Any:
        """Returns the body, parsed as JSON or as a form. A form's file is a (name, bytes) pair."""
        media_type = self.headers.get("Content-Type", "")
        if media_type.startswith("application/json"):
            return json.loads(self.body)
        form = Request.from_values(method="POST", data=self.body, content_type=media_type)
        with form:
            files = {name: (file.filename, file.read()) for name, file in form.files.items()}
            return form.form.to_dict() | files

    def reply(self, status: int, value: object, headers: Mapping[str, str] = {}) -> None:
        """Sends the response. Bytes are sent as they are, and any other value as JSON."""
        body = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, header in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, header)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, where the base class would print a line for each request."""


class LoopbackServer(ThreadingHTTPServer, ABC):
    """An HTTP server on a free loopback port, which runs in a thread during a `with` block."""

    request_queue_size = 128
    block_on_close = False

    def __init__(self) -> None:
        self._open_connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._is_serving = False

    @abstractmethod
    def answer(self, exchange: Exchange) -> None:
        """Replies to one request. Each connection has a thread of its own."""

    def __enter__(self) -> Self:
        self._is_serving = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def server_bind(self) -> None:
        """Binds without looking up the host's name, which nothing here uses."""
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    def shutdown(self) -> None:
        """Stops taking connections. It wakes the thread with one, so that it need not poll."""
        if self._is_serving:
            self._is_serving = False
            with socket.create_connection(("127.0.0.1", self.server_port)):
                self._thread.join()

    def server_close(self) -> None:
        """Frees the port, and ends each connection once any reply in progress has been sent.

        A connection that a client keeps alive would otherwise keep its thread, and this server.
        """
        super().server_close()
        for connection in self._open_connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)

    def process_request(self, request: Any, client_address: Any) -> None:
        """Notes a new connection, and starts its thread."""
        self._open_connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        """Closes a connection, and forgets it."""
        self._open_connections.discard(request)
        super().close_request(request)

    def verify_request(self, request: object, client_address: object) -> bool:
        """Returns whether to handle a connection, which is so until shutdown begins."""
        return self._is_serving

    def _serve(self) -> None:
        """Accepts connections until shutdown."""
        while self._is_serving:
            self.handle_request()

    def handle_error(self, request: object, client_address: object) -> None:
        """Prints the traceback of a handler's error, unless it is an `OSError`.

        Clients hang up mid-reply on purpose, as when a turn is interrupted.
        """
        if not isinstance(sys.exception(), OSError):
            traceback.print_exc()

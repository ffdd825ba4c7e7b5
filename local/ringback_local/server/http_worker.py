"""Runs gunicorn's threaded worker so that no stalled or idle connection can keep out another.

A request gets a thread only once all of it has arrived, and its reply is written to memory. All
waiting on clients is done by the main thread's poller, which never blocks. When connections,
descriptors or memory run short, the client that has been waited on longest is dropped.
"""

import errno
import resource
import selectors
import signal
import socket
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from gunicorn.http.message import Request
from gunicorn.util import write_error
from gunicorn.workers.gthread import TConn, ThreadWorker

from ringback_local.server.http_client import Client, Exchange, Wait
from ringback_local.server.request_buffer import RequestBuffer, TooLarge

_MOST_CONNECTIONS = 2048
_MOST_BYTES = 32 * 1024 * 1024
_MOST_PIPELINED = 8  # Or one write could order thousands of replies that are never read.
_SWEEP_SECONDS = 1
_STOPPING_SECONDS = 0.1
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class HttpWorker(ThreadWorker):  # type: ignore[misc]
    """A gunicorn worker whose threads never wait for a client, other than on a call's WebSocket."""

    patience_seconds = {
        # A tunnel reuses a connection for 90 s, and does not retry a POST that meets its closing.
        Wait.BEGIN_REQUEST: 120.0,
        Wait.FINISH_REQUEST: 60.0,
        Wait.READ_REPLY: 60.0,
        # Closing with bytes unread would reset the connection, and the reply could be lost.
        Wait.CLOSE: 5.0,
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._waiting: dict[Client, tuple[Wait, float]] = {}
        """What each client on the poller is to do, and since when. The oldest comes first."""
        self._connections = self._bytes = 0

    def run(self) -> None:
        """Serves until told to stop, and then finishes the requests that are under way."""
        queue = self.method_queue
        self.poller.register(queue.fileno(), selectors.EVENT_READ, queue.run_callbacks)
        most_connections, swept_at = _room_for_connections(), time.monotonic()
        while self.alive and self.is_parent_alive():
            self.notify()
            while self._connections >= most_connections and self._waiting:
                self._drop(next(iter(self._waiting)))
            self.set_accept_enabled(self._connections < most_connections)
            self.wait_for_and_dispatch_events(_SWEEP_SECONDS)
            if time.monotonic() > swept_at + _SWEEP_SECONDS:
                swept_at = time.monotonic()
                self._drop_overdue(self.patience_seconds)
        self._stop()

    def notify(self) -> None:
        """Has the system kill this process, so that it is replaced, if its poller ever hangs."""
        signal.alarm(self.cfg.timeout)

    def _stop(self) -> None:
        """Stops accepting, and waits for the threads, but only a moment for any client."""
        self.alive = False
        self.set_accept_enabled(False)
        for listener in self.sockets:
            listener.close()
        give_up_at = time.monotonic() + self.cfg.graceful_timeout
        while self._connections and time.monotonic() < give_up_at:
            self.notify()
            self.wait_for_and_dispatch_events(_STOPPING_SECONDS / 5)
            self._drop_overdue(dict.fromkeys(Wait, _STOPPING_SECONDS))
        self.tpool.shutdown(wait=False, cancel_futures=True)

    def accept(self, listener: socket.socket) -> None:
        try:
            connection, peer = listener.accept()
        except OSError as error:  # Usually the client has left, or another process has taken it.
            if error.errno in _SHORTAGES and self._waiting:
                self._drop(next(iter(self._waiting)))
            elif error.errno in _SHORTAGES:
                time.sleep(0.01)  # The listener stays readable, so the loop would spin.
            return
        connection.setblocking(False)
        self._connections += 1
        self._advance(Client(connection, peer, RequestBuffer(self.cfg, peer)), may_read=True)

    def handle_request(self, req: Request, conn: TConn) -> bool:
        req._expected_100_continue = False  # The body is already here.
        if conn.sock.client.pipelined >= _MOST_PIPELINED:
            req.force_close()
        return bool(super().handle_request(req, conn))

    def _advance(self, client: Client, *, may_read: bool = False) -> None:
        """Takes a client as far as it can go without waiting: to a thread, or to the poller."""
        request = None
        try:
            if may_read:
                client.receive()
            client.flush()
            if not client.unsent and not client.is_finished:
                request = self._take_request(client)
                client.flush()
            if request is None:
                self._wait_for(client)
        except OSError:
            self._drop(client)
            return
        self._count_bytes(client, len(request or b""))
        if request is not None:
            self._leave_poller(client)
            self.tpool.submit(self._answer, client, request)
        self._make_room_for_bytes()

    def _take_request(self, client: Client) -> bytes | None:
        """Returns the client's next whole request, if any. A bad one is refused here and now."""
        received = client.received
        try:
            request = received.take_request()
        except TooLarge:
            write_error(Exchange(client), HTTPStatus.REQUEST_ENTITY_TOO_LARGE.value, "Refused", "")
        except Exception as error:
            self.handle_error(None, Exchange(client), client.peer, error)
        else:
            if request and received.data:
                client.pipelined += 1
            if received.awaits_continue:
                received.awaits_continue = False
                client.unsent += b"HTTP/1.1 100 Continue\r\n\r\n"
            return request
        client.is_finished = True
        received.data.clear()
        return None

    def _answer(self, client: Client, request: bytes) -> None:
        """Has gunicorn answer one request, on a thread of the pool, and hands the client back."""
        client.is_finished = True
        try:
            address = client.connection.getsockname()
            conn = TConn(self.cfg, Exchange(client, request), client.peer, address)
            conn.data_ready = True
            client.is_finished = not self.handle(conn)
            client.connection.setblocking(False)  # A WebSocket will have changed that.
            client.flush()
        finally:
            self.method_queue.defer(self._advance, client)

    def _wait_for(self, client: Client) -> None:
        """Has the poller watch for whatever the client must do next.

        Its time runs from when that changed, so sending a request byte by byte gains nothing.
        """
        if client.unsent:
            wait = Wait.READ_REPLY
        elif client.is_finished:
            wait = Wait.CLOSE
        else:
            wait = Wait.FINISH_REQUEST if client.received.data else Wait.BEGIN_REQUEST
        is_reading = wait is not Wait.READ_REPLY
        if is_reading and client in self._waiting and self._waiting[client][0] is wait:
            return
        if wait is Wait.CLOSE:
            client.connection.shutdown(socket.SHUT_WR)

        def on_ready(_: object) -> None:
            if client in self._waiting:  # It may have been dropped since the poller returned.
                self._advance(client, may_read=is_reading)

        self._leave_poller(client)
        event = selectors.EVENT_READ if is_reading else selectors.EVENT_WRITE
        self.poller.register(client.connection, event, on_ready)
        self._waiting[client] = wait, time.monotonic()

    def _leave_poller(self, client: Client) -> None:
        if self._waiting.pop(client, None):
            self.poller.unregister(client.connection)

    def _count_bytes(self, client: Client, being_answered: int) -> None:
        """Brings the client's share of the memory, and the total, up to date."""
        held = being_answered + len(client.received.data) + len(client.unsent)
        self._bytes += held - client.counted_bytes
        client.counted_bytes = held

    def _make_room_for_bytes(self) -> None:
        """Drops the oldest clients that hold memory, until the total is within the limit."""
        if self._bytes > _MOST_BYTES:
            for client in [each for each in self._waiting if each.counted_bytes]:
                if self._bytes > _MOST_BYTES:
                    self._drop(client)

    def _drop_overdue(self, patience_seconds: dict[Wait, float]) -> None:
        now = time.monotonic()
        for client, (wait, since) in list(self._waiting.items()):
            if now > since + patience_seconds[wait]:
                self._drop(client)

    def _drop(self, client: Client) -> None:
        """Closes a connection that no thread is using. Nothing else ever closes one."""
        self._leave_poller(client)
        self._connections -= 1
        self._bytes -= client.counted_bytes
        with suppress(OSError):
            client.connection.close()


def _room_for_connections() -> int:
    """Raises this process's limit on descriptors if need be, and returns how many clients fit.

    They get half at most, since answering them takes files and connections too.
    """
    wanted = 2 * _MOST_CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return _MOST_CONNECTIONS
    raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2

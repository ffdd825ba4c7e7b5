"""Connections to a test's own server on loopback that stop partway, in each way that they can."""

import resource
import socket
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
POST = b"POST /twilio/voice HTTP/1.1\r\nHost: localhost\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"

STALLS = {
    "silent": b"",
    "half a line": b"POST /twi",
    "half a head": POST,
    "half a body": POST + b"Content-Length: 100\r\n\r\nCallSid=",
    "half a chunk": CHUNKED + b"ff\r\nCallSid=",
    "half the trailers": CHUNKED + b"1\r\nx\r\n0\r\nNote: ",
    "no body after 100": POST + b"Content-Length: 100\r\nExpect: 100-continue\r\n\r\n",
    "idle": HEALTH,
    "half a second request": HEALTH + POST,
    "too large": POST + b"Content-Length: 1000000000\r\n\r\n",
    "malformed": b"\x00 garbage\r\n\r\n",
    "never closes": b"GET /health HTTP/1.0\r\n\r\n",
    "never reads": b"GET /page/page.css HTTP/1.1\r\nHost: localhost\r\n\r\n" * 600,
}
"""What each kind sends. After that it neither reads nor closes."""


def connect(port, sending=b""):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(20)
    connection.connect(("127.0.0.1", port))
    with suppress(ConnectionError):  # It may have been dropped already, to make room.
        connection.sendall(sending)
    return connection


@contextmanager
def stalled(port, count, kinds=STALLS):
    """Gives this many connections, of these kinds in rotation."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count + 1024), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        rotation = islice(cycle(kinds), count)
        yield [stack.enter_context(connect(port, STALLS[kind])) for kind in rotation]

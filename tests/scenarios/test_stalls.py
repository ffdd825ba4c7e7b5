"""No connection that stalls or idles can keep out another."""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from pathlib import Path

import pytest
from gunicorn.config import Config

from ringback_handlers.events import LARGEST_BODY
from ringback_local.server.request_buffer import RequestBuffer
from tests.support.small_web_server import LARGE
from tests.support.stalls import CHUNKED, HEALTH, POST, STALLS, connect, stalled
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually

GET_LARGE = b"GET /large HTTP/1.1\r\n\r\n"
WHOLE = {
    "no body": HEALTH,
    "a length": POST + b"Content-Length: 6\r\n\r\n\r\n\r\nab",
    "chunks": CHUNKED + b"5;a=b\r\n0\r\n\r\n\r\n1\r\nx\r\n0\r\n\r\n",
    "trailers": CHUNKED + b"1\r\nx\r\n0\r\nNote: plums\r\n\r\n",
    "a long head": POST + b"Note: " + b"x" * 2000 + b"\r\n\r\n",
}


@contextmanager
def small_server(descriptors=1000, patience_seconds=600):
    """Gives its port. It must stop when told to, and have logged nothing."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        arguments = map(str, (listener.fileno(), descriptors, patience_seconds))
        process = subprocess.Popen(
            [sys.executable, "-m", "tests.support.small_web_server", *arguments],
            cwd=Path(__file__).parents[2],
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
        )
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            assert process.communicate(timeout=60)[1] == b""


@pytest.fixture(scope="module")
def port():
    with small_server() as port:
        yield port


def reply_to(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read()


def is_answered(port):
    with connect(port, POST + b"Content-Length: 5\r\n\r\nplums") as connection:
        return reply_to(connection) == (200, b"plums")


def all_until_closed(connection):
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


def is_dropped(connection):
    """Sends a byte. Once the server has closed its end, that makes a later one fail."""
    try:
        connection.sendall(b"x")
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize("whole", WHOLE.values(), ids=WHOLE)
def test_a_request_is_taken_at_its_last_byte_and_without_the_next(whole):
    buffer, taken = RequestBuffer(Config(), ("127.0.0.1", 1)), []
    for byte in whole:
        buffer.data.append(byte)
        taken.append(buffer.take_request())
    assert taken == [None] * (len(whole) - 1) + [whole]
    buffer.data += whole + whole + b"GET"
    assert [buffer.take_request() for _ in range(3)] == [whole, whole, None]
    assert buffer.data == b"GET"


@pytest.mark.parametrize("kind", STALLS)
def test_a_stalled_connection_holds_no_thread(port, kind):
    with stalled(port, 20, [kind]):
        assert is_answered(port)


def test_a_reply_that_is_not_read_holds_no_thread_and_can_be_read_later(port):
    with ExitStack() as stack:
        slow = [stack.enter_context(connect(port, GET_LARGE)) for _ in range(3)]
        assert is_answered(port)
        slow[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        assert reply_to(slow[0]) == (200, bytes(LARGE))


def test_a_body_follows_one_100_continue_and_the_connection_is_used_again(port):
    with connect(port, POST + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"ok")
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        assert reply_to(connection) == (200, b"ok")
        connection.sendall(WHOLE["chunks"])
        assert reply_to(connection) == (200, b"0\r\n\r\nx")


def test_only_a_few_requests_can_be_ordered_ahead(port):
    with connect(port, HEALTH * 100 + b"GET / HTTP/1.0\r\n\r\n") as connection:
        replies = all_until_closed(connection)
    assert replies.count(b"200 OK") == 8
    assert replies.count(b"Connection: close") == 1


def test_the_largest_body_arrives_whole(port):
    body = bytes(range(256)) * (LARGEST_BODY // 256)
    with connect(port, POST + b"Content-Length: %d\r\n\r\n" % len(body) + body) as connection:
        assert reply_to(connection) == (200, body)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (POST + b"Content-Length: %d\r\n\r\n" % (LARGEST_BODY + 1), 413),
        (POST + b"Content-Length: 9000000\r\nExpect: 100-continue\r\n\r\n", 413),
        (POST + b"Content-Length: 9000000\r\n\r\n" + HEALTH * 200_000, 413),
        (CHUNKED + b"1\r\nx\r\n100000\r\n", 413),
        (CHUNKED + b"1;padding=%b\r\nx\r\n" % (b"x" * 4000) * 600, 413),
        (POST + b"Note: plums\r\n" * 20_000, 431),
        (CHUNKED + b"0\r\n" + b"Note: plums\r\n" * 20_000, 431),
        (POST + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n" + HEALTH, 400),
    ],
    ids=["length", "expect", "sent anyway", "chunk", "framing", "head", "trailers", "two lengths"],
)
def test_a_refusal_comes_at_once_and_nothing_after_it_is_a_request(port, sent, status):
    with connect(port, sent) as connection:
        replies = all_until_closed(connection)
    assert replies.startswith(b"HTTP/1.1 %d" % status)
    assert replies.count(b"HTTP/1.1") == 1


def test_when_memory_runs_short_the_oldest_that_holds_any_is_dropped(port):
    most = POST + b"Content-Length: %d\r\n\r\n" % LARGEST_BODY + bytes(LARGEST_BODY - 1000)
    with ExitStack() as stack:
        idle = stack.enter_context(connect(port))
        oldest, *_, newest = [stack.enter_context(connect(port, most)) for _ in range(40)]
        eventually(lambda: is_dropped(oldest), 20)
        newest.sendall(bytes(1000))
        idle.sendall(HEALTH)
        assert [reply_to(each)[0] for each in (newest, idle)] == [200, 200]


def test_when_descriptors_run_short_the_oldest_connection_is_dropped():
    with small_server(descriptors=200) as port, stalled(port, 150, ["half a head"]) as every:
        assert is_answered(port)
        eventually(lambda: is_dropped(every[0]), 20)
        kept = every[-90]  # More than the limit that it started with would allow.
        kept.sendall(b"\r\n")
        assert reply_to(kept)[0] == 200
        kept.sendall(b"GET /use-every-descriptor HTTP/1.1\r\n\r\n")
        assert reply_to(kept)[0] == 200
        with stalled(port, 5, ["silent"]):
            assert is_answered(port)


def test_every_stall_ends_even_if_bytes_keep_dripping():
    with small_server(patience_seconds=0.2) as port, ExitStack() as stack:
        sent = [POST + b"Note: ", STALLS["never closes"], GET_LARGE]
        dripping = [stack.enter_context(connect(port, each)) for each in sent]
        silent = stack.enter_context(connect(port))
        eventually(lambda: all(list(map(is_dropped, dripping))), 20)
        assert all_until_closed(silent) == b""


def test_stopping_waits_for_no_stalled_connection():
    with ExitStack() as outlasting, small_server() as port:
        outlasting.enter_context(stalled(port, len(STALLS)))
        outlasting.enter_context(connect(port, GET_LARGE))
        assert is_answered(port)


def test_a_call_and_a_webhook_get_through_a_thousand_stalled_connections(live, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start()
    live.await_listener(chat)
    with stalled(live.server.port, 1000):
        live.call_with_pin().hang_up()
        chat.pair().say("/help")
        chat.wait_for("status")
        assert live.server.stop() == 0

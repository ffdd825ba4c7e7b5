"""A call's descriptor is closed by the web server alone, since the next connection reuses it."""

import os
import socket
from contextlib import suppress

import pytest
import werkzeug.test
from gunicorn.config import Config

from ringback_local.demo.fakes.wire import signed
from ringback_local.server.app import create_app
from ringback_local.server.connection import hang_up_on
from ringback_local.server.http_client import Client, Exchange
from ringback_local.server.request_buffer import RequestBuffer

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
} | signed("wss://ringback.example.test/twilio/relay", {})


@pytest.fixture
def ends():
    ours, twilios = socket.socketpair()
    with ours, twilios:
        yield ours, twilios


def open_socket(world, connection, serve):
    client = werkzeug.test.Client(create_app(world.installation, world, serve))
    exchange = Exchange(Client(connection, None, RequestBuffer(Config(), None)))
    with suppress(StopIteration):  # Which is how gunicorn is told that it has finished.
        client.get("/twilio/relay", headers=UPGRADE, environ_base={"gunicorn.socket": exchange})


def test_the_descriptor_is_still_open_when_the_caller_has_left(relay, ends):
    ours, twilios = ends
    descriptors = [ours.fileno()]

    def serve(websocket, _):
        twilios.close()
        websocket.thread.join()
        descriptors.append(ours.fileno())

    open_socket(relay, ours, serve)
    assert descriptors == [descriptors[0]] * 2


def test_after_hanging_up_no_thread_can_reach_the_descriptor(relay, ends):
    ours, _ = ends
    websockets = []
    open_socket(
        relay, ours, lambda websocket, _: (hang_up_on(websocket), websockets.append(websocket))
    )
    [websocket] = websockets
    assert not websocket.thread.is_alive()
    next_ours, next_theirs = socket.socketpair()
    with next_ours, next_theirs:
        os.dup2(next_ours.fileno(), ours.fileno())  # As if it had been closed and reused.
        with pytest.raises(BrokenPipeError):
            websocket.sock.sendall(b"meant for the call")
        websocket.sock.close()
        next_ours.sendall(b"its own reply")
        assert next_theirs.recv(100) == b"its own reply"

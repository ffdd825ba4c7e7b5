"""`serve` as a process: starting, stopping, crashing, and what reaches it over real sockets."""

import http.client
import json
import socket
import stat

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import bash
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.demo.fakes.wire import SocketClosed
from ringback_local.server import supervisor as serving
from tests.support.live import COMMIT_AND_PUSH
from tests.support.waiting import eventually
from tests.support.world import stored

RELAY_URL = "wss://ringback.example.test/twilio/relay"


def close_code(socket):
    with pytest.raises(SocketClosed):
        list(iter(lambda: socket.receive(20), None))
    return socket.websocket.close_code


def test_a_second_copy_on_the_same_data_refuses_to_start(live, terminal):
    live.start()
    assert "already running" in terminal.failure("serve")
    assert live.phone.dial().hear("Ringback here")


def test_a_port_in_use_is_named(terminal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        terminal.environment["RINGBACK_PORT"] = str(taken.getsockname()[1])
        assert "cannot listen on 127.0.0.1" in terminal.failure("serve")


@pytest.mark.usefixtures("new_drivers")
def test_stopping_closes_sockets_and_leaves_no_process_or_open_file(live):
    live.start()
    call = live.phone.dial()
    call.hear("Ringback here")
    family = psutil.Process(live.server.process.pid).children(recursive=True)
    files = [live.installation.data_dir, *live.installation.data_dir.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o700, 0o600}
    assert live.server.stop() == 0
    assert close_code(call.socket) == 1001
    assert not any(each.is_running() for each in family)


@pytest.mark.usefixtures("new_drivers")
def test_after_a_crash_nothing_is_lost_and_the_owner_is_told_once(live):
    live.start(max_concurrent_tasks=1)
    live.run(bash(COMMIT_AND_PUSH), cue="push the plums")
    approval = live.pending()
    call = live.answer_callback()
    call.hear("leave it waiting")
    call.press("0")
    call.hear("keep waiting")
    call.hang_up()
    family = psutil.Process(live.server.process.pid).children(recursive=True)
    live.server.process.kill()
    live.server.process.communicate()
    live.run("Second done.", cue="count the pears")
    live.model.agent("same call again", bash("git push origin main"), "Pushed.")
    live.server.start()

    live.task_once("done", key=2)
    assert all(each.status() == "zombie" for each in psutil.wait_procs(family, 1)[1])
    live.perform("request_callback", task_id=1)
    live.decide(approval)
    live.task_once("done")
    assert [each.key for each in live.approvals()] == [approval.key]
    assert "Plums" in live.orchard.git("log", "-1", "--format=%s", "origin/main")
    call = live.answer_callback()
    call.hear("Second done.*Task 1 in orchard is done.*Pushed")
    call.hang_up()
    live.server.stop()
    live.server.start()
    assert (stored(live.installation, "notice"), live.twilio.ringing.empty()) == ([], True)

    live.model.agent("try the plums again", bash(COMMIT_AND_PUSH))
    live.perform("send_followup", task_id=1, message="try the plums again")
    assert live.pending().key != approval.key


@pytest.mark.usefixtures("new_drivers")
def test_a_web_server_that_dies_is_replaced(live):
    live.shorten(serving, "_CRASH_LOOP_SECONDS", 1)
    live.start()
    supervisor = psutil.Process(live.server.process.pid)
    [web] = supervisor.children()
    eventually(lambda: live.installation.context().read().now > web.create_time() + 3)
    web.terminate()
    eventually(lambda: [each for each in supervisor.children() if each != web])
    assert live.phone.dial().hear("Ringback here")


@pytest.mark.usefixtures("new_drivers")
def test_a_web_server_that_is_killed_as_it_starts_is_replaced(live):
    live.start()
    supervisor, killed = psutil.Process(live.server.process.pid), []
    for _ in range(2):
        [web] = eventually(lambda: [each for each in supervisor.children() if each not in killed])
        web.kill()
        killed.append(web)
    eventually(lambda: live.server.log.read_text().count("is being restarted") == 2)
    assert live.server.process.poll() is None


def test_sockets_without_a_signature_or_token_are_turned_away(live):
    live.start()
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{live.server.wire.address}/twilio/relay", proxy=None).__enter__()
    silent = [live.server.wire.connect(RELAY_URL) for _ in range(20)]
    assert {close_code(each) for each in silent} == {1008}
    log = live.server.log
    eventually(lambda: log.read_text().count("closed a socket") == 20)
    assert "too many sockets" in log.read_text()
    assert "no token came in time" in log.read_text()


def test_sockets_that_give_no_token_make_way_for_a_call(live):
    live.start()
    silent = [live.server.wire.connect(RELAY_URL) for _ in range(8)]
    call = live.phone.dial()
    first_socket = call.socket
    call.press(f"{PIN}#")
    call.hear("PIN accepted")
    assert call.socket is first_socket
    assert {close_code(each) for each in silent} == {1008}


@pytest.mark.parametrize(
    ("frame", "code"), [("x" * (64 * 1024 + 1), 1009), (b"\0", 1003)], ids=["large", "binary"]
)
def test_an_oversized_or_binary_frame_closes_the_socket(live, frame, code):
    live.start()
    call = live.phone.dial()
    call.hear("Ringback here")
    call.socket.send(frame)
    assert close_code(call.socket) == code


def test_an_oversized_body_is_refused_before_it_is_sent(live):
    live.start()
    declared = http.client.HTTPConnection(live.server.wire.address, timeout=20)
    declared.request("POST", "/twilio/voice", headers={"Content-Length": str(1 << 30)})
    assert declared.getresponse().status == 413
    chunked = http.client.HTTPConnection(live.server.wire.address, timeout=20)
    chunked.request("POST", "/twilio/voice", body=iter([b"x" * 1024] * 1025))
    assert chunked.getresponse().status == 413


@pytest.mark.parametrize(
    "request_bytes",
    [
        b"\x00\xff garbage\r\n\r\n",
        b"POST /twilio/voice HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"GET /%ff?\xff=%zz HTTP/1.1\r\nHost: \xff\r\n\r\n",
        b"GET /twilio/relay HTTP/1.1\r\nHost: x\r\n\r\n",
    ],
    ids=["garbage", "bad chunk", "bad bytes", "no upgrade"],
)
def test_malformed_http_gets_a_4xx(live, request_bytes):
    live.start()
    with socket.create_connection(("127.0.0.1", live.server.port), timeout=20) as connection:
        connection.sendall(request_bytes)
        assert connection.recv(100).startswith(b"HTTP/1.1 4")


def test_the_log_passes_the_redactor(live):
    live.start()
    call = live.phone.dial()
    call.hear("Ringback here")
    call.socket.send(json.dumps({"type": "error", "description": f"bad {AUTH_TOKEN} {PIN}"}))
    eventually(lambda: "bad [redacted] [digits]" in live.server.log.read_text())

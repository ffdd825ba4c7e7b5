"""The fuzzing reaches every route, and each of its checks fails when it should."""

import logging
import socket
import subprocess
from dataclasses import replace

import pytest

from ringback_handlers import routes
from ringback_handlers.api.operations import OPERATIONS
from ringback_handlers.events import HttpReply
from ringback_handlers.page import entry, sessions
from ringback_runtime.approvals import desk
from tests.fuzz import good_requests as good
from tests.fuzz.fence import Escape
from tests.fuzz.hosts import Request
from tests.fuzz.target import Target, all_targets
from tests.fuzz.targets.routes import forgeries, without_proofs

pytestmark = pytest.mark.slow

_EVERY = [Request.read(each) for each in (*good.SIGNED, *good.LINKS, *good.OPEN, *good.UPGRADES)]


def _line_of(data):
    return data.partition(b"\n")[0].decode()


def test_every_route_has_a_good_request():
    asked = {(each.method, each.path.decode()) for each in _EVERY}
    reached = {(method, routes._route_of(path)) for method, path in asked}
    wanted = {(method, path) for path, (methods, _) in routes.ROUTES.items() for method in methods}
    wanted |= {("GET", routes.SOCKET_PATH), ("GET", routes.MEDIA_PATH)}
    assert wanted - reached == set()
    operations = entry.OPERATIONS | sessions.OPEN
    assert {("POST", f"/page/{name}") for name in operations} - asked == set()
    for operation in OPERATIONS:
        assert any(method == operation.method and operation.match(path) for method, path in asked)


def test_each_good_request_is_accepted_and_only_with_its_proof(rig):
    """Otherwise its changed copies would all be turned away at the door, and show nothing."""
    for data in (*good.SIGNED, *good.LINKS):
        request = Request.read(rig.filled(data))
        for host in rig.hosts:
            rig.reset()
            status, body = host.request(request.with_headers(rig.credentials_for(request)))
            assert status in (200, 201), (_line_of(data), body)
            if b"$PROBE" not in data:
                rig.reset()
                bad = forgeries(rig, Request.read(without_proofs(rig, data)))
                refusals = {409} if b"$KNOCK" in data else {401, 403, 404}
                assert {host.request(each)[0] for each in bad} <= refusals, _line_of(data)


@pytest.mark.parametrize("name", ["signed_by_telegram", "signed_by_slack", "frames_on_a_call"])
def test_good_events_take_effect(rig, name):
    target = all_targets()[name]
    target.check(rig, target.seeds[0])
    assert rig.store.kinds_changed & {"task", "stream"}


def crashes(request, context, host):
    raise KeyError


def answers_500(request, context, host):
    return HttpReply(500)


def writes_a_record(request, context, host):
    context.transact(lambda tx: desk.set_away(tx, True))
    return HttpReply(403)


def writes_a_file(request, context, host):
    context.files.put("0-left.txt", b"")
    return HttpReply(403)


def tells_a_secret(request, context, host):
    return HttpReply(200, context.store.get("task", "2").body)


@pytest.mark.parametrize(
    "handler", [crashes, answers_500, writes_a_record, writes_a_file, tells_a_secret]
)
def test_a_faulty_route_is_caught(rig, monkeypatch, handler):
    monkeypatch.setitem(routes.ROUTES, "/faulty", ({"GET"}, "health:faulty"))
    monkeypatch.setattr("ringback_handlers.health.faulty", handler, raising=False)
    with pytest.raises((AssertionError, KeyError)):
        all_targets()["requests_from_a_stranger"].check(rig, b"GET /faulty\n\n")
    rig.context.files.delete("0-left.txt")


def _check(rig, run):
    Target("faulty", lambda *_: run(), seeds=(), refusals=(), examples=1).check(rig, b"")


def test_an_exception_that_is_logged_and_swallowed_is_caught(rig):
    with pytest.raises(ZeroDivisionError):
        _check(rig, lambda: logging.error("it failed", exc_info=ZeroDivisionError()))


def test_a_key_that_dynamodb_would_refuse_is_caught(rig):
    write = replace(next(rig.store.everything()), key="a" * 1024, expected=None)
    with pytest.raises(AssertionError, match="DynamoDB"):
        rig.store.commit([write])


def test_the_fence_stops_a_connection_a_command_and_a_write(rig, tmp_path):
    outside = tmp_path / "outside"
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempts = (
            lambda: socket.create_connection(server.getsockname()),
            lambda: subprocess.run(["touch", outside]),
            lambda: outside.write_text(""),
            outside.mkdir,
        )
        for attempt in attempts:
            with pytest.raises(Escape):
                _check(rig, attempt)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not outside.exists()

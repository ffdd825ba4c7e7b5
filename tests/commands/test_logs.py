"""The log on disk, and `service.logs`."""

import json
import logging
import stat
from pathlib import Path

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.machine import log_files
from ringback_runtime.text.logs import start_logging

pytestmark = pytest.mark.slow


def test_lines_carry_their_task_or_call(live, terminal):
    def logged(*options):
        printed = terminal.output("service.logs", "--json", *options)
        return [json.loads(line)["message"] for line in printed.splitlines()]

    assert logged() == []
    live.use_fake_claude()
    live.start()
    (call := live.call_with_pin()).hang_up()
    live.task_once("done", key=live.run())
    live.server.stop()
    about_task = logged("--task", "1")
    assert (about_task[0], "listening" in str(about_task)) == ("task 1 started in orchard", False)
    assert logged("--call", call.sid)[0] == "answered a call"
    assert logged("--lines", "1") == ["stopped"]
    assert f"info    call {call.sid}: answered a call" in terminal.output("service.logs")
    assert "whole number" in terminal.failure("service.logs", "--lines", "all")


def test_it_is_redacted_private_bounded_and_followed_across_rotations(relay, monkeypatch):
    monkeypatch.setattr(log_files, "LARGEST_FILE", 1000)
    monkeypatch.setattr(log_files, "_GLANCE_SECONDS", 0.001)
    monkeypatch.setattr(logging.root, "handlers", [])
    log, data = logging.getLogger("library"), relay.installation.data_dir
    relay.installation.start_logging()
    log.warning('%s and %s\n{"forged": "\ud800"}', API_KEY, 20261231)
    following = log_files.read(data, lambda line: True, 10, follow=True)
    assert next(following).message == '[redacted] and 20261231\n{"forged": "?"}'
    for number in range(100):
        log.warning("line %s", number)
        assert next(following).message == f"line {number}"
    following.close()
    for handler in logging.root.handlers:
        handler.close()

    files = list((data / "logs").glob("ringback.jsonl*"))
    assert [stat.S_IMODE(each.stat().st_mode) for each in files] == [0o600] * 4
    with (data / "logs/ringback.jsonl").open("a") as file:
        file.write('{"at": "2026-')
    kept = [each.message for each in log_files.read(data, lambda line: True, 20, follow=False)]
    assert kept == [f"line {number}" for number in range(80, 100)]


def test_a_line_that_cannot_be_written_is_not_printed_unredacted(relay, monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    with Path(__file__).open() as unwritable:
        start_logging(lambda: relay.context.redact, "info", logging.StreamHandler(unwritable))
        logging.getLogger("library").warning("the key is %s", API_KEY)
    printed = capsys.readouterr().err
    assert ("the key is [redacted]" in printed, API_KEY in printed) == (True, False)

"""Speaks just enough of Claude Code's protocol to misbehave in the way that its prompt names."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def emit(**message):
    write(json.dumps(message).encode() + b"\n")


def result(text, **more):
    timing = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "session_id": "fake"}
    emit(
        **{"type": "result", "subtype": "success", "is_error": False, "result": text}
        | timing
        | more
    )


def leave_stubborn_children():
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for apart in (False, True):
        subprocess.Popen(
            [sys.executable, "-c", STUBBORN, __file__], start_new_session=apart, **quiet
        )
    emit(type="system", subtype="init", session_id="parent")


def long_line(megabytes):
    message = {"type": "system", "subtype": "note", "text": "é" * (megabytes << 19)}
    line = json.dumps(message, ensure_ascii=False).encode() + b"\n"
    for start in range(0, len(line), 65_537):
        write(line[start : start + 65_537])


def behave(prompt):
    emit(type="system", subtype="init", session_id="fake")
    if "children" in prompt:
        leave_stubborn_children()
    if "crash" in prompt:
        os._exit(3)
    if "stall" in prompt:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    if "hold" in prompt:
        while not Path(__file__).with_name("gates").joinpath(prompt).exists():
            time.sleep(0.05)
    if "megabytes" in prompt:
        long_line(int(prompt.split()[0]))
        emit(type="from the future")
    if "limit until" in prompt:
        limit = {"status": "rejected", "resetsAt": int(prompt.split()[-1])}
        emit(type="rate_limit_event", rate_limit_info=limit, uuid="u", session_id="fake")
    if "limit" in prompt:
        result("You've hit your limit, it resets 16:40", is_error=True, api_error_status=429)
    elif "full disk" in prompt:
        result("ENOSPC: No space left on device, write", is_error=True)
    elif "run git" in prompt:
        result(f"git ended with {subprocess.call(['git', '--version'])}.")
    elif "variables" in prompt:
        result(" ".join(os.environ).replace("_", "-"))
    else:
        result("Half a pair \ud83d survives.")


for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "control_request":
        reply = {"subtype": "success", "request_id": message["request_id"]}
        emit(
            type="control_response",
            response=reply | {"response": {"hook_on_failure_supported": True}},
        )
    elif message["type"] == "user":
        behave(message["message"]["content"])

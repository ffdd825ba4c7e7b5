"""Plays Claude Code: asks to run each command that it is sent, and says when it was answered."""

import json
import socket
import sys
import time
from pathlib import Path


def emit(**message):
    print(json.dumps(message), flush=True)


def ask(number, tool_input):
    request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": tool_input}
    asked_at = time.time()
    emit(type="control_request", request_id=str(number), request=request | {"tool_use_id": "a"})
    answer = json.loads(sys.stdin.readline())["response"]["response"]
    return {"asked_at": asked_at, "released_at": time.time(), "behavior": answer["behavior"]}


for line in sys.stdin:
    message = json.loads(line)
    if message["type"] == "control_request":
        reply = {"subtype": "success", "request_id": message["request_id"]}
        supported = {"response": {"hook_on_failure_supported": True}}
        emit(type="control_response", response=reply | supported)
    elif message["type"] == "user":
        with socket.socket(socket.AF_UNIX) as bench:
            bench.connect(str(Path(__file__).with_name("bench.sock")))
            for number, command in enumerate(bench.makefile()):
                times = ask(
                    number,
                    {"command": command.strip(), "dangerouslyDisableSandbox": command != "ls\n"},
                )
                bench.sendall(json.dumps(times).encode() + b"\n")

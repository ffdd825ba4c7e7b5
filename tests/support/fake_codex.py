"""Speaks just enough of the app-server's protocol to misbehave in the way that its prompt names."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

RESULTS = {
    "initialize": {"userAgent": "ringback/0.169.0"},
    "config/read": {"config": {}, "layers": []},
    "skills/list": {"data": []},
    "hooks/list": {"data": []},
    "experimentalFeature/list": {"data": []},
    "thread/start": {"thread": {"id": "fake"}},
    "turn/start": {"turn": {"id": "only"}},
}


def emit(**message):
    line = json.dumps(message, ensure_ascii=False).encode() + b"\n"
    for start in range(0, len(line), 65_537):  # This cuts characters in two.
        sys.stdout.buffer.write(line[start : start + 65_537])
        sys.stdout.buffer.flush()


def behave(prompt):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)  # It holds the pipes open.
    Path(os.environ["HOME"], f"{prompt}.pids").write_text(json.dumps([os.getpid(), child.pid]))
    said = "Finished."
    if prompt == "crash":
        sys.exit("out of plums")
    if prompt == "stall":
        time.sleep(600)
    if prompt == "own shell":
        emit(method="item/started", params={"item": {"type": "commandExecution"}})
    if "megabytes" in prompt:
        emit(method="warning", params={"message": "é" * (int(prompt.split()[0]) << 19)})
        emit(method="from/the/future", params=[1])
        emit(id=0, method="item/commandExecution/requestApproval", params={"command": "true"})
        said = json.loads(sys.stdin.readline())["error"]["message"]
    emit(method="item/completed", params={"item": {"type": "agentMessage", "text": said}})
    emit(method="turn/completed", params={"turn": {"id": "only", "status": "completed"}})


while line := sys.stdin.readline():
    message = json.loads(line)
    if "id" in message:
        emit(id=message["id"], result=RESULTS.get(message["method"], {}))
    if message["method"] == "turn/start":
        behave(message["params"]["input"][0]["text"])

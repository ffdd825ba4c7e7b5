"""Plays Claude Code, and notes in a journal what it was told and what it was allowed.

Like the real one, it runs each command in a session of its own.
"""

import json
import re
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

LABEL = re.compile(r"\b(?:job|note)[a-z]{6}\b")
JOURNAL = ".claude/plans/agent.log"
"""In the home folder, where the sandbox lets Claude Code write."""

prompts = deque()


def note(event, label):
    with (Path.home() / JOURNAL).open("a") as journal:
        journal.write(f"{event} {label}\n")


def emit(**message):
    print(json.dumps(message), flush=True)


def read():
    message = json.loads(sys.stdin.readline() or sys.exit())
    if message["type"] == "user":
        prompts.append(message)
    elif message["type"] == "control_request":
        reply = {"subtype": "success", "request_id": message["request_id"]}
        supported = {"response": {"hook_on_failure_supported": True}}
        emit(type="control_response", response=reply | supported)
    return message


def ask_to_push(label):
    leaving = {"command": f"docker push {label}", "dangerouslyDisableSandbox": True}
    tool = {"tool_name": "Bash", "input": leaving}
    request = {"subtype": "can_use_tool", "tool_use_id": label, **tool}
    emit(type="control_request", request_id=label, request=request)
    while (message := read())["type"] != "control_response":
        pass
    is_allowed = message["response"].get("response", {}).get("behavior") == "allow"
    note("allowed" if is_allowed else "refused", label)


def work(prompt):
    text = prompt["message"]["content"]
    labels = list(dict.fromkeys(LABEL.findall(text)))
    for label in labels:
        note("told", label)
    emit(type="system", subtype="init", session_id="chaos")
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    command = subprocess.Popen(["sleep", "900"], start_new_session=True, **quiet)
    Path("harvest.log").write_text(text)
    time.sleep(0.5)
    for label in re.findall(r"push (\w+)", text) if labels else ():
        ask_to_push(label)
    command.kill()
    command.wait()
    timing = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "session_id": "chaos"}
    outcome = {"is_error": False, "result": f"Finished {' '.join(labels[-1:]) or 'it'}."}
    emit(type="result", subtype="success", user_message_uuids=[prompt["uuid"]], **outcome, **timing)


if __name__ == "__main__":
    while True:
        work(prompts.popleft()) if prompts else read()

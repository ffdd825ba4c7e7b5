"""Plays Claude Code, and notes in a journal what it was told, wrote and was allowed.

Like the real one, it runs each command in a session of its own, and can carry on with a job: the
name of its session says what that was, and its file in the copy how far it got.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

LABEL = re.compile(r"\b(?:job|note)[a-z]{6}\b")
JOURNAL = "agent.log"
"""In each project's folder of conversations, which is where Claude Code may write."""
OUTAGE = "outage"
"""While this file lies beside `publish`, the model answers with the status that it holds."""

prompts = deque()


def note(event, label):
    [conversations] = Path.home().glob(".claude/projects/*")
    with (conversations / JOURNAL).open("a") as journal:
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
    leaving = {"command": f"publish {label}", "dangerouslyDisableSandbox": True}
    tool = {"tool_name": "Bash", "input": leaving}
    request = {"subtype": "can_use_tool", "tool_use_id": label, **tool}
    emit(type="control_request", request_id=label, request=request)
    while (message := read())["type"] != "control_response":
        pass
    answer = message["response"].get("response", {})
    if answer.get("behavior") == "allow":
        note("allowed", label)
        subprocess.run([os.environ["CLAUDE_CODE_SHELL"], "-c", answer["updatedInput"]["command"]])
    else:
        note("refused", label)


def write(job, step):
    """Adds a line that no other run could write to the job's own file, and then says so."""
    line = f"{job}:{step}:{secrets.token_hex(4)}"
    with Path(f"{job}.txt").open("a") as file:
        file.write(f"{line}\n")
    note("wrote", line)


def session_of(text):
    """Its job's label, and how many pushes that takes."""
    if resumed := re.search(r"--resume[= ](\S+)", " ".join(sys.argv)):
        return resumed[1]
    job = re.search(r"job[a-z]{6}", text)[0]
    return f"{job}-{text.count(f'push {job}')}"


def work(prompt, session):
    text = prompt["message"]["content"]
    job, pushes = session.split("-")
    emit(type="system", subtype="init", session_id=session)
    try:
        failure = {
            "api_error_status": int(Path(shutil.which("publish")).with_name(OUTAGE).read_text())
        }
    except FileNotFoundError:
        pass
    else:
        note("outage", job)
        return {"is_error": True, "result": "API Error"} | failure
    reply = {"model": "claude-haiku-5-5", "usage": {"input_tokens": 100}}
    started = {"type": "message_start", "message": reply}
    labels = list(dict.fromkeys(LABEL.findall(text.partition("You were waiting on")[0])))
    for label in labels:
        note("told", label)
    emit(type="stream_event", uuid="reply", session_id=session, event=started)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    command = subprocess.Popen(["sleep", "900"], start_new_session=True, **quiet)
    write(job, "turn")
    Path("owner.db").unlink(missing_ok=True)  # It is ignored, so this must stay in the copy.
    time.sleep(0.5)
    if "The owner said no" in text:
        write(job, "asked")
    for _ in range(int(pushes) - Path(f"{job}.txt").read_text().count(":asked:")):
        ask_to_push(job)
        write(job, "asked")
    command.kill()
    command.wait()
    return {"is_error": False, "result": f"Finished {labels[-1] if labels else job}."}


if __name__ == "__main__":
    session = None
    while True:
        if not prompts:
            read()
            continue
        prompt = prompts.popleft()
        session = session or session_of(prompt["message"]["content"])
        timing = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "session_id": session}
        outcome = work(prompt, session) | timing
        emit(type="result", subtype="success", user_message_uuids=[prompt["uuid"]], **outcome)

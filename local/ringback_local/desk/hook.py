"""What Claude Code and Codex run as a hook: `python -I -S hook.py PROGRAM SOCKET`.

It sends Ringback the event as one line. For a prompt it then waits, for as long as empty lines
keep coming, for one line with the answer. It prints only a decision that it built itself, so no
answer can change a tool's input, add a rule or interrupt. Any failure is silence, which leaves the
prompt to the screen. When the owner starts a turn, it waits briefly for news of a task to add.

It runs after every tool call, so it imports little, and nothing of Ringback's.
"""

import json
import os
import select
import socket
import sys

LARGEST_MESSAGE = 1_000_000

_FIELDS = ("hook_event_name", "session_id", "agent_id", "cwd", "tool_name", "tool_input")
_TURN_FIELDS = (
    *("prompt_id", "turn_id", "transcript_path"),
    *("last_assistant_message", "notification_type", "message"),
)
_VARIABLES = (
    *("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"),
    *("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_PID", "CLAUDE_PROJECT_DIR"),
)
_NEED_THEIR_INPUT = ("AskUserQuestion", "ExitPlanMode")  # A bare allow leaves their dialogs open.
_SENDING_SECONDS = 1
_UPDATE_SECONDS = 2
_SILENCE_SECONDS = 60
_SILENCE_SECONDS_WITH_NO_DIALOG = 5


def main(program: str, path: str) -> None:
    """Sends Ringback's socket at `path` the event on standard input, and prints any decision."""
    event = json.load(sys.stdin.buffer)
    if "STARTED_BY_RINGBACK" in os.environ or not _is_owners_alone(path.rpartition("/")[0]):
        return
    if event.get("prompt", "").startswith("<task-notification>"):  # Nobody typed it.
        return
    message = {name: event[name] for name in _FIELDS if name in event}
    if "tool_name" not in event:
        message |= {name: event[name] for name in _TURN_FIELDS if event.get(name)}
        message["has_background"] = bool(event.get("background_tasks"))
    message["program"] = program
    message["environment"] = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    with socket.socket(socket.AF_UNIX) as ringback:
        ringback.settimeout(_SENDING_SECONDS)
        ringback.connect(path)
        ringback.sendall(json.dumps(message).encode() + b"\n")
        if event["hook_event_name"] == "UserPromptSubmit":
            _print_update(ringback)
        if event["hook_event_name"] != "PermissionRequest":
            return
        has_dialog = program == "claude" and not event.get("agent_id")
        ringback.settimeout(_SILENCE_SECONDS if has_dialog else _SILENCE_SECONDS_WITH_NO_DIALOG)
        answer = json.loads(_await_line(ringback))
    if decision := _decision(answer, program, event["tool_name"], event["tool_input"]):
        output = {"hookEventName": "PermissionRequest", "decision": decision}
        print(json.dumps({"hookSpecificOutput": output}), flush=True)


def _print_update(ringback: socket.socket) -> None:
    """Prints Ringback's news for the screen and the model, and confirms it. Raises if none."""
    ringback.settimeout(_UPDATE_SECONDS)
    match json.loads(_await_line(ringback)):
        case {"screen": str(screen), "model": str(model)}:
            output = {"hookEventName": "UserPromptSubmit", "additionalContext": model}
            print(json.dumps({"systemMessage": screen, "hookSpecificOutput": output}), flush=True)
            ringback.sendall(b"\n")


def _is_owners_alone(folder: str) -> bool:
    """Returns whether this user owns the folder, and nobody else can write in it.

    It may be under /tmp, where another user could listen while Ringback is stopped.
    """
    status = os.lstat(folder)
    return status.st_uid == os.getuid() and not status.st_mode & 0o022


def _await_line(ringback: socket.socket) -> bytes:
    """Returns Ringback's first line that is not empty. Raises if it or the program goes away."""
    # A program that is killed, or that kills only the shell around this, says nothing.
    reader_has_gone = select.poll()
    reader_has_gone.register(sys.stdout, select.POLLHUP)
    line = b""
    while not line.endswith(b"\n"):
        more = ringback.recv(65_536)
        if not more or len(line) > LARGEST_MESSAGE or reader_has_gone.poll(0):
            raise EOFError
        line = (line + more).lstrip(b"\n")
    return line


def _decision(answer: object, program: str, tool: str, given: dict[str, object]) -> object:
    """Turns Ringback's answer into the decision that the program expects, or None if invalid."""
    match answer:
        case {"allow": False, "message": str(message)}:
            return {"behavior": "deny", "message": message}
        case {"allow": True} if program == "codex":
            return {"behavior": "allow"}
        case {"allow": True, "answers": dict(answers)} if tool == "AskUserQuestion":
            return {"behavior": "allow", "updatedInput": given | {"answers": answers}}
        case {"allow": True, "is_bare": True} if tool not in _NEED_THEIR_INPUT:
            return {"behavior": "allow"}
        case {"allow": True} if tool != "AskUserQuestion":
            # Given its input back, Claude Code applies the owner's own rules again.
            return {"behavior": "allow", "updatedInput": given}
    return None


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(0)  # Whatever happened: both programs take some other statuses for a decision.

"""Runs the hook's command as a program would."""

import json
import os
import signal
import subprocess
from contextlib import suppress

from ringback_local.desk.install import hook_command
from ringback_local.desk.programs import CLAUDE
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.desk import set_away
from tests.support.waiting import eventually


class Hook:
    def __init__(self, command, environment, event):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(
            command, shell=True, env=environment, start_new_session=True, **pipes
        )
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(event if isinstance(event, bytes) else json.dumps(event).encode())

    @property
    def is_waiting(self):
        return self.process.poll() is None

    def decision(self):
        """Waits for it to end. None if it said nothing."""
        assert self.process.wait(45) == 0
        assert self.process.stderr.read() == b""
        if not (printed := self.process.stdout.read()):
            return None
        output = json.loads(printed)["hookSpecificOutput"]
        assert output["hookEventName"] == "PermissionRequest"
        return output["decision"]

    def terminate(self):
        if self.is_waiting:
            os.killpg(self.process.pid, signal.SIGTERM)
        self.process.wait()


class Hooks:
    def __init__(self, installation, folder):
        self._installation, self._folder = installation, folder
        self._started = []

    def event(self, tool, given, **fields):
        event = {"hook_event_name": "PermissionRequest", "session_id": "one", "cwd": self._folder}
        event |= {"tool_name": tool, "tool_input": given, **fields}
        return event | {"cwd": str(event["cwd"])}

    def run(self, event, *, program=CLAUDE, command=None, variables=None):
        command = command or hook_command(self._installation, program)
        environment = {"HOME": self._installation.environment["HOME"], **(variables or {})}
        self._started.append(Hook(command, environment, event))
        return self._started[-1]

    def prompt(self, tool, given, *, program=CLAUDE, variables=None, **fields):
        return self.run(self.event(tool, given, **fields), program=program, variables=variables)

    def bash(self, command, **details):
        return self.prompt("Bash", {"command": command}, **details)

    def close(self):
        for hook in self._started:
            hook.terminate()
            hook.process.stdout.close()
            hook.process.stderr.close()


def waiting(live, count=1):
    """The desk's pending approvals, once there are that many."""

    def look():
        pending = list(live.installation.context().read().scan(Approval, "pending"))
        return len(pending) == count and pending

    return eventually(look)


def ended(live, approval):
    def look():
        now = live.installation.context().read().require(Approval, approval.key)
        return now.state != "pending" and now

    return eventually(look)


def go_away(live, is_away=True):
    live.installation.context().transact(lambda tx: set_away(tx, is_away))

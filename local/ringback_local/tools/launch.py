"""Runs a tool in a child process that has a time limit and does not inherit Ringback's secrets."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ringback_local.agents.process import GRACE_SECONDS
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import start_module
from ringback_local.processes.descendants import kill_group
from ringback_local.processes.readiness import is_readable
from ringback_local.tools.declarations import SETTINGS
from ringback_local.tools.folder import Folder, Tool
from ringback_local.tools.plugins.table import supplies_for
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.tools import as_action, given
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult
from ringback_runtime.jobs.tools import Use
from ringback_runtime.text.literal import encodable, visible
from ringback_runtime.text.redactor import Redactor

_LONGEST_ANSWER = 2900  # One chat message.
_SECRET_KEY = re.compile("password|secret|token|key|webhook", re.IGNORECASE)


def use_tool(installation: Installation, job: Job) -> JobResult:
    """Runs the tool that a job names, after checking the caller's trust again, and reports back."""
    name, use = job.subject, Use.model_validate_json(job.arguments)
    try:
        tool = Folder(installation).load(name)
    except RingbackError:  # The reason names paths, and the caller may not be the owner.
        raise RingbackError(f"{name} cannot be used; to see why, run: ringback tools") from None
    action = as_action(tool.declaration)
    if not action.admits(Caller(use.trust, briefed=True)):
        raise RingbackError(f"{name} needs the PIN")
    try:
        answer = run(installation, tool, given(action.arguments.parse(use.arguments)))
        opening = f"{name} answered:" if answer else f"{name} ran, and gave no answer."
        found = JobResult(opening, answer)
    except RingbackError as error:
        found = JobResult(f"{name} failed:", str(error), is_failure=True)
    return replace(found, words=f"{found.words}\n{found.detail}") if job.is_awaited else found


def run(installation: Installation, tool: Tool, arguments: dict[str, Any] | None) -> str:
    """Runs a tool, and returns its answer, redacted and cut to fit a chat. Raises if it fails.

    If `arguments` is None, it only checks that the tool's file can be imported.
    """
    name = tool.declaration.name
    settings = tool.settings | supplies_for(name, installation)
    extras = {SETTINGS: settings}
    request = {"name": name, "source": tool.source, "extras": extras, "arguments": arguments}
    outcome = json.loads(_exchange(installation, json.dumps(request, default=str)))
    text = encodable(outcome["text"].replace("\r\n", "\n"))
    # Cut last, since half a secret would not be recognised.
    text = visible(installation.context().redact(Redactor(_secrets_in(settings))(text))).strip()
    if len(text) > _LONGEST_ANSWER:
        text = f"{text[:_LONGEST_ANSWER]}\n[Cut here.]"
    if outcome["has_failed"]:
        raise RingbackError(text)
    return text


def _exchange(installation: Installation, request: str) -> bytes:
    """Sends a JSON request to a new tool process, and returns its one-line reply.

    It raises if none comes in time, and kills the process either way.
    """
    seconds = installation.context().settings.tool_timeout_seconds
    module, environment = f"{__package__}.child", outside_projects(installation)
    with start_module(
        module, environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        assert child.stdin
        assert child.stdout
        try:
            child.stdin.write(f"{request}\n".encode())
            child.stdin.flush()
            if not is_readable(child.stdout, seconds):
                raise RingbackError(f"it was stopped after {seconds:g} seconds")
            if not (line := child.stdout.readline()).endswith(b"\n"):
                raise RingbackError("its process ended without an answer")
            return line
        finally:
            child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            kill_group(child.pid)


def _secrets_in(value: object, *, is_secret: bool = False) -> Iterator[str]:
    """Yields the values in a tool's settings that are under a key such as `password` or `token`."""
    match value:
        case dict():
            for key, each in value.items():
                yield from _secrets_in(each, is_secret=is_secret or bool(_SECRET_KEY.search(key)))
        case list():
            for each in value:
                yield from _secrets_in(each, is_secret=is_secret)
        case _ if is_secret:
            yield str(value).strip()

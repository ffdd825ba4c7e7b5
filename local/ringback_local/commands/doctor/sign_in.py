"""`doctor`'s check that Claude Code is signed in, which costs nothing.

The real program makes a request through a task's own gateway, which turns it into one that no
service bills for: a count of tokens, or a request with no messages.
"""

import asyncio
import json
import subprocess
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.agents.claude import launch
from ringback_local.agents.claude.access import ModelGateway
from ringback_local.agents.claude.sign_in import SignIn
from ringback_local.agents.gateway import refuse
from ringback_local.agents.protocol import Sign, Signed
from ringback_local.agents.shell import unconfined
from ringback_local.agents.table import agent_named
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.claude_desk import desk_in
from ringback_local.machine.environment import outside_projects, passed_on
from ringback_local.machine.installation import Installation
from ringback_local.machine.route import status_of

_SECONDS = 150  # A helper program may take two minutes.
_ASK = ("-p", "Hello", "--tools=", "--setting-sources=", "--strict-mcp-config")
_QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}


def check_sign_in(installation: Installation) -> CheckResult:
    """Checks each different sign-in that Claude Code would use in the owner's projects."""
    _, setup = agent_named(installation, "claude")
    folders: list[Path | None] = [each.path for each in setup.settings.projects.values()]
    desks = [desk_in(setup.inherited, folder) for folder in folders]
    distinct = [folder for n, folder in enumerate(folders) if desks[n] not in desks[:n]]
    results = [_checked(installation, SignIn(setup, folder)) for folder in distinct or [None]]
    worst = min((status for status, _ in results), key=("fail", "warn", "ok").index)
    return worst, "; ".join(dict.fromkeys(detail for _, detail in results))


def _checked(installation: Installation, sign_in: SignIn) -> CheckResult:
    """Tries one sign-in. Ringback's own key is tried by the `model` check instead."""
    uses = f"Claude Code uses {sign_in.name}"
    if sign_in.key and sign_in.elsewhere:
        return "warn", (
            f"{uses} in tasks, but {sign_in.elsewhere} at your desk;"
            " to use that, run: ringback config.set claude_sign_in desk"
        )
    if sign_in.key:
        return "ok", uses
    trial = _Trial(sign_in)
    with suppress(TimeoutError), TemporaryDirectory() as folder:
        asyncio.run(asyncio.wait_for(trial.run(installation, folder), _SECONDS))
    if problem := trial.problem or trial.unreachable:
        return "fail", f"{uses}, but {problem}"
    if trial.status is None and trial.access.uses_login:
        return "warn", "Claude Code is not signed in; run `claude auth login`, or ringback setup"
    if trial.status in (401, 403):
        return "fail", f"{uses}, which was refused ({trial.status}); sign in again"
    if trial.status in (200, 400):
        return "ok", f"{uses}, which was accepted"
    return "warn", f"{uses}, which could not be confirmed ({trial.status or 'no answer'})"


class _Trial(ModelGateway):
    """A gateway that passes on Claude Code's first request, made free, and notes the answer."""

    def __init__(self, sign_in: SignIn) -> None:
        async def sign(request: Sign) -> Signed:
            return await asyncio.to_thread(sign_in.sign, request)

        self.access = sign_in.access().model_copy(update={"is_direct": False})
        super().__init__(self.access, sign_in.route, sign)
        self.status: int | None = None
        self._has_asked, self._is_over = False, asyncio.Event()

    async def run(self, installation: Installation, folder: str) -> None:
        """Runs Claude Code in an empty folder, until its request is answered or it gives up."""
        _, setup = agent_named(installation, "claude")
        environment = outside_projects(installation) | _QUIET | await self.variables()
        environment |= passed_on(setup.inherited, launch.FOLDER_VARIABLES)
        words = [str(launch.program_of(setup)), *_ASK, "--no-session-persistence"]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        async with unconfined(words, cwd=folder, env=environment, **silent) as process:
            ends = map(asyncio.ensure_future, (process.wait(), self._is_over.wait()))
            await asyncio.wait(list(ends), return_when=asyncio.FIRST_COMPLETED)
        await process.wait()

    async def _send(
        self,
        method: str,
        path: str,
        headers: list[str],
        body: bytes,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        if method != "POST":
            await refuse(reader, writer, "404 Not Found")
        elif self._has_asked:
            await self._is_over.wait()
        else:
            self._has_asked, asked = True, json.loads(body)
            free = {"anthropic_version": asked.get("anthropic_version"), "messages": []}
            if self.access.provider == "anthropic":
                path = "/v1/messages/count_tokens?beta=true"
                free = {"model": asked["model"], "messages": [{"role": "user", "content": "Hello"}]}
            try:
                await super()._send(
                    method, path, headers, json.dumps(free).encode(), reader, writer
                )
            finally:
                self._is_over.set()

    async def _forward_response(
        self, theirs: StreamReader, back: StreamWriter, head: bytes = b""
    ) -> None:
        self.status = status_of(head)

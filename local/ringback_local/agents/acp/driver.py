"""Drives one run of an ACP program: starts it, opens a session and sends it prompts."""

import asyncio
import logging
import re
from collections.abc import Sequence
from typing import cast

import acp
from acp import Agent, RequestError
from acp.schema import (
    AgentCapabilities,
    SessionCapabilities,
    SessionConfigOptionSelect,
    SessionConfigSelectGroup,
    TextContentBlock,
)
from pydantic import ValidationError

from ringback_local.agents import endings
from ringback_local.agents.acp.client import Client
from ringback_local.agents.acp.endings import is_resumable, of_error, of_stop_reason
from ringback_local.agents.acp.hosts import Hosts
from ringback_local.agents.acp.keys import gateways_for
from ringback_local.agents.acp.options import Options
from ringback_local.agents.acp.permissions import Permissions
from ringback_local.agents.acp.program import Program, request_to_run, running
from ringback_local.agents.acp.room import Room, with_hidden
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.protocol import Answered, Ended, Session, Start
from ringback_local.agents.shell import Shell
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import DEFAULT_MODEL, PLAIN_NAME

_GREETING_SECONDS = 120


class Driver:
    """Carries out one run of an ACP program."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._options = Options.model_validate(io.start.options)
        self._name = self._options.name
        keys, environment = self._options.keys, self._options.environment
        self._gateways, self._variables = gateways_for(keys, environment, io.start.route)
        self._hosts = Hosts(io, self._options)
        self._shell = Shell(io, self._hosts.allows_command)
        permissions = Permissions(io, self._shell, self._options)
        self._client = Client(io, self._hosts, self._shell, permissions)

    async def run(self) -> Ended:
        """Starts the program, converses with it until it is done, and returns how the run ended."""
        start = self._io.start
        await self._io.prompted.wait()
        # It may act without asking, so with no sandbox it is the program that needs approval.
        if not start.sandbox:
            decision = await self._io.ask(request_to_run(start, self._options))
            if not decision.allow:
                account = f"{self._name} was not allowed to run without a sandbox."
                return Ended(how="failed", account=account)
        try:
            await hide_from_git(self._shell, start)
            for gateway in self._gateways:
                await gateway.open()
            async with running(self._run_program) as program:
                ended = await self._work_until_renewal(program)
                await program.close()
        except (OSError, RingbackError) as error:
            return endings.error(self._name, str(error))
        for gateway in self._gateways:
            ended = gateway.with_retry_time(ended)
        return ended

    async def _run_program(self, streams: Sequence[int]) -> int:
        """Runs the program on these streams, in its room if it has one, and returns its status."""
        command, sandbox = self._options.command, self._options.room
        if not self._shell.running_sandbox:
            return await self._shell.execute(command, streams, self._variables, sandboxed=False)
        assert sandbox
        sandbox = with_hidden(sandbox, self._options.hidden)
        served = {each.port: each.serve for each in self._gateways}
        room = Room(sandbox, self._shell.running_sandbox, self._hosts.allows_program, served)
        return await room.run(command, streams, self._io.start.project, self._variables)

    async def _work_until_renewal(self, program: Program) -> Ended:
        """Works with the program, but cuts the run short at its limit, to get a new room."""
        work = asyncio.create_task(self._work_with(program))
        try:
            if (await asyncio.wait([work], timeout=self._options.longest_seconds))[0]:
                return work.result()
            account = (
                f"{self._name} is restarted each hour, so that it loads nothing that it wrote."
            )
            self._io.send(ended := Ended(how="cut", account=account))  # Any request stays open.
            return ended
        finally:
            work.cancel()

    async def _work_with(self, program: Program) -> Ended:
        """Opens a session with the running program and converses, turning errors into endings."""
        agent = acp.connect_to_agent(cast(acp.Client, self._client), program)
        try:
            session = await _open_session(agent, await _greet(agent), self._io.start)
            # An id that cannot be stored becomes one that is not found, so the owner is told.
            self._io.send(Session(id=session if re.fullmatch(PLAIN_NAME, session) else "lost"))
            return await self._converse(agent, session)
        except _SessionMissing:
            return endings.SESSION_MISSING
        except acp.RequestError as error:
            return of_error(self._name, error)
        except ValidationError:
            return endings.error(self._name, "its answer did not follow the protocol")
        except ConnectionError:
            why = await program.why_gone()
            return (
                endings.crashed(self._name) if program.is_killed else endings.error(self._name, why)
            )

    async def _converse(self, agent: acp.Agent, session: str) -> Ended:
        """Sends prompts until the agent has finished and no follow-up waits, or it stops early.

        No prompt starts with a sender's words, which could be taken for a slash command.
        """
        start, client = self._io.start, self._client
        prompt = f"{start.instructions}\n# The request\n\n{start.prompt}"
        while True:
            client.begin_turn()
            block = TextContentBlock(type="text", text=prompt)
            reply = await agent.prompt(session_id=session, prompt=[block])
            client.meter.note_turn(reply.usage)
            account, news = await client.end_turn()
            if client.meter.is_over_budget and (news or reply.stop_reason != "end_turn"):
                return endings.OVER_BUDGET
            if news:
                prompt = f"{news}\n\nCarry on. If you have finished, give your last message."
            elif stopped_short := of_stop_reason(self._name, reply.stop_reason):
                return stopped_short
            elif not client.meter.is_over_budget and (texts := self._io.waiting_followups()):
                self._io.send(Answered(account=account))
                prompt = "\n\n".join(["# A further request", *texts])
            else:
                return self._io.done(account)


async def _greet(agent: acp.Agent) -> AgentCapabilities:
    """Performs the ACP handshake, and returns the program's capabilities."""
    try:
        async with asyncio.timeout(_GREETING_SECONDS):
            greeting = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
    except TimeoutError:
        raise RingbackError("it did not answer; check that its command starts ACP") from None
    if greeting.protocol_version != acp.PROTOCOL_VERSION:
        raise RingbackError(f"it speaks version {greeting.protocol_version} of the protocol")
    return greeting.agent_capabilities or AgentCapabilities()


class _SessionMissing(Exception):
    """Raised when the session is not found, or the program cannot resume or fork at all."""


async def _open_session(agent: Agent, capabilities: AgentCapabilities, start: Start) -> str:
    """Starts, resumes or forks the run's session, selects its model, and returns its id."""
    settings: Sequence[object]
    if start.session is None:
        new = await agent.new_session(cwd=str(start.project), mcp_servers=[])
        session, settings = new.session_id, new.config_options or []
    else:
        try:
            session, settings = await _reopen(agent, capabilities, start, start.session)
        except RequestError as error:
            if is_resumable(error):
                raise
            raise _SessionMissing from None  # Programs agree on no code for it.
    if start.model and start.model != DEFAULT_MODEL:
        setting, value = _choice_of(start.model, settings)
        await agent.set_config_option(config_id=setting, session_id=session, value=value)
    return session


async def _reopen(
    agent: Agent, capabilities: AgentCapabilities, start: Start, session: str
) -> tuple[str, Sequence[object]]:
    """Forks, resumes or loads an earlier session, and returns its id and its config options."""
    further, cwd = capabilities.session_capabilities or SessionCapabilities(), str(start.project)
    if start.forks:
        if further.fork is None:
            raise _SessionMissing
        fork = await agent.fork_session(session_id=session, cwd=cwd, mcp_servers=[])
        return fork.session_id, fork.config_options or []
    if further.resume is not None:
        resumed = await agent.resume_session(session_id=session, cwd=cwd, mcp_servers=[])
        return session, resumed.config_options or []
    if not capabilities.load_session:
        raise _SessionMissing
    loaded = await agent.load_session(session_id=session, cwd=cwd, mcp_servers=[])
    if not loaded:
        return session, []
    return session, loaded.config_options or []


def _choice_of(model: str, settings: Sequence[object]) -> tuple[str, str]:
    """Returns the id and value of the config option that selects a model, or raises.

    A program may put the provider first, as in anthropic/claude-opus-5-6.
    """
    for setting in settings:
        if isinstance(setting, SessionConfigOptionSelect) and setting.category == "model":
            for entry in setting.options:
                choices = entry.options if isinstance(entry, SessionConfigSelectGroup) else [entry]
                for each in choices:
                    if each.value.rpartition("/")[2] == model:
                        return setting.id, each.value
    raise RingbackError(f"it offers no choice of the model {model}")


if __name__ == "__main__":
    # It would log each message of a kind that it does not know, with the content.
    logging.getLogger("acp").setLevel(logging.CRITICAL)
    drive(lambda io: io.until_stopped(Driver(io).run()))

"""Decides which hosts an ACP program and its commands may reach."""

from fnmatch import fnmatchcase

from ringback_local.agents.acp.options import Options
from ringback_local.agents.domains import Domains, in_words
from ringback_local.agents.driver_io import DriverIO
from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS


class Hosts:
    """Decides on hosts for one run. Only the program itself gets its `domains` without asking."""

    def __init__(self, io: DriverIO, options: Options) -> None:
        self._domains = Domains(io)
        self._options = options
        self._awaited: set[str] = set()
        self._given_up: set[str] = set()

    async def allows_program(self, host: str) -> bool:
        """Returns whether the program may reach a host, asking unless its settings list it."""
        host = host.lower().rstrip(".")
        name = host.removesuffix(AT_PRIVATE_ADDRESS)  # The owner's model may be on their network.
        if any(fnmatchcase(name, each) for each in self._options.domains):
            return True
        if any(fnmatchcase(host, each) for each in self._options.blocked):
            return False
        return await self.allows_command(host)

    async def allows_command(self, host: str) -> bool:
        """Returns whether a command may reach a host, asking the worker if necessary."""
        host = host.lower().rstrip(".")
        self._given_up.discard(host)
        self._awaited.add(host)
        try:
            return await self._domains.allows(host)
        finally:
            self._awaited.discard(host)

    def note_call_ended(self) -> None:
        """Records that a tool call ended without the hosts that are still being asked about."""
        self._given_up |= self._awaited

    async def late_verdicts(self) -> str:
        """Waits for the owner, and describes each verdict that came too late for its command."""
        verdicts = await self._domains.settled()
        late, self._given_up = self._given_up, set()
        return in_words({host: verdicts[host] for host in verdicts if host in late})

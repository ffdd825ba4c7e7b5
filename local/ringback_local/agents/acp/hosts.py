"""Decides which hosts the program and its commands may reach. Only the program has `domains`."""

from fnmatch import fnmatchcase

from ringback_local.agents.acp.options import Options
from ringback_local.agents.domains import Domains, in_words
from ringback_local.agents.driver_io import DriverIO


class Hosts:
    def __init__(self, link: DriverIO, options: Options) -> None:
        self._domains = Domains(link)
        self._options = options
        self._awaited: set[str] = set()
        self._given_up: set[str] = set()

    async def allows_program(self, host: str) -> bool:
        host = host.lower().rstrip(".")
        if any(fnmatchcase(host, each) for each in self._options.domains):
            return True
        if any(fnmatchcase(host, each) for each in self._options.blocked):
            return False
        return await self.allows_command(host)

    async def allows_command(self, host: str) -> bool:
        host = host.lower().rstrip(".")
        self._given_up.discard(host)
        self._awaited.add(host)
        try:
            return await self._domains.allows(host)
        finally:
            self._awaited.discard(host)

    def note_call_ended(self) -> None:
        self._given_up |= self._awaited

    async def news(self) -> str:
        """Waits for the owner. Only a verdict that came too late for its command is news."""
        verdicts = await self._domains.settled()
        late, self._given_up = self._given_up, set()
        return in_words({host: verdicts[host] for host in verdicts if host in late})

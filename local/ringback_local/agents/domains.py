"""The hosts that sandboxed commands want. A request outlives a command that gives up on it."""

import asyncio

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Decision
from ringback_runtime.policy.request import Request


class Domains:
    def __init__(self, link: DriverIO) -> None:
        self._link = link
        self._asked: dict[str, asyncio.Task[Decision]] = {}
        self._allowed: set[str] = set()
        self.refused: set[str] = set()

    async def allows(self, host: str) -> bool:
        """A yes holds for the run. All that wait for one share a request."""
        if (host := host.lower().rstrip(".")) in self._allowed:
            return True
        if host not in self._asked:
            self._asked[host] = asyncio.create_task(self._ask(host))
        return (await asyncio.shield(self._asked[host])).allow

    async def _ask(self, host: str) -> Decision:
        decision = await self._link.ask(Request(kind="network", subject=host))
        (self._allowed if decision.allow else self.refused).add(host)
        return decision

    async def settled(self) -> dict[str, bool]:
        """Call after each command. It waits for the owner, and gives their word on each host."""
        asked, self._asked = self._asked, {}
        decisions = {host: await asyncio.shield(asking) for host, asking in asked.items()}
        return {host: each.allow for host, each in decisions.items() if each.waited}


def in_words(verdicts: dict[str, bool]) -> str:
    return " ".join(
        f"The owner has now allowed {host}. Run again what gave up on it."
        if is_allowed
        else f"The owner has refused access to {host}."
        for host, is_allowed in verdicts.items()
    )

"""Asks the worker for permission to reach the hosts that sandboxed commands connect to."""

import asyncio

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Decision
from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS, Request


class Domains:
    """Tracks which hosts one run may reach, and asks about each new one.

    A request stays open even if the command that caused it gives up.
    """

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._asked: dict[str, asyncio.Task[Decision]] = {}
        self._allowed: set[str] = set()
        self.refused: set[str] = set()

    async def allows(self, host: str) -> bool:
        """Returns whether the host may be reached, asking the worker if necessary.

        A yes holds for the rest of the run. All callers that wait for one host share a request.
        """
        if (host := host.lower().rstrip(".")) in self._allowed:
            return True
        if host not in self._asked:
            self._asked[host] = asyncio.create_task(self._ask(host))
        return (await asyncio.shield(self._asked[host])).allow

    async def _ask(self, host: str) -> Decision:
        """Asks the worker about a host, and records it as allowed or refused."""
        decision = await self._io.ask(Request(kind="network", subject=host))
        if decision.allow:
            self._allowed.add(host)
        else:
            self.refused.add(host.removesuffix(AT_PRIVATE_ADDRESS))
        return decision

    async def settled(self) -> dict[str, bool]:
        """Waits for all open requests, and returns the owner's yes or no for each host.

        Call it after each command. Hosts that were decided without the owner are left out.
        """
        asked, self._asked = self._asked, {}
        decisions = {host: await asyncio.shield(asking) for host, asking in asked.items()}
        return {host: each.allow for host, each in decisions.items() if each.waited}


def in_words(verdicts: dict[str, bool]) -> str:
    """Returns sentences that tell the agent which hosts the owner allowed or refused."""
    return " ".join(
        f"The owner has now allowed {host}. Run again what gave up on it."
        if is_allowed
        else f"The owner has refused access to {host}."
        for host, is_allowed in verdicts.items()
    )

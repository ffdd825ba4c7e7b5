"""Runs a command in the sandbox when no task is there to wait for the owner."""

import queue

from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ask, Decision, Ended, FromAgent
from ringback_local.agents.site import Site
from ringback_local.checks.running import launch_of
from ringback_local.installation import Installation
from ringback_local.rating import rating_of
from ringback_runtime.policy.request import Level


def run_unattended(
    installation: Installation, site: Site, command: str, project: str, *, is_owners: bool
) -> Ended:
    """It may do only what needs no approval."""
    inbox: queue.Queue[FromAgent] = queue.Queue()
    launch = launch_of(command, site, installation.context().settings)
    with AgentProcess(launch, inbox.put) as driver:
        while not isinstance(message := inbox.get(), Ended):
            if isinstance(message, Ask):
                request = message.request
                rating = rating_of(installation, request, site.places, project, is_owners=is_owners)
                allow = rating.level is Level.ALLOW
                driver.send(Decision(id=message.id, allow=allow, reason=rating.reason))
    return message

"""Runs a command in the sandbox when no task is there to wait for the owner."""

import queue
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ringback_local.agents.policy import rating_of
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ask, Decision, Ended, FromAgent
from ringback_local.agents.run_site import RunSite, site_in
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.failures import require_set_up
from ringback_local.checks.launch import launch_of
from ringback_local.copies.copy import copy_for_trial
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level


@dataclass(frozen=True)
class Trial:
    account: TaskChanges
    site: RunSite
    withheld: list[str]

    def run(self, command: str) -> Ended:
        """It may do only what needs no approval."""
        installation, task, site = self.account.installation, self.account.task, self.site
        inbox: queue.Queue[FromAgent] = queue.Queue()
        launch = launch_of(command, site, installation.context().settings)
        rate = partial(rating_of, installation, is_owners=not task.involves_others)
        with AgentProcess(launch, inbox.put) as driver:
            while not isinstance(message := inbox.get(), Ended):
                if isinstance(message, Ask):
                    rating = rate(message.request, site.places, task.project)
                    allow = rating.level is Level.ALLOW
                    driver.send(Decision(id=message.id, allow=allow, reason=rating.reason))
        return message


@contextmanager
def trial_of(account: TaskChanges) -> Iterator[Trial]:
    """In a copy with the task's changes, which is thrown away."""
    with (
        copy_for_trial(account) as (copy, view),
        site_in(account.installation, view, account.project) as site,
    ):
        if site.sandbox is None:
            raise RingbackError("its machine has no sandbox")
        trial = Trial(account, site, account.named(copy.found.withheld))
        if account.project.setup:
            require_set_up(trial.run(account.project.setup))
        yield trial

"""Runs a command in the sandbox when no task is there to wait for the owner."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ringback_local.agents.policy import rating_of
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ask, Decision, Ended
from ringback_local.agents.run_site import RunSite, open_run_site
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.failures import require_set_up
from ringback_local.checks.launch import launch_of
from ringback_local.copies.lifecycle import copy_for_trial
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level


@dataclass(frozen=True)
class Trial:
    """A sandboxed, throwaway copy of a project in which commands can be run."""

    changes: TaskChanges
    site: RunSite
    withheld: list[str]
    """The credential files that the copy was made without."""

    def run(self, command: str) -> Ended:
        """Runs a command in the sandbox, refusing it anything that would need approval."""
        installation, task, site = self.changes.installation, self.changes.task, self.site
        launch = launch_of(command, site, installation.context().settings)
        rate = partial(rating_of, installation, is_owners=not task.involves_others)
        with AgentProcess(launch) as driver:
            while not isinstance(message := driver.inbox.get(), Ended):
                if isinstance(message, Ask):
                    rating = rate(message.request, site.places, task.project)
                    allow = rating.level is Level.ALLOW
                    driver.send(Decision(id=message.id, allow=allow, reason=rating.reason))
        return message


@contextmanager
def trial_of(changes: TaskChanges) -> Iterator[Trial]:
    """Yields a `Trial` with the task's changes, after running the project's setup command.

    It raises if the machine has no sandbox.
    """
    with (
        copy_for_trial(changes) as (copy, view),
        open_run_site(changes.installation, view, changes.project) as site,
    ):
        if site.sandbox is None:
            raise RingbackError("its machine has no sandbox")
        trial = Trial(changes, site, changes.named(copy.found.withheld))
        if changes.project.setup:
            require_set_up(trial.run(changes.project.setup))
        yield trial

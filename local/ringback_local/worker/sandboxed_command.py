"""Runs a command in the sandbox of a throwaway copy, where nothing waits for the owner."""

import queue
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from ringback_local.agents.policy import rating_of
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ask, Decision, Ended
from ringback_local.agents.run_site import RunSite, open_run_site
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.failures import require_set_up
from ringback_local.checks.launch import launch_of
from ringback_local.copies.copy import Copy
from ringback_local.copies.lifecycle import copy_for_trial
from ringback_local.copies.view import View
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level

_LOOK_SECONDS = 0.1


@dataclass(frozen=True)
class Trial:
    """A sandboxed, throwaway copy of a project in which commands can be run."""

    changes: TaskChanges
    site: RunSite
    withheld: list[str]
    """The credential files that the copy was made without."""
    granted: Collection[tuple[str, str]] = ()
    """The kind and subject of each request that the owner has already allowed the task."""
    unwanted: threading.Event | None = None
    """Given, it has commands give way to other work, and ends them when it is set."""

    def run(self, command: str, variables: dict[str, str] | None = None) -> Ended:
        """Runs a command in the sandbox, refusing it anything that would need approval."""
        installation, task, site = self.changes.installation, self.changes.task, self.site
        settings, unwanted = installation.context().settings, self.unwanted
        launch = launch_of(command, site, settings, variables, gives_way=unwanted is not None)
        rate = partial(rating_of, installation, is_owners=not task.involves_others)
        with AgentProcess(launch) as driver:
            while not (unwanted and unwanted.is_set()):
                with suppress(queue.Empty):
                    match driver.inbox.get(timeout=_LOOK_SECONDS):
                        case Ended() as ended:
                            return ended
                        case Ask(id=number, request=request):
                            rating = rate(request, site.places, task.project)
                            is_granted = (request.kind, request.subject) in self.granted
                            allow = rating.level is Level.ALLOW or (
                                is_granted and rating.level is not Level.DENY
                            )
                            driver.send(Decision(id=number, allow=allow, reason=rating.reason))
        return Ended(how="failed", account="It was stopped.")


@contextmanager
def trial_of(changes: TaskChanges) -> Iterator[Trial]:
    """Yields a `Trial` with the task's changes."""
    with copy_for_trial(changes) as made, trial_in(*made) as trial:
        yield trial


@contextmanager
def trial_in(
    copy: Copy,
    view: View,
    granted: Collection[tuple[str, str]] = (),
    unwanted: threading.Event | None = None,
) -> Iterator[Trial]:
    """Yields a `Trial` in a throwaway copy, after running the project's setup command.

    It raises if the machine has no sandbox.
    """
    changes = copy.changes
    with open_run_site(changes.installation, view, changes.project) as site:
        if site.sandbox is None:
            raise RingbackError("its machine has no sandbox")
        trial = Trial(changes, site, changes.named(copy.found.withheld), granted, unwanted)
        if changes.project.setup:
            require_set_up(trial.run(changes.project.setup))
        yield trial

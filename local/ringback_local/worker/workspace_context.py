"""Gives a run the use of its project's workspace. If the workspace fails, the run goes on."""

import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ringback_local.agents import instructions
from ringback_local.agents.run_site import RunSite
from ringback_local.changes.task_changes import git_in
from ringback_local.checks.launch import launch_of
from ringback_local.copies.copy import Copy
from ringback_local.worker.driver_monitor import DriverMonitor, SetBack
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.knowledge.briefing import briefing
from ringback_local.workspace.knowledge.proposals import file_proposals
from ringback_local.workspace.shell import Shell
from ringback_local.workspace.spoken import reach_of
from ringback_local.workspace.testing.results import MOST_NAMED, run_tests
from ringback_local.workspace.testing.runners import runners_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.evidence import Reach
from ringback_runtime.tasks.runs import ClaimLost
from ringback_runtime.tasks.task import Task

log = logging.getLogger(__name__)

_NOT_FOUND = re.compile("No module named|Cannot find (module|package)")


class WorkspaceContext:
    """A run's access to the workspace: a briefing, early tests, and the reach of its changes."""

    def __init__(self, copy: Copy, site: RunSite, monitor: DriverMonitor) -> None:
        self._copy, self._site, self._monitor = copy, site, monitor
        self._changes = changes = copy.changes
        self._context = changes.installation.context()
        self._proposals = site.places.scratch[0] / "proposals"
        self._trouble = ""
        self._workspace: Workspace | None = None
        with self._optional():
            # The owner's own checkout has the latest knowledge, committed or not.
            owners = git_in(changes.installation, changes.path)
            found = Workspace(owners, self._context.settings.secrets)
            self._workspace = found if found.manifest else None

    def instructions_for(self, task: Task) -> str:
        """Returns the workspace's briefing for the agent, and how to propose new knowledge."""
        with self._optional():
            if workspace := self._workspace:
                request = "\n".join([task.description, *(each.text for each in task.followups)])
                text = self._context.redact(briefing(workspace, request))
                if not workspace.has("memory"):
                    return text
                self._proposals.mkdir(exist_ok=True)
                return text + instructions.text_of("proposals").format(folder=self._proposals)
        return ""

    @property
    def tests_early(self) -> bool:
        """Whether to run the tests that a change affects before the full check.

        That needs a sandbox, since without one it would be one more thing to approve.
        """
        is_wanted = self._workspace and self._workspace.has("tests") and self._changes.project.check
        return bool(is_wanted and self._site.sandbox)

    def early_failure(self, changed: Collection[str]) -> str:
        """Runs the tests that these changed files affect, and returns the output of any failure.

        It runs nothing and returns "" if they affect no tests, all of them, or too many to name.
        """
        with self._optional():
            graph = Graph(code := self._code(), changed)
            tests = graph.affected(changed).tests
            if not 0 < len(tests) < min(len(graph.tests), MOST_NAMED):
                return ""
            results = run_tests(
                Shell(self._execute, self._proposals.parent), runners_of(code), tests
            )
            words = "; ".join(each.words for each in results)
            self._monitor.commentary.note_step("Tested what the change reaches:", words)
            output = "\n".join(each.output for each in results if each.failed)
            self._monitor.journal.add("check", f"{' '.join(tests)}\n{words}\n{output}")
            # The project's own command may find modules that the runner alone cannot.
            return "" if _NOT_FOUND.search(output) else output
        return ""

    def reach_of(self, changed: Collection[str]) -> Reach | None:
        """Returns which files and tests depend on the changed files, or None if that is unknown."""
        with self._optional():
            if self._workspace and self._workspace.has("graph") and changed:
                graph = Graph(self._code(), changed)
                affected = graph.affected(changed)
                if affected.files or not graph.facts.keys().isdisjoint(changed):
                    reach = reach_of(affected)
                    reach.files = self._context.redact(reach.files)
                    return reach
        return None

    def news(self) -> str:
        """Files the knowledge that the agent proposed, and returns a sentence that says so.

        If the workspace failed during the run, the sentence reports the failure instead.
        """
        with self._optional():
            if self._workspace and not self._trouble:
                source = f"task {self._monitor.task().id}"
                return file_proposals(self._workspace, self._proposals, source)
        return self._trouble

    def _code(self) -> Workspace:
        """Returns a fresh `Workspace` over the task's copy, with the owner's configuration."""
        assert self._workspace
        copy = self._copy
        code = Workspace(copy.git, self._context.settings.secrets, copy.workspace_cache)
        code.config = self._workspace.config
        return code

    def _execute(self, command: str) -> int | None:
        """Runs a command as a check is run, and returns its exit status if it has one."""
        launch = launch_of(command, self._site, self._context.settings)
        return self._monitor.watch(self._monitor.start(launch), self._site).status

    @contextmanager
    def _optional(self) -> Iterator[None]:
        """Catches an error in the block and saves a sentence on it for `news`, so the run goes on.

        What ends the whole run is still raised.
        """
        try:
            yield
        except (ClaimLost, SetBack, Unavailable):
            raise
        except RingbackError as error:
            self._trouble = f"I could not use its workspace: {error}."
        except Exception:
            log.exception("the workspace of task %s failed", self._changes.task.id)
            self._trouble = "I could not use its workspace, for a reason that is in my log."

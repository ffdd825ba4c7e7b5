"""Keeps agents open for the owner's next message: one for a follow-up, and one for a new task.

A standby is the start of an ordinary run, made early: a copy, a sandbox, and an agent that has yet
to be prompted. A run takes it only after working out its own start, and finding that the same. So
nothing that has changed meanwhile is missed, and nothing carries over from an earlier run.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from ringback_local.agents.prestart import SpareDrivers
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Launch
from ringback_local.agents.run_site import open_run_site
from ringback_local.agents.table import driver_of
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.copy import Approve
from ringback_local.copies.ready_copy import ReadyCopy
from ringback_local.copies.trees import digest_of, size_of
from ringback_local.machine.installation import Installation
from ringback_local.worker.agent_site import AgentSite
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Origin
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import NATIVE_AGENTS
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.audience import audience_of
from ringback_runtime.tasks.task import State, Task

log = logging.getLogger(__name__)

_NEW = "0"
"""The key of the task that stands for whichever is started next."""
_AFTER_RESULT_SECONDS = 0.2  # The result is on its way, and should not have to share the cores.
_SHARE_OF_DISK = 0.05
"""A project whose copy takes more of `copies_limit_gb` than this gets no second one."""


class Standby:
    """One agent that is open in its copy, held by a thread of its own, which the mounts need."""

    def __init__(
        self,
        installation: Installation,
        task: Task,
        spares: SpareDrivers,
        after: "Sequence[Standby]",
    ) -> None:
        """Begins to prepare for this task's next run, once those in `after` are open or gone."""
        self.task, self._installation, self._spares = task, installation, spares
        self._settings = installation.context().settings
        self._stack, self._is_open = ExitStack(), False
        self._is_settled, self._is_let_go = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._hold, args=[after], name="standby")
        self._thread.start()

    def fits(self, changes: TaskChanges, budget_usd: float) -> bool:
        """Returns whether a run of this task would start just as this one has."""
        self._is_settled.wait()
        is_idle = self._is_open and self.agent.is_idle and not self.ready.view.is_gone
        if not (is_idle and self._settings == self._installation.context().settings):
            return False
        if not self.ready.fits(changes):
            return False
        twin = open_run_site(self._installation, self.ready.view, changes.project, beside=self.site)
        with twin as site:
            launch = AgentSite(changes, site).launch(changes.task, budget_usd)
            self.agent.sign = launch.sign
            return _outline_of(launch) == self._outline

    @contextmanager
    def taken(self, changes: TaskChanges, approve: Approve) -> Iterator[None]:
        """Gives it to a run that it fits. When the block ends, so does all that it holds."""
        try:
            with self._stack.pop_all():
                self.ready.take(changes, approve)
                yield
        finally:
            self.let_go()

    def let_go(self) -> None:
        """Has it end its agent and free its copy, without waiting for that."""
        self._is_let_go.set()

    def wait(self) -> None:
        """Waits until it is open or, if it has been let go, until it has gone."""
        self._is_settled.wait()
        if self._is_let_go.is_set():
            self._thread.join()

    def _hold(self, after: "Sequence[Standby]") -> None:
        try:
            for each in after:
                each.wait()
            with self._stack:
                if not (self._is_let_go.is_set() or self._needs_too_much_disk(after)):
                    self._open(TaskChanges(self._installation, self.task))
                    self._is_settled.set()
                    self._is_let_go.wait()
        except (RingbackError, OSError) as error:  # A run will meet the same, and tell the owner.
            log.debug("no agent is kept open in %s, because %s", self.task.project, error)
        except Exception:
            log.exception("an agent could not be kept open")
        finally:
            self._is_settled.set()

    def _needs_too_much_disk(self, after: "Sequence[Standby]") -> bool:
        """Returns whether this would be a second copy of a large project."""
        most = self._settings.copies_limit_gb * 10**9 * _SHARE_OF_DISK
        beside = (each for each in after if each._is_open and not each._is_let_go.is_set())
        return any(size_of(each.ready.copy.tree) > most for each in beside)

    def _open(self, changes: TaskChanges) -> None:
        """Makes the copy and the site, and starts the agent there."""
        self._spares.keep(driver_of(self.task.agent))
        self.ready = ReadyCopy(changes, self._stack)
        site = open_run_site(self._installation, self.ready.view, changes.project)
        self.site = self._stack.enter_context(site)
        launch = AgentSite(changes, self.site).launch(self.task, self._settings.task_budget_usd)
        if launch.start.prompt:
            raise RingbackError("it has yet to take over its session")
        self._outline = _outline_of(launch)
        self.agent = self._stack.enter_context(
            AgentProcess(launch, self._spares.take(launch.driver))
        )
        self._is_open = True
        log.debug(
            "an agent is open for %s", "a new task" if self.task.key == _NEW else "a follow-up"
        )


class Standbys:
    """A worker's standbys, and the spare drivers that serve when none fits."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self.spares = SpareDrivers(installation)
        self._lock = threading.Lock()
        self._kept: list[Standby] = []
        self._leaving: list[Standby] = []
        self._last: Task | None = None
        """The task whose run ended last, until standbys have been begun for it."""
        self._ended_at = 0.0

    def note_end_of(self, task: Task) -> None:
        """Notes that a run has ended, so that the owner may soon write again."""
        with self._lock:
            if task.schedule is None and task.review is None:
                self._last, self._ended_at = task, self._installation.context().clock.time()

    def look(self, view: Transaction, *, is_working: bool) -> float | None:
        """Begins standbys after a run, and ends them after a quiet. Returns when to look again."""
        with self._lock:
            until = self._ended_at + view.settings.keep_ready_minutes * 60
            if view.now >= until or is_locked_down(view):
                self._last = None
                self._let_go(self._kept)
                if not is_working:
                    self.spares.stop()
                return None
            self._let_go([each for each in self._kept if _is_outdated(view, each.task)])
            if self._last and view.now < (due := self._ended_at + _AFTER_RESULT_SECONDS):
                return due
            if self._last:
                self._begin(view, view.get(Task, self._last.key))
                self._last = None
            return until

    def take(self, changes: TaskChanges, budget_usd: float) -> Standby | None:
        """Returns the standby that fits a run, or else None, having freed a copy for that run."""
        task = changes.task
        with self._lock:
            here = [each for each in self._kept if each.task.project == task.project]
            key = task.key if task.session else _NEW
            own = (each for each in here if each.task.key == key)
            if standby := next(own, here[-1] if here else None):
                self._kept.remove(standby)
            leaving = [*self._leaving]
        is_fit = False
        try:
            if standby and standby.task.key == key and _agent_of(standby.task) == _agent_of(task):
                is_fit = standby.fits(changes, budget_usd)
        finally:
            if standby and not is_fit:
                standby.let_go()
                leaving.append(standby)
        log.debug("task %s %s", task.id, "takes an open agent" if is_fit else "starts its agent")
        if is_fit:
            return standby
        self.spares.keep(driver_of(task.agent))  # It loads while the copy is being made.
        for each in leaving:
            each.wait()
        return None

    def stop(self) -> None:
        """Ends every standby and spare driver, and waits for them."""
        with self._lock:
            self._last = None
            self._let_go(self._kept)
            for each in self._leaving:
                each.wait()
            self.spares.stop()

    def _begin(self, view: Transaction, last: Task | None) -> None:
        """Replaces the standbys with those for what may follow this task."""
        project = view.settings.projects.get(last.project) if last else None
        busy = (each for state in (State.QUEUED, State.RUNNING) for each in view.scan(Task, state))
        if not (last and project) or any(each.project == last.project for each in busy):
            return
        self._let_go(self._kept)
        # A project's `setup` has to run before its agent starts.
        for task in () if project.setup else _likely_after(last):
            after = [*self._leaving, *self._kept]
            self._kept.append(Standby(self._installation, task, self.spares, after))
        threading.Thread(
            target=self._restock, args=[last.agent, [*self._kept]], daemon=True
        ).start()

    def _restock(self, agent: str, after: list[Standby]) -> None:
        """Starts a spare driver once the standbys are open, unless they have since been let go."""
        for each in after:
            each.wait()
        with self._lock:
            if self._kept == after:
                self.spares.keep(driver_of(agent))

    def _let_go(self, standbys: list[Standby]) -> None:
        self._leaving = [each for each in self._leaving if each._thread.is_alive()]
        for each in [*standbys]:
            each.let_go()
            self._kept.remove(each)
            self._leaving.append(each)


def _likely_after(last: Task) -> Iterator[Task]:
    """Yields the task itself if it can be followed up, and then one that stands for a new task.

    That is for the same audience. An ACP program keeps an audience's files in a folder that is
    named after the task, so it cannot be begun early.
    """
    if last.session and not last.is_unfinished:
        yield last
    place = audience_of(last)
    if last.agent in NATIVE_AGENTS or not place:
        origin = place and Origin(place=place, sender="", at=0)
        known = {"project": last.project, "agent": last.agent, "model": last.model}
        yield Task(key=_NEW, description="", created_at=0, queued_at=0, origin=origin, **known)


def _agent_of(task: Task) -> tuple[object, ...]:
    """Returns what most often tells a run's start from a standby's, and is quick to compare."""
    return task.agent, task.model, task.session, task.is_planning


def _is_outdated(view: Transaction, task: Task) -> bool:
    """Returns whether a standby's task has been forgotten, or its project removed."""
    if task.project not in view.settings.projects:
        return True
    return task.key != _NEW and view.require(Task, task.key).session != task.session


def _outline_of(launch: Launch) -> tuple[str, str]:
    """Returns all that a launch gives its agent, in words and files, less what is random."""
    folder = launch.start.run_folder
    random = (folder.name, *launch.random_names)
    start = launch.start.model_copy(update={"kept_apart": launch.start.kept_apart and folder})
    text = f"{launch.driver} {launch.environment} {start.model_dump_json()}"
    for each in random:
        text = text.replace(each, "")
    return text, digest_of(folder, without=random)

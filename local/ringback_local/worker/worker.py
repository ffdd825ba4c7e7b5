"""Takes queued tasks while there are free slots, and takes jobs at once."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.worker import desk_sessions
from ringback_local.worker.awake import WakeLock
from ringback_local.worker.follower import Follower
from ringback_local.worker.jobs.table import carry_out
from ringback_local.worker.run import Run
from ringback_local.worker.slots import Slots
from ringback_local.worker.standby import Standbys
from ringback_runtime.context import Context
from ringback_runtime.jobs import service
from ringback_runtime.jobs.job import MARGIN_SECONDS, Job, Verb, claim_job, lapse_job
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import setbacks
from ringback_runtime.tasks.runs import Claim, claim
from ringback_runtime.tasks.task import State, Task, held_tasks
from ringback_runtime.tasks.timeline import events_of

_DESK_LOOK_SECONDS = 2


class Worker:
    """Claims queued tasks and jobs for this machine, and runs each in a thread."""

    def __init__(
        self,
        installation: Installation,
        machine: str | None = None,
        restart: Callable[[Job], None] | None = None,
    ) -> None:
        self._installation = installation
        self._restart = restart
        self._machine = machine
        wake = partial(installation.wakeups.wake, Topic.WORKER)
        self._work_slots, self._question_slots = Slots(on_free=wake), Slots(on_free=wake)
        self._standbys = Standbys(installation)
        self._runs: dict[str, tuple[Run, threading.Thread]] = {}
        self._jobs: dict[str, tuple[threading.Thread, float]] = {}
        """Each running job's thread, and its deadline on a clock that stops during sleep."""
        self._follower = Follower(installation, machine)
        self._wake_lock = WakeLock(installation, machine)

    def look(self, context: Context) -> float | None:
        """Wakes the running tasks, and starts the queued jobs and as many tasks as have slots.

        Call it whenever a task, approval or job may have changed. It returns when a task that was
        set back, or the start or end of a standby, is next due.
        """
        self._runs = {key: each for key, each in self._runs.items() if not each[0].is_over.is_set()}
        for run, _ in self._runs.values():
            run.monitor.nudge()
        self._look_after_held(context)
        self._look_after_jobs(context)
        self._take_jobs(context)
        due = self._take_tasks(context)
        self._follower.look(context.read(), self._runs)
        self._wake_lock.look(context.read())
        rest = self._standbys.look(context.read(), is_working=bool(self._runs))
        return min(filter(None, (due, rest)), default=None)

    def _take_tasks(self, context: Context) -> float | None:
        """Starts the queued tasks that have a slot, and returns when one that must wait is due."""
        view, due = context.read(), []
        full: list[Slots] = []
        for queued in view.scan(Task, State.QUEUED):
            if queued.key in self._runs:
                continue  # Resumed so soon that its last agent is still being stopped.
            if self._follower.holds(queued.key):
                continue
            if self._machine and queued.project not in context.settings.projects:
                continue
            if queued.effort and queued.effort.not_before > view.now:
                due.append(queued.effort.not_before)
                continue
            is_here = self._machine in (None, queued.machine)
            if is_here and desk_sessions.must_wait(self._installation, queued):
                due.append(view.now + _DESK_LOOK_SECONDS)
                continue
            slots = self._question_slots if queued.is_question else self._work_slots
            if slots in full:
                continue
            if slots.take(queued.key, context.settings.max_concurrent_tasks):
                self._start(context, queued, slots)
            else:
                full.append(slots)
        return min(due, default=None)

    def _look_after_held(self, context: Context) -> None:
        """Takes up this machine's tasks that have no run, and parks those that wait too many.

        A waiting agent holds about 100 MB, so only the latest few to ask keep their processes.
        """
        view, idle = context.read(), []
        for task in _held_here(view, self._machine):
            if task.key not in self._runs:
                _take_up(context, task, "Ringback lost track of it.")
            elif task.approval and setbacks.can_be_parked(view, task):
                idle.append((events_of(view, task)[-1].at, task.key, task.approval))
        for _, key, approval in sorted(idle)[: -context.settings.max_concurrent_tasks]:
            self._runs[key][0].monitor.park(approval)

    def _look_after_jobs(self, context: Context) -> None:
        """Ends each job whose thread has overrun, or has died without recording its result."""
        for key, (thread, deadline) in list(self._jobs.items()):
            if not thread.is_alive() or time.monotonic() > deadline:
                job = context.read().get(Job, key)
                if job and "running" in job.listings() and job.machine == self._machine:
                    context.transact(partial(lapse_job, key=key))
                del self._jobs[key]

    def stop(self) -> None:
        """Stops every run and standby, and waits for them to end."""
        for run, _ in self._runs.values():
            run.monitor.stop()
        for _, thread in self._runs.values():
            thread.join()
        self._standbys.stop()
        self._wake_lock.release()

    def _take_jobs(self, context: Context) -> None:
        """Claims each queued job that can start now, and carries it out in a new thread."""
        for queued in context.read().scan(Job, "queued"):
            if queued.key in self._runs and not queued.verb.only_looks:
                continue  # It was cancelled a moment ago, and its agent is still being stopped.
            if job := context.transact(partial(claim_job, key=queued.key, machine=self._machine)):
                # Exit waits for one that changes files. A check's driver ends when Ringback does.
                restart = self._restart if job.key == service.KEY else None
                is_daemon = job.verb in (Verb.CHECK, Verb.HEALTH) or restart is not None
                handle = restart or partial(carry_out, self._installation)
                work = partial(handle, job)
                thread = threading.Thread(target=work, name=f"job-{job.key}", daemon=is_daemon)
                thread.start()
                if not restart:  # That outlives its thread, and keeps its own time.
                    self._jobs[job.key] = thread, time.monotonic() + job.seconds + MARGIN_SECONDS

    def _start(self, context: Context, queued: Task, slots: Slots) -> None:
        """Claims a queued task and runs it in a new thread. If that fails, its slot is freed."""
        with ExitStack() as held:
            held.callback(slots.give_back, queued.key, quietly=True)
            if task := context.transact(partial(claim, key=queued.key, machine=self._machine)):
                run = Run(self._installation, task, slots, self._standbys)
                thread = threading.Thread(target=run.see_through, name=f"task-{task.id}")
                self._runs[task.key] = (run, thread)
                thread.start()
                held.pop_all()


def take_up_leftovers(context: Context, machine: str | None = None) -> None:
    """Sets this machine's tasks in progress to carry on, and ends its running jobs.

    A worker calls it when it starts, since whatever it finds in progress died with the last one.
    """
    view = context.read()
    for task in _held_here(view, machine):
        _take_up(context, task, "Ringback was restarted.")
    for job in list(view.scan(Job, "running")):
        if machine in (None, job.machine) and job.key != service.KEY:  # It outlives a start.
            context.transact(partial(lapse_job, key=job.key))


def _held_here(view: Transaction, machine: str | None) -> list[Task]:
    """Returns this machine's tasks that are running or waiting for the owner."""
    return [task for task in held_tasks(view) if machine in (None, task.machine)]


def _take_up(context: Context, task: Task, cause: str) -> None:
    context.transact(partial(setbacks.take_up, claim=Claim(task.key, task.run), cause=cause))

"""Takes queued tasks while there are free slots, and takes jobs at once."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ringback_local.agents.prestart import PrestartedDriver
from ringback_local.machine.installation import Installation
from ringback_local.worker.jobs.table import carry_out
from ringback_local.worker.run import Run
from ringback_local.worker.slots import Slots
from ringback_runtime.context import Context
from ringback_runtime.jobs import service
from ringback_runtime.jobs.job import Job, Verb, claim_job, lapse_job
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.runs import claim, interrupt
from ringback_runtime.tasks.task import State, Task, held_tasks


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
        self.prestarted = PrestartedDriver(installation)
        self._runs: dict[str, tuple[Run, threading.Thread]] = {}

    def look(self, context: Context) -> None:
        """Wakes the running tasks, and starts the queued jobs and as many tasks as have slots.

        Call it whenever a task, approval or job may have changed.
        """
        self._runs = {key: each for key, each in self._runs.items() if not each[0].is_over.is_set()}
        for run, _ in self._runs.values():
            run.monitor.nudge()
        self._take_jobs(context)
        full: list[Slots] = []
        for queued in context.read().scan(Task, State.QUEUED):
            if queued.key in self._runs:
                continue  # Resumed so soon that its last agent is still being stopped.
            if self._machine and queued.project not in context.settings.projects:
                continue
            slots = self._question_slots if queued.is_question else self._work_slots
            if slots in full:
                continue
            if slots.take(queued.key, context.settings.max_concurrent_tasks):
                self._start(context, queued, slots)
            else:
                full.append(slots)

    def stop(self) -> None:
        """Stops the prestarted driver and every run, and waits for the runs to end."""
        self.prestarted.stop()
        for run, _ in self._runs.values():
            run.monitor.stop()
        for _, thread in self._runs.values():
            thread.join()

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
                threading.Thread(target=work, name=f"job-{job.key}", daemon=is_daemon).start()

    def _start(self, context: Context, queued: Task, slots: Slots) -> None:
        """Claims a queued task and runs it in a new thread. If that fails, its slot is freed."""
        with ExitStack() as held:
            held.callback(slots.give_back, queued.key, quietly=True)
            if task := context.transact(partial(claim, key=queued.key, machine=self._machine)):
                run = Run(self._installation, task, slots, self.prestarted)
                thread = threading.Thread(target=run.see_through, name=f"task-{task.id}")
                self._runs[task.key] = (run, thread)
                thread.start()
                held.pop_all()


def interrupt_leftovers(context: Context, machine: str | None = None) -> None:
    """Marks this machine's tasks in progress as interrupted, and its running jobs as lapsed.

    A worker calls it when it starts, since whatever it finds in progress died with the last one.
    """
    view = context.read()
    for task in list(held_tasks(view)):
        if machine in (None, task.machine):
            context.transact(partial(interrupt, key=task.key, because="Ringback was restarted"))
    for job in list(view.scan(Job, "running")):
        if machine in (None, job.machine) and job.key != service.KEY:  # It outlives a start.
            context.transact(partial(lapse_job, key=job.key))

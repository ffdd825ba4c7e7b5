"""Restarts `serve` or `worker` when the owner asks, and tells them how that went.

The job stays in the store all the while, and is finished by whichever release comes up.
"""

import logging
import os
import sys
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

from ringback_handlers.background import BackgroundLoop
from ringback_local.desk.install import HookSettings, briefing_hook
from ringback_local.desk.programs import PROGRAMS
from ringback_local.machine import releases
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import Stopping
from ringback_local.upgrades import trial
from ringback_local.upgrades.install import install, require_startable
from ringback_local.upgrades.rollback import end_leftovers_of
from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs import service
from ringback_runtime.jobs.job import Job, JobResult, Verb, finish_job
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import LOCATION_SETTINGS
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_TRIAL_SECONDS = 120
_LONGEST_CAUSE = 300


class Restarter:
    """Carries out restart and upgrade jobs: prepares, waits until idle, restarts and reports."""

    def __init__(
        self, installation: Installation, stopping: Stopping, machine: str | None = None
    ) -> None:
        """Finds out whether this start follows a restart or upgrade, and checks or clears up.

        Create it before binding the port, which a release that failed may have left held.
        """
        self._installation = installation
        self._stopping = stopping
        self._machine = machine
        self._home = installation.home
        self._started_with = self._home.settings()
        self._version = releases.version_in_words()
        self._tried = releases.on_trial(self._home)
        self._ready: tuple[Job, Path | None] | None = None
        """The prepared job that waits for an idle moment, and any release that it installed."""
        self._is_due = False
        self.is_up = not (self._tried or service.under_way(installation.context().read()))
        """Whether work may be taken. After a restart it waits for `come_up`, in case of failure."""
        if self._tried and releases.is_running(self._tried):
            require_startable(installation, None)  # Answering `/health` imports too little.
        elif self._tried:
            end_leftovers_of(self._tried)

    def come_up(self) -> None:
        """Completes a restart or upgrade, tells the owner how it went, and lets work start.

        Call it once Ringback answers.
        """
        failure = self._end_trial()
        releases.delete_unused(self._installation.data_dir, self._home)
        self._installation.context().transact(partial(self._report_start, failure=failure))
        self.is_up = True
        self._installation.wakeups.wake(Topic.WORKER)

    def prepare(self, job: Job) -> None:
        """Installs an upgrade's release, and checks that Ringback would start again.

        This is the slow part of the job, so it is run on a thread of its own.
        """
        try:
            release = install(self._installation) if job.verb is Verb.UPGRADE else None
            if job.verb is Verb.UPGRADE and release is None:
                self._drop(job, f"I am up to date, at {self._version}.")
                return
            require_startable(self._installation, release)
        except (RingbackError, OSError) as error:
            self._drop(job, self._gave_up(job, error))
        except Exception:
            log.exception("%s failed inside Ringback", job.doing)
            self._drop(job, self._gave_up(job, "I hit an error of my own, which is in my log"))
        else:
            self._ready = job, release
            self._installation.wakeups.wake(Topic.WORKER)

    def look(self, take_work: BackgroundLoop, context: Context) -> float | None:
        """Stops Ringback if a prepared restart can go ahead, or else calls `take_work`.

        It shares the worker's thread, so that no task can start after it has seen that there is
        none. Returns when to look again, or None.
        """
        if not self.is_up or self._is_due:
            return None
        if self._ready:
            self._stop_if_quiet(context.read(), *self._ready)
        due = None if self._is_due else take_work(context)
        return context.clock.time() + _LOOK_SECONDS if self._ready else due

    def start_again(self) -> None:
        """Replaces this process with a new Ringback, if it was stopped for a restart.

        Call it once everything has stopped. After any other stop, it simply returns.
        """
        if not (self._is_due and self._ready) or self._stopping.is_for_good:
            return
        command = releases.ringback_on(sys.executable, ["worker" if self._machine else "serve"])
        if release := self._ready[1]:
            marker = str(releases.trial_file(self._home))
            trying = [
                releases.python_in(release),
                "-P",
                trial.__file__,
                marker,
                str(_TRIAL_SECONDS),
            ]
            with suppress(OSError):
                os.execve(trying[0], [*trying, *command], self._installation.environment)
        os.execve(command[0], command, self._installation.environment)

    def _stop_if_quiet(self, view: Transaction, job: Job, release: Path | None) -> None:
        """Starts the shutdown if nothing is under way. Drops a job that cannot go ahead."""
        try:
            if (current := _current(view, job)) is None or is_void(view, job.asked_at):
                raise RingbackError("it was called off")
            if view.now > job.asked_at + service.PATIENCE_SECONDS:
                raise RingbackError("calls or tasks kept me busy for an hour")
            if service.obstacles(view, current):
                return
            self._require_same_location()
            if release:
                replace_file(releases.trial_file(self._home), str(release))
        except (RingbackError, OSError) as error:
            self._drop(job, self._gave_up(job, error))
            return
        log.info("%s, as the owner asked", job.doing)
        self._is_due = True
        self._stopping.set()

    def _require_same_location(self) -> None:
        """Raises if a setting that locates Ringback or its data has changed since the start.

        It reads the files again, since they may have been edited during the wait.
        """
        settings = self._home.settings()
        self._home.pin()
        for name in LOCATION_SETTINGS:
            if getattr(settings, name) != getattr(self._started_with, name):
                raise RingbackError(f"{name} has changed, so restart me at the terminal")

    def _end_trial(self) -> str | None:
        """Makes the release on trial the current one if it is running, or returns why it is not."""
        if self._tried is None:
            return "I was stopped before it was ready"
        marker = releases.trial_file(self._home)
        if releases.is_running(self._tried):
            marker.replace(releases.current_file(self._home))
            _repoint_hooks(self._installation)
            return None
        marker.unlink()
        failure = self._tried / trial.FAILURE
        cause = failure.read_text() if failure.exists() else "it stopped without a reason"
        return f"the new version would not start ({shortened(cause, _LONGEST_CAUSE)})"

    def _report_start(self, tx: Transaction, failure: str | None) -> None:
        """Finishes this machine's restart or upgrade job, if any, with how it went."""
        job = service.under_way(tx)
        if job is None or job.machine != self._machine:
            return
        if job.verb is Verb.RESTART:
            words = f"{job.subject} has restarted, and is running {self._version}."
        else:
            upgraded = f"Ringback is upgraded, and is running {self._version}."
            words = self._gave_up(job, failure) if failure else upgraded
        finish_job(tx, job, JobResult(words))

    def _drop(self, job: Job, words: str) -> None:
        """Finishes the job with these words, without a restart, and deletes unused releases."""

        def report(tx: Transaction) -> None:
            if current := _current(tx, job):
                finish_job(tx, current, JobResult(words))

        self._ready = None
        releases.delete_unused(self._installation.data_dir, self._home)
        self._installation.context().transact(report)

    def _gave_up(self, job: Job, cause: object) -> str:
        """Returns the message that tells the owner why the job was given up."""
        return visible(f"I gave up on {job.doing}: {cause}. I am still running {self._version}.")


def _current(tx: Transaction, job: Job) -> Job | None:
    """Returns the job as it is now stored, or None if it has gone or been replaced.

    The owner may since have said not to wait for tasks.
    """
    stored = tx.get(Job, job.key)
    return stored if stored and stored.asked_at == job.asked_at else None


def _repoint_hooks(installation: Installation) -> None:
    """Rewrites the hooks installed in Claude Code and Codex so that they run this release.

    They name a release's files, and the last release is about to be deleted.
    """
    for program, hooks in product(PROGRAMS.values(), (None, briefing_hook())):
        try:
            if (settings := HookSettings(installation, program, hooks)).commands:
                settings.install()
        except (RingbackError, OSError) as error:
            log.warning("%s's hook was left as it was: %s", program.name, error)

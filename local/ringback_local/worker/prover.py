"""Runs a task's check together with its proof: the new tests on the old code, and the reverse.

Those runs are in throwaway copies. They go on beside the check where they cannot disturb it.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import cached_property
from typing import Self

from ringback_local.agents.protocol import Ended
from ringback_local.agents.run_site import RunSite
from ringback_local.checks.changed_files import ChangedFiles
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.copy import Copy
from ringback_local.copies.snapshot import Snapshot
from ringback_local.proof import coverage
from ringback_local.proof.histories import Run
from ringback_local.proof.plan import Plan, Rerun
from ringback_local.proof.reports import Reports, Selection
from ringback_local.proof.verdict import Verdict
from ringback_local.worker.driver_monitor import DriverMonitor, SetBack
from ringback_local.worker.sandboxed_command import trial_in
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.tasks.runs import ClaimLost

log = logging.getLogger(__name__)

_LEAST_PATIENCE = 120
_PATIENCE = 4
"""How many times as long as the check took is then given to each run in a throwaway copy."""


class Prover:
    """One run of the check on a task's copy as it is now, and the proof that goes with it."""

    def __init__(
        self,
        copy: Copy,
        found: Comparison,
        site: RunSite,
        monitor: DriverMonitor,
        run: Callable[..., Ended],
    ) -> None:
        """`run` runs a command in the task's own copy, with any further variables."""
        self._changes, self._site, self._monitor, self._run = copy.changes, site, monitor, run
        self._command = str(copy.changes.project.check)
        self._copy, self._found, self._problem = copy, found, ""
        self._granted = runs.effort_of(monitor.task()).granted
        self._stack, self._pool = ExitStack(), ThreadPoolExecutor(1)
        self._started: dict[str, tuple[Future[Run], threading.Event]] = {}
        self._check, self._seconds, self._reports = Run(), 0.0, coverage.Reports()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends any run that is still going, and removes its copy."""
        for _future, unwanted in self._started.values():
            unwanted.set()
        self._pool.shutdown(cancel_futures=True)
        self._stack.close()

    def check(self) -> Ended:
        """Runs the check. If the task touched any test, the runner also reports each one."""
        began, reports = time.monotonic(), None
        with self._without_risk():
            reports = self._prepare()
        if reports is None:
            ended, results = self._run(self._command), []
        else:
            ended = self._run(reports.command(self._command), reports.variables)
            results = reports.results()
            is_suspect = reports.has_reached_runner or str(reports.folder) in ended.account
            if ended.status and is_suspect and not any(each.is_failure for each in results):
                ended = self._run(self._command)  # The hooks must never be why it fails.
        self._check = Run(ended.status == 0, results)
        self._seconds = time.monotonic() - began
        if ended.status is None:
            self._problem = "the check did not finish"
        return ended

    def proof(self) -> Proof:
        """Returns the proof, once `check` has run. It waits for the other runs that it needs."""
        with self._without_risk():
            if not self._problem:
                return self._verdict().proof()
        return Proof(summary=f"I have no proof, because {self._problem}.")

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self._copy, self._found)

    @cached_property
    def _plan(self) -> Plan:
        return Plan(ChangedFiles(self._changes, self._snapshot.changed))

    @contextmanager
    def _without_risk(self) -> Iterator[None]:
        """Makes a fault in the block the reason for having no proof, so that the task goes on."""
        try:
            yield
        except (SetBack, ClaimLost, Killed, Unavailable):
            raise
        except RingbackError as error:
            self._problem = str(error)
        except Exception:
            log.exception("task %s could not be proved", self._changes.task.id)
            self._problem = "I hit an error of my own, which is in my log"

    def _prepare(self) -> Reports | None:
        """Starts the runs that can go beside the check, and returns any hooks that it needs."""
        if self._snapshot.is_elsewhere:
            raise RingbackError(
                "it moved to another branch, whose tests I cannot tell from its own"
            )
        plan = self._plan
        self._reports = coverage.reports_in(self._site, plan)
        if self._site.sandbox is None or not (plan.touches_tests or "-cover" in self._command):
            return None
        if plan.touches_tests:
            self._stack.enter_context(self._snapshot.with_ignored_files())
            if self._may_overlap:
                self._start("old", plan.old_tests())
                self._start("new", plan.new_tests())
        return Reports(self._site, Selection(is_check=True))

    def _verdict(self) -> Verdict:
        """Gathers the runs that the proof needs."""
        plan, check = self._plan, self._check
        verdict = Verdict(plan, check)
        if self._site.sandbox:
            verdict.never_ran = coverage.never_ran(self._site, plan, self._reports, self._run)
        if not plan.touches_tests:
            return verdict
        old = plan.old_tests(all_of_them=not check.has_passed)  # It may have stopped early.
        verdict.old = self._outcome("old" if old == plan.old_tests() else "all old", old)
        new = verdict.new = self._outcome("new", plan.new_tests())
        if (
            new
            and not (new.has_passed or new.problem)
            and check.has_passed
            and verdict.goes_by_status
        ):
            verdict.before = self._outcome("before", plan.before())
        return verdict

    @property
    def _may_overlap(self) -> bool:
        """Whether two runs can go at once: each has a network to itself, and a processor."""
        is_apart = sys.platform == "linux" and not self._changes.project.ports
        return is_apart and (os.cpu_count() or 1) > 1

    def _start(self, name: str, rerun: Rerun | None) -> None:
        """Queues a run in a throwaway copy, unless it is not needed or is already queued."""
        if rerun and name not in self._started:
            unwanted, as_this_task = threading.Event(), copy_context().run
            future = self._pool.submit(as_this_task, self._try, name, rerun, unwanted)
            self._started[name] = future, unwanted

    def _outcome(self, name: str, rerun: Rerun | None) -> Run | None:
        """Returns how a run in a throwaway copy went, or None if it is not needed."""
        if rerun is None:
            return None
        if self._site.sandbox is None:
            return Run(problem="its machine has no sandbox")
        self._start(name, rerun)
        future, unwanted = self._started[name]
        seconds = max(_LEAST_PATIENCE, _PATIENCE * self._seconds)
        if self._monitor.wait_for(future, seconds):
            return future.result()
        unwanted.set()
        return Run(problem="that ran out of time")

    def _try(self, name: str, rerun: Rerun, unwanted: threading.Event) -> Run:
        """Runs the check in a throwaway copy. The old code goes without the task's ignored files.

        Those may hold a build of its new code.
        """
        copying = self._snapshot.copied(rerun.files, has_ignored=name.endswith("old"))
        try:
            with copying as made, trial_in(*made, self._granted, unwanted) as trial:
                for selection in (rerun.selection, Selection()):
                    reports = Reports(trial.site, selection)
                    ended = trial.run(reports.command(self._command), reports.variables)
                    results = reports.results()
                    # A step of the check that is left with no tests may fail, and stop the rest.
                    may_be_cut_short = ended.status and reports.has_reached_runner
                    if not (may_be_cut_short and selection.is_unanswered(results)):
                        break
        except (RingbackError, OSError) as error:
            return Run(problem=str(error))
        if ended.how != "done":
            return Run(problem=f"the check could not be run ({ended.account.rstrip('.')})")
        if ended.status is None:
            return Run(problem="that ran out of time")
        return Run(ended.status == 0, results, is_whole=not selection.files)

"""Queues the job that restarts or upgrades Ringback, and works out what it has to wait for."""

from pydantic import BaseModel

from ringback_runtime import audit
from ringback_runtime.access.trust import Caller
from ringback_runtime.calls.lines import calls_in_progress, has_trusted_call
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, Verb, start_job
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import held_tasks

KEY = "restart"
PATIENCE_SECONDS = 3600  # A restart hours after it was asked for would be a surprise.
_UNPROVEN_CALLS_SECONDS = 180


class _RestartOptions(BaseModel):
    """The arguments of a restart or upgrade job: whether it may interrupt running tasks."""

    interrupts: bool


def upgrade_source(settings: Settings) -> str:
    """Returns where upgrades are installed from, or raises if they are off or this is on AWS."""
    if settings.deployment:
        raise RingbackError(
            "on AWS, the functions and workers must be upgraded together, at the terminal"
        )
    if settings.upgrade_source is None:
        raise RingbackError("upgrades are off until you set upgrade_source at your terminal")
    return settings.upgrade_source


def ask(
    tx: Transaction, caller: Caller, verb: Verb, machine: str | None, *, interrupts: bool
) -> str:
    """Queues a restart or an upgrade, and returns words that tell the owner what will happen.

    Asking again can change only one thing: it can stop the job waiting for tasks.
    """
    options, job = _RestartOptions(interrupts=interrupts).model_dump_json(), tx.get(Job, KEY)
    if job and interrupts and (job.verb, job.machine) == (verb, machine):
        job.arguments = options
        tx.put(job)
    else:
        about = {"subject": machine or "Ringback", "machine": machine, "arguments": options}
        job = start_job(tx, caller, KEY, verb, seconds=PATIENCE_SECONDS, **about)
    audit.record(tx, "switched", caller.name, f"asked for {job.doing}")
    wait = f" It has to wait until {awaited}." if (awaited := obstacles(tx, job)) else ""
    loss = (
        " Any task that is running will be stopped, and carry on afterwards." if interrupts else ""
    )
    news = "tell you" if caller.place else "ring you with"
    return f"I'm {job.doing}, and will {news} the version.{wait}{loss}"


def under_way(tx: Transaction) -> Job | None:
    """Returns the restart or upgrade job, if a machine has taken one."""
    job = tx.get(Job, KEY)
    return job if job and job.is_running else None


def obstacles(tx: Transaction, job: Job) -> str:
    """Returns, in words, the calls, tasks and jobs that a restart must wait for, or "" if none."""
    awaited = ["every call has ended"] if _waits_for_calls(tx, job) else []
    if not _RestartOptions.model_validate_json(job.arguments).interrupts:
        busy = held_tasks(tx)
        awaited += [f"task {each.id} has ended" for each in busy if each.machine == job.machine]
    others = (each for each in tx.scan(Job, "running") if each.key != KEY)
    awaited += [f"I have finished {each.doing}" for each in others if each.machine == job.machine]
    return " and ".join(awaited)


def _waits_for_calls(tx: Transaction, job: Job) -> bool:
    """Returns whether a call in progress holds up a restart.

    Incoming calls without the PIN may be forged, so together they hold it only for three minutes.
    """
    is_patient = tx.now < job.asked_at + _UNPROVEN_CALLS_SECONDS
    return bool(calls_in_progress(tx)) if is_patient else has_trusted_call(tx)

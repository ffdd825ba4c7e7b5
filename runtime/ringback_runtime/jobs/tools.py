"""Runs one of the owner's tools as a job on a machine that has it, and waits for the answer."""

import secrets
from functools import partial
from typing import Any

from pydantic import BaseModel

from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult, Verb, discard_job, start_job
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import online
from ringback_runtime.tools.by_machine import UNDER_SERVE
from ringback_runtime.tools.toolbox import tools_by_machine

_PICKUP_SECONDS = 12  # A lost wake-up is made good within ten.
_MARGIN_SECONDS = 3
_POLL_SECONDS = 0.05


class Use(BaseModel):
    """The arguments of a job that runs one of the owner's tools."""

    trust: Trust
    """The caller's trust. The machine checks it again, against the tool's file as it is by then."""
    arguments: dict[str, Any]


def start_use(tx: Transaction, caller: Caller, name: str, arguments: dict[str, Any]) -> Job:
    """Queues a job that runs the tool `name`. It refuses arguments that may hold a secret."""
    use = Use(trust=caller.trust, arguments=arguments).model_dump_json()
    if tx.redact.holds_credential(use):
        raise RingbackError("a tool is never given a credential")
    return start_job(
        tx,
        caller,
        f"tool-{secrets.token_hex(8)}",
        Verb.TOOL,
        subject=name,
        machine=_machine_with(tx, name),
        arguments=use,
        seconds=tx.settings.tool_timeout_seconds,
        is_awaited=caller.call is not None,
    )


def await_answer(context: Context, key: str) -> JobResult:
    """Polls until an awaited job answers or times out, deletes the job, and returns its result."""
    try:
        while job := context.read().get(Job, key):
            if job.answer is not None:
                return JobResult(job.answer, is_failure=job.has_failed)
            timeout: float = _PICKUP_SECONDS
            if job.is_running:
                timeout += job.seconds + _MARGIN_SECONDS
            if context.clock.time() > job.asked_at + timeout:
                break
            context.clock.sleep(_POLL_SECONDS)
    finally:
        context.transact(partial(discard_job, key=key))
    words = "Its machine did not answer, so Ringback cannot say whether it ran."
    return JobResult(words, is_failure=True)


def _machine_with(tx: Transaction, name: str) -> str | None:
    """Returns an online machine that has the tool, or None under `serve`.

    It raises if every machine that has the tool is offline.
    """
    having = [
        machine
        for machine, tools in tools_by_machine(tx).items()
        if any(each.name == name for each in tools)
    ]
    for machine in having:
        if machine == UNDER_SERVE or machine in online(tx):
            return machine or None
    raise RingbackError(f"{name} runs only on {' or '.join(having)}, which is offline")

"""Starts, reads, follows up and cancels tasks. Every change goes through the table of actions."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from http import HTTPStatus
from itertools import islice

from ringback_handlers.api.exchange import Exchange
from ringback_handlers.api.models import Code, NewFollowup, NewTask, Paging, Rejected, TaskPage
from ringback_handlers.events import HttpReply
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.trust import api_caller
from ringback_runtime.actions.scope import may_see, projects_for
from ringback_runtime.actions.table import perform
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.idempotency import keep_receipt, task_already_done
from ringback_runtime.tasks.machines import agent_names
from ringback_runtime.tasks.public_json import TaskDetail, TaskSummary, numbers_before
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.injection import injection_signs

_MOST_SEARCHED = 1000


def start_task(exchange: Exchange) -> HttpReply:
    """Starts a task."""
    asked = exchange.body(NewTask)

    def vet(tx: Transaction) -> None:
        projects = projects_for(tx, api_caller(tx.now))
        _require_named(asked.project, projects, "unknown_project", "projects")
        if asked.agent:
            _require_named(asked.agent, agent_names(tx, asked.project), "unknown_agent", "agents")
        _require_safe(tx, f"{asked.description}\n{asked.model or ''}")

    return _perform(exchange, "dispatch_task", dict(asked), vet, HTTPStatus.CREATED)


def follow_up(exchange: Exchange) -> HttpReply:
    """Tells a task's agent something more, and resumes the task if it has ended."""
    asked = exchange.body(NewFollowup)

    def vet(tx: Transaction) -> None:
        exchange.task(tx)
        _require_safe(tx, asked.message)

    arguments = {"task_id": exchange.task_id, "message": asked.message}
    return _perform(exchange, "send_followup", arguments, vet)


def cancel_task(exchange: Exchange) -> HttpReply:
    """Stops a task. What it has already changed stays changed."""
    return _perform(exchange, "cancel_task", {"task_id": exchange.task_id}, exchange.task)


def get_task(exchange: Exchange) -> HttpReply:
    """Gives a task, with its follow-ups and the agent's report."""
    view = exchange.context.read()
    return exchange.reply(TaskDetail.read(view, exchange.task(view)))


def list_tasks(exchange: Exchange) -> HttpReply:
    """Lists the tasks that the API started, newest first."""
    paging, view = exchange.query(Paging), exchange.context.read()
    require_open(view)
    earlier, caller = numbers_before(view, paging.before), api_caller(view.now)
    searched = earlier[:_MOST_SEARCHED]
    stored = (view.get(Task, str(number)) for number in searched)
    own = (task for task in stored if task and may_see(view, caller, task))
    tasks = [TaskSummary.of(task) for task in islice(own, paging.limit)]
    next_before = searched[-1] if len(searched) < len(earlier) else None
    if next(own, None):
        next_before = tasks[-1].id
    return exchange.reply(TaskPage(tasks=tasks, next_before=next_before))


def _perform(
    exchange: Exchange,
    action: str,
    arguments: Mapping[str, object],
    vet: Callable[[Transaction], object],
    status: HTTPStatus = HTTPStatus.OK,
) -> HttpReply:
    """Runs `vet` and then an action in one commit, and replies with the task.

    A request that repeats an idempotency key does nothing more, and gets the same task.
    """
    key, request = exchange.idempotency_key, json.dumps([action, arguments], sort_keys=True)

    def once(tx: Transaction) -> tuple[TaskDetail, bool]:
        require_open(tx)
        earlier = task_already_done(tx, key, request) if key else None
        if (number := earlier) is None:
            vet(tx)
            result = perform(tx, api_caller(tx.now), action, arguments)
            number = result.data["task_id"]
            if key:
                keep_receipt(tx, key, request, number)
        return TaskDetail.read(tx, replace(exchange, task_id=number).task(tx)), earlier is not None

    task, is_repeat = exchange.context.transact(once)
    return exchange.reply(task, status, {"idempotent-replayed": "true"} if is_repeat else {})


def _require_named(name: str, names: Collection[str], error: Code, kind: str) -> None:
    """Rejects the request unless `name` is exactly one of `names`."""
    if name not in names:
        message = f"give the exact name of one of these {kind}: {', '.join(names) or 'none'}"
        raise Rejected(HTTPStatus.UNPROCESSABLE_ENTITY, error, message)


def _require_safe(tx: Transaction, prompt: str) -> None:
    """Rejects the request if the prompt holds a credential or a sign of prompt injection."""
    findings = ["secret"] if tx.redact.holds_credential(prompt) else []
    findings += injection_signs(prompt)
    if findings:
        message = "the prompt holds a secret or a sign of injection, so nothing was done"
        raise Rejected(HTTPStatus.UNPROCESSABLE_ENTITY, "unsafe_prompt", message, *findings)

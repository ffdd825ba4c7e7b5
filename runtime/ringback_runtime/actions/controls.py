"""Declares the actions that change how a task works: its model, plan mode, context and agent."""

from typing import Annotated

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Result, action
from ringback_runtime.actions.scope import task_for
from ringback_runtime.actions.tasks import WhichTask
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import NATIVE_AGENTS, PLAIN_NAME
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import controls, queue
from ringback_runtime.tasks.machines import wait_in_words
from ringback_runtime.tasks.slash_commands import COMPACT
from ringback_runtime.tasks.task import State


class NewModel(WhichTask):
    model: Annotated[str, Field(pattern=PLAIN_NAME)] = Field(
        description="Such as opus or sonnet, or default for the agent's usual one."
    )


class PlanMode(WhichTask):
    on: bool = Field(True, description="False to let it make changes with no plan approved.")


class Compaction(WhichTask):
    focus: Annotated[str, Field(max_length=2000)] = Field(
        "", description="Only if the owner says what the summary must keep."
    )


class NewAgent(WhichTask):
    agent: Annotated[str, Field(max_length=200)] = Field(description="Such as Codex or Claude.")


def _changing_model(tx: Transaction, caller: Caller, arguments: NewModel) -> str:
    task = task_for(tx, caller, arguments.task_id)
    return f"change task {task.id}'s model to {arguments.model}"


def _changing_mode(tx: Transaction, caller: Caller, arguments: PlanMode) -> str | None:
    task = task_for(tx, caller, arguments.task_id)
    return None if arguments.on else f"let task {task.id} make changes with no plan approved"


def _switching(tx: Transaction, caller: Caller, arguments: NewAgent) -> str:
    task = task_for(tx, caller, arguments.task_id)
    return f"have {controls.offered_agent(tx, task, arguments.agent)} carry task {task.id} on"


@action(NewModel, scoped=True, in_words=_changing_model)
def change_model(tx: Transaction, caller: Caller, arguments: NewModel) -> Result:
    """Changes the model that a task's agent uses, whether the task is running or has ended."""
    if caller.project:
        raise RingbackError("only a paired sender can change the model")
    task = task_for(tx, caller, arguments.task_id)
    controls.set_model(tx, task, arguments.model, by=caller.name)
    when = "when it next runs"
    if task.state in (State.RUNNING, State.WAITING):
        is_native = task.agent in NATIVE_AGENTS
        when = "from its next request" if is_native else f"once {task.agent} is next started"
    words = f"Task {task.id} will use {controls.model_in_words(task.model)} {when}."
    return Result({"task_id": task.id, "model": task.model}, words, always_said=True)


@action(PlanMode, scoped=True, in_words=_changing_mode)
def set_plan_mode(tx: Transaction, caller: Caller, arguments: PlanMode) -> Result:
    """Has a task change nothing more until the owner has approved its plan. It does not resume a
    task that has ended."""
    if not arguments.on and (caller.group or caller.is_api):
        raise RingbackError("only my owner can end plan mode, in a direct chat")
    task = task_for(tx, caller, arguments.task_id)
    controls.set_planning(tx, task, arguments.on, by=caller.name)
    if not arguments.on:
        words = f"Task {task.id} is out of plan mode."
    else:
        words = f"Task {task.id} is in plan mode, and changes nothing until a plan is approved."
    if not task.is_unfinished:
        words += " That holds from your next message to it."
    elif task.state is State.WAITING:
        words += " It still waits for the answer to its request."
    return Result({"task_id": task.id, "plan_mode": arguments.on}, words, always_said=True)


@action(Compaction, scoped=True, needs_key=False)
def compact_task(tx: Transaction, caller: Caller, arguments: Compaction) -> Result:
    """Has a task's agent replace its conversation so far with a summary, to make room."""
    task = task_for(tx, caller, arguments.task_id)
    if not (task.session or task.is_unfinished):
        raise RingbackError(f"task {task.id} has no conversation to compact")
    when = ", once it has finished what it is doing" if task.is_unfinished else ""
    queue.follow_up(tx, caller, task, f"/{COMPACT} {arguments.focus}".strip())
    words = f"I'll have task {task.id} compact its conversation{when}.{wait_in_words(tx, task)}"
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


@action(NewAgent, in_words=_switching)
def switch_agent(tx: Transaction, caller: Caller, arguments: NewAgent) -> Result:
    """Has another agent carry on a task that is waiting at a usage limit, with its changes."""
    task = task_for(tx, caller, arguments.task_id)
    controls.hand_over(tx, task, controls.offered_agent(tx, task, arguments.agent), by=caller.name)
    words = f"Task {task.id} carries on with {task.agent}, which is given the story so far."
    words += " It has its own set-up and rules, but the project's denied files stay closed."
    data = {"task_id": task.id, "agent": task.agent}
    return Result(data, words + wait_in_words(tx, task), always_said=True)

"""Actions that start, change and stop work."""

from typing import Annotated

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result
from ringback_runtime.actions.reading import WhichTask
from ringback_runtime.actions.scope import projects_for, task_for
from ringback_runtime.delivery.quiet import after_quiet_hours
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import queue
from ringback_runtime.tasks.machines import agent_names, wait_in_words
from ringback_runtime.tasks.matching import match_agent, match_project
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, PLAIN_NAME, State, Task
from ringback_runtime.text.digits import MASK
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.wording import sentence, shortened

Instruction = Annotated[str, Field(min_length=1, max_length=LONGEST_INSTRUCTION)]


class NewTask(Arguments):
    description: Instruction = Field(
        description="All that the owner asked for, in their own terms."
    )
    project: Annotated[str, Field(max_length=200)] | None = Field(
        None, description="The project's name as heard. With only one project, it can be left out."
    )
    agent: Annotated[str, Field(max_length=200)] | None = Field(
        None, description="Only if the owner names one, such as Claude, Codex or built-in."
    )
    model: Annotated[str, Field(pattern=PLAIN_NAME)] | None = Field(
        None, description="Only if the owner names one, such as opus or sonnet."
    )
    call_back: bool = Field(
        True, description="False if the owner does not want to be rung with the result."
    )


class NewFollowup(WhichTask):
    message: Instruction = Field(description="What to tell the agent.")


class ThisTask(Arguments):
    task_id: int = Field(description="The task's number.")


def dispatch_task(tx: Transaction, caller: Caller, arguments: NewTask) -> Result:
    """Gives a piece of work to a coding agent. Ringback says back what it is starting."""
    require_every_number(caller, arguments.description)
    project = match_project(arguments.project, projects_for(tx, caller))
    rings_back = arguments.call_back and caller.expects_a_call
    agent = match_agent(arguments.agent, agent_names(tx, project)) if arguments.agent else None
    task = queue.start_task(
        tx,
        caller,
        project,
        arguments.description,
        agent=agent,
        model=arguments.model,
        rings_back=rings_back,
    )
    where = f"{project}, with {agent}" if agent else project
    work = sentence(shortened(speakable(task.description), 300))
    promise = _promise(tx, task)
    words = f"Starting task {task.id} in {where}: {work} {promise}"
    if wait := wait_in_words(tx, task):
        words = f"Task {task.id} in {where} is queued: {work}{wait} {promise}"
    data = {"task_id": task.id, "project": project, "state": task.state}
    return Result(data, words, always_said=True)


def send_followup(tx: Transaction, caller: Caller, arguments: NewFollowup) -> Result:
    """Tells a task's agent something more. It resumes a task that has ended or was interrupted."""
    require_every_number(caller, arguments.message)
    task = task_for(tx, caller, arguments.task_id)
    if task.state is State.WAITING:
        words = f"Task {task.id} will get that once you have answered its request."
    elif task.is_unfinished:
        words = f"I've passed that to task {task.id}."
    else:
        words = f"Resuming task {task.id} in {task.project}."
    queue.follow_up(tx, caller, task, arguments.message)
    words += wait_in_words(tx, task)
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def fork_task(tx: Transaction, caller: Caller, arguments: NewFollowup) -> Result:
    """Starts a new task from a copy of an ended task's conversation, to try another way."""
    require_every_number(caller, arguments.message)
    parent = task_for(tx, caller, arguments.task_id)
    task = queue.fork(tx, caller, parent, arguments.message)
    words = f"Starting task {task.id} from task {parent.id}.{wait_in_words(tx, task)}"
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def resume_at_reset(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Has a task that met a usage limit carry on by itself when the limit resets."""
    task = task_for(tx, caller, arguments.task_id)
    queue.plan_resume(tx, caller, task)
    words = f"I'll resume task {task.id} when the limit resets."
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def cancel_task(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Stops a task. What this run has changed waits in its copy, to be kept or undone."""
    task = task_for(tx, caller, arguments.task_id)
    queue.cancel(tx, task, by=caller.name, because="The API cancelled it" * caller.is_api)
    words = f"I've cancelled task {task.id}."
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def _promise(tx: Transaction, task: Task) -> str:
    if not task.rings_back:
        return "I'll keep the result for you."
    is_quiet = after_quiet_hours(tx.settings, tx.now) > tx.now
    return f"I'll ring you with the result{', after your quiet hours' * is_quiet}."


def require_every_number(caller: Caller, instruction: str) -> None:
    if caller.call and MASK in instruction:
        raise RingbackError("a number in that was hidden in case it was the PIN; ask for it again")

"""Declares the actions that start, steer and stop tasks, and those that report on them."""

from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.action import Arguments, Result, Wording, action
from ringback_runtime.actions.scope import project_for, projects_for, task_for, tasks_for
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import followings, queue
from ringback_runtime.tasks.audience import CARRY_ON
from ringback_runtime.tasks.controls import agents_on_offer
from ringback_runtime.tasks.fuzzy_names import match_agent
from ringback_runtime.tasks.machines import agent_names, presence, presence_in_words, wait_in_words
from ringback_runtime.tasks.plan_usage import usage_in_words
from ringback_runtime.tasks.progress_layout import details
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, Report, State, Task
from ringback_runtime.tasks.wording import (
    course_in_words,
    findings,
    headline,
    mode_in_words,
    result_in_words,
)
from ringback_runtime.text.digits import MASK
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.wording import sentence, shortened

Instruction = Annotated[str, Field(min_length=1, max_length=LONGEST_INSTRUCTION)]

_A_COMMAND = "Start with /NAME only if they ask for their slash command of that name."
_MOST_LISTED = 10
_FINISHED_LISTED = 3
_LONGEST_REPORT = 6000


class WhichTask(Arguments):
    task_id: int | None = Field(
        None, description="The task's number. Leave it out for the newest task."
    )


class NewTask(Arguments):
    description: Instruction = Field(
        description="All that the owner asked for, in their own terms, with any issue's number in"
        f" digits. {_A_COMMAND}"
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
    plan: bool = Field(
        False, description="True only if the owner wants to approve a plan before any change."
    )


class NewFollowup(WhichTask):
    message: Instruction = Field(description=f"What to tell the agent. {_A_COMMAND}")


class ThisTask(Arguments):
    task_id: int = Field(description="The task's number.")


def on_task(order: str) -> Wording[Any]:
    """Returns the wording of an action on one task, with `{}` in `order` standing for the task."""

    def in_words(tx: Transaction, caller: Caller, arguments: WhichTask | ThisTask) -> str:
        task = task_for(tx, caller, arguments.task_id)
        return order.format(f"task {task.id} in {task.project}")

    return in_words


@action(Arguments, Trust.CLAIMED, scoped=True, needs_key=False)
def list_tasks(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """Lists the unfinished tasks and the latest finished ones, and which machines are online."""
    tasks = current_tasks(tx, caller)
    words = " ".join(map(headline, tasks)) or "There are no tasks yet."
    return _with_machines(tx, caller, {"tasks": [outline(task) for task in tasks]}, words)


@action(WhichTask, Trust.CLAIMED, scoped=True, needs_key=False)
def get_task_status(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Says what state one task is in."""
    task = task_for(tx, caller, arguments.task_id)
    minutes = round((tx.now - task.created_at) / 60)
    data = outline(task) | {"minutes_since_asked": minutes}
    if wait := wait_in_words(tx, task).strip():
        data["waiting"] = wait
    if so_far := details(tx, task, in_group=bool(caller.group)):
        data["progress"] = "".join(piece.text for piece in so_far).strip()
    if others := [] if caller.group or caller.is_api else agents_on_offer(tx, task):
        data["could_switch_to"] = others
    if task.pull_request:
        data["pull_request"] = course_in_words(task)
    data |= {"agent": task.agent, "model": task.model, "plan_mode": task.is_planning}
    return _with_machines(tx, caller, data, f"{headline(task)} {mode_in_words(task)}".strip())


@action(WhichTask, Trust.CLAIMED, scoped=True, needs_key=False)
def get_task_result(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Gives a task's summary and the agent's written report. Ringback itself reads out a
    summary that has not been heard."""
    task = task_for(tx, caller, arguments.task_id)
    report = tx.get(Report, task.key) if task.state is State.DONE else None
    text = shortened(report.text, _LONGEST_REPORT) if report else None
    data = outline(task) | {"summary": task.summary, "report": text, "checked": findings(task)}
    notice = tx.get(Notice, task.result_notice)
    if notice and not notice.heard:
        return Result(data, notice.text, always_said=True, notices=(notice.key,))
    return Result(data, result_in_words(task))


@action(WhichTask, Trust.DIALLED, in_words=on_task("stop bringing up the result of {}"))
def mark_reported(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Stops Ringback bringing up a result that the caller says they already know. Results that
    Ringback reads out need no marking."""
    task = task_for(tx, caller, arguments.task_id)
    if tx.get(Notice, key := task.result_notice) is None:
        return Result({"task_id": task.id, "marked": False, "why": "nothing is owed for it"})
    return Result({"task_id": task.id, "marked": True}, always_said=True, notices=(key,))


@action(Arguments, Trust.CLAIMED, needs_key=False, quotes_others=False)
def list_projects(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """Names the projects in which work may happen."""
    return Result({"projects": projects_for(tx, caller)})


@action(NewTask, scoped=True, needs_key=False)
def dispatch_task(tx: Transaction, caller: Caller, arguments: NewTask) -> Result:
    """Gives a piece of work to a coding agent. Ringback says back what it is starting."""
    require_every_number(caller, arguments.description)
    project = project_for(tx, caller, arguments.project)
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
    task.is_planning = arguments.plan
    where = f"{project}, with {agent}" if agent else project
    work = sentence(shortened(speakable(task.description), 300))
    promise = f"{mode_in_words(task)} {how_result_comes(tx, task)}".strip()
    words = f"Starting task {task.id} in {where}: {work} {promise}"
    if wait := wait_in_words(tx, task):
        words = f"Task {task.id} in {where} is queued: {work}{wait} {promise}"
    data = {"task_id": task.id, "project": project, "state": task.state}
    return Result(data, words, always_said=True)


@action(NewFollowup, scoped=True, needs_key=False)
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


@action(NewFollowup, needs_key=False)
def fork_task(tx: Transaction, caller: Caller, arguments: NewFollowup) -> Result:
    """Starts a new task from a copy of an ended task's conversation, to try another way."""
    require_every_number(caller, arguments.message)
    parent = task_for(tx, caller, arguments.task_id)
    task = queue.fork(tx, caller, parent, arguments.message)
    words = f"Starting task {task.id} from task {parent.id}.{wait_in_words(tx, task)}"
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


@action(WhichTask, needs_key=False)
def resume_at_reset(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Resumes an interrupted task. Like any task, it waits out a usage limit by itself."""
    task = task_for(tx, caller, arguments.task_id)
    if task.state is State.INTERRUPTED:
        queue.follow_up(tx, caller, task, CARRY_ON)
    elif not task.is_unfinished:
        raise RingbackError(f"task {task.id} is {task.state}, and is not waiting for a usage limit")
    words = f"Task {task.id} carries on by itself, and waits out any usage limit."
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


@action(ThisTask, scoped=True, in_words=on_task("stop {}"))
def cancel_task(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Stops a task. What this run has changed waits in its copy, to be kept or undone."""
    task = task_for(tx, caller, arguments.task_id)
    because = "The API cancelled it" if caller.is_api else ""
    is_followed = followings.can_stop(tx, caller, task)
    words = ""
    if task.is_unfinished or not is_followed:
        queue.cancel(tx, task, by=caller.name, because=because)
        words = f"I've cancelled task {task.id}."
    if is_followed:
        followings.stop(tx, task)
        words = f"{words} {course_in_words(task)}".strip()
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def current_tasks(tx: Transaction, caller: Caller) -> list[Task]:
    """Returns up to ten unfinished tasks that the caller may see, then the last three finished."""
    states = (State.WAITING, State.RUNNING, State.QUEUED)
    unfinished = islice(
        (task for state in states for task in tasks_for(tx, caller, state)), _MOST_LISTED
    )
    newest = islice(tasks_for(tx, caller, "all", descending=True), _MOST_LISTED + _FINISHED_LISTED)
    finished = (task for task in newest if not task.is_unfinished)
    return [*unfinished, *islice(finished, _FINISHED_LISTED)]


def outline(task: Task) -> dict[str, Any]:
    """Returns a task's number, project, state, check and shortened description as JSON data."""
    return {
        "task_id": task.id,
        "project": task.project,
        "state": task.state,
        "check": task.check,
        "description": shortened(task.description, 200),
    }


def require_every_number(caller: Caller, instruction: str) -> None:
    """Raises if a spoken instruction has a number that was masked in case it was the PIN."""
    if caller.call and MASK in instruction:
        raise RingbackError("a number in that was hidden in case it was the PIN; ask for it again")


def _with_machines(tx: Transaction, caller: Caller, data: dict[str, Any], words: str) -> Result:
    """Builds a result and adds the plan's usage and which machines are online, for the owner."""
    if not (caller.group or caller.is_api) and (usage := usage_in_words(tx)):
        data = data | {"plan_usage": usage}
    if caller.group or not (machines := presence(tx)):
        return Result(data, words)
    return Result(data | {"machines": machines}, f"{words} {presence_in_words(machines)}")


def how_result_comes(tx: Transaction, task: Task) -> str:
    """Returns the sentence that tells the owner how they will get a new task's result."""
    if not task.rings_back:
        return "I'll keep the result for you."
    if after_quiet_hours(tx.settings, tx.now) > tx.now:
        return "I'll ring you with the result, after your quiet hours."
    return "I'll ring you with the result."

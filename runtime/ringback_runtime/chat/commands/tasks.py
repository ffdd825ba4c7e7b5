"""The chat commands that start, follow and stop tasks, and choose their agent."""

import re
from itertools import chain, islice

from ringback_runtime.actions.action import Result
from ringback_runtime.actions.scope import may_see, projects_for, task_for, tasks_for
from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import latest
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.chat.batches.collect import open_batch
from ringback_runtime.chat.batches.targets import pending_batches
from ringback_runtime.chat.commands.command import A_NUMBER, Command, Use, on_task
from ringback_runtime.chat.commands.controls import send_on
from ringback_runtime.chat.readings import queue as readings
from ringback_runtime.chat.voice_notes import backlog
from ringback_runtime.chat.words import GOES_ON, as_number, take_word
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import NATIVE_AGENTS, PLAIN_NAME
from ringback_runtime.tasks.chat_posts import post_result, progress, stored_answer
from ringback_runtime.tasks.controls import model_in_words, switch_buttons
from ringback_runtime.tasks.followings import can_stop
from ringback_runtime.tasks.fuzzy_names import match_agent
from ringback_runtime.tasks.machines import agent_names, offer_of, presence_in_words
from ringback_runtime.tasks.progress_layout import details
from ringback_runtime.tasks.task import UNFINISHED, Task
from ringback_runtime.tasks.wording import mode_in_words
from ringback_runtime.text.wording import shortened

_MOST_STOPPED = 6  # As many as surely fit in one of DynamoDB's commits.

A_NEW_TASK = re.compile(
    r"(?i)(?:(?:start )?(?:a )?new task(?:[:,]| [-\u2013\u2014])|new:)\s+"
    r"|(?=start a new task (?:in|to) |new task in \S+(?: \S+)?[:,] )"
)
"""Matches what a sentence that asks for a new task has before its work, which may be nothing."""


def _new(use: Use) -> None:
    """Runs `new`, which starts a new task with the text after it, or with the next message."""
    use.dialogue.turn_to(None)
    if use.incoming.text or use.incoming.attachments:
        send_on(use, use.incoming.text)
    else:
        use.dialogue.say("Your next message starts a new task.")


def _task(use: Use) -> None:
    """Runs `task N`, which makes that task the current one and sends it any further text."""
    dialogue, (first, text) = use.dialogue, take_word(use.incoming.text)
    if (number := as_number(first)) is None:
        raise RingbackError('give the task\'s number, which "tasks" shows')
    status = dialogue.perform("get_task_status", task_id=number)
    dialogue.turn_to(number)
    if text or use.incoming.attachments:
        send_on(use, text, number)
    else:
        dialogue.say(f"{status.words} Your next message goes to it.", task=number)


def _tasks(use: Use) -> None:
    """Runs `tasks`, which lists the tasks, one to a line."""
    dialogue, lines = use.dialogue, []
    listed = dialogue.perform("list_tasks")
    for outline in listed.data["tasks"]:
        task = dialogue.tx.require(Task, str(outline["task_id"]))
        is_unread = dialogue.tx.get(Notice, task.result_notice)
        notes: list[str] = [task.state]
        if is_unread:
            notes.append("result unconfirmed")
        if task.has_changes and not task.is_unfinished:
            notes.append(f"changes {task.standing}")
        if task.id == dialogue.focus.task:
            notes.append("current")
        work = shortened(" ".join(task.description.split()), 80)
        lines.append(f"Task {task.id} in {task.project} ({', '.join(notes)}): {work}")
    dialogue.say("\n".join(lines) or "There are no tasks yet.", _machines(listed))


def _status(use: Use) -> None:
    """Runs `status`, which shows a task's result, or its progress and any pending approval."""
    dialogue, tx = use.dialogue, use.dialogue.tx
    if use.task_id is None and not dialogue.perform("list_tasks").data["tasks"]:
        _tasks(use)
        return
    status = dialogue.perform("get_task_status", task_id=use.task_id)
    task = tx.require(Task, str(status.data["task_id"]))
    dialogue.mention(task.id)
    if not task.is_unfinished:
        post_result(tx, task, dialogue.place, stored_answer(tx, task))
        if machines := _machines(status):
            dialogue.say(machines.strip())
        return
    model = f"Its model is {model_in_words(task.model)}." if task.model else ""
    said = filter(None, (progress(tx, task, dialogue.place), model, mode_in_words(task)))
    buttons = [] if dialogue.place.is_group else switch_buttons(tx, task)
    so_far = details(tx, task, in_group=dialogue.place.is_group)
    dialogue.say(" ".join(said), _machines(status), *so_far, task=task.id, buttons=buttons)
    approval = latest(tx, task.approval) if task.approval else None
    if approval and approval.state == "pending" and not dialogue.place.is_group:
        chat_posts.show(tx, approval, dialogue.place)


def _machines(result: Result) -> str:
    """Returns lines on which machines are online and the plan's usage, as far as the result has."""
    lines = (presence_in_words(result.data.get("machines", {})), *result.data.get("plan_usage", ()))
    return "".join(f"\n{line}" for line in lines if line)


def _stop(use: Use) -> None:
    """Runs `stop`, which cancels a task and drops the messages still waiting to reach it.

    If there is nothing to stop, it offers a button for each unfinished task.
    """
    dialogue, task_id, said = use.dialogue, use.task_id, []
    batch = open_batch(dialogue)
    if batch and not (use.incoming.text or use.replied_task):
        task_id = batch.task  # They mean what they have just sent, and not the current task.
    # What waits behind a spoken "stop" was sent after it.
    is_about_notes = not use.incoming.is_spoken and (
        not use.incoming.text or task_id == dialogue.focus.task
    )
    has_dropped = is_about_notes and backlog.drop(dialogue.tx, dialogue.origin)
    if not use.incoming.text or task_id == dialogue.focus.task:
        has_dropped |= bool(readings.drop(dialogue.tx, dialogue.origin))
    if batch and (not use.incoming.text or batch.task == task_id):
        dialogue.tx.delete(Batch, batch.key)
        has_dropped = True
    if has_dropped:
        said.append("I dropped what you had just sent.")
    task = task_for(dialogue.tx, dialogue.caller, task_id) if task_id else None
    if task and (task.is_unfinished or can_stop(dialogue.tx, dialogue.caller, task)):
        said.append(dialogue.perform("cancel_task", task_id=task.id).words)
    elif said and dialogue.focus.task and not (task or use.incoming.text):
        current = dialogue.tx.require(Task, str(dialogue.focus.task))
        if current.is_unfinished and may_see(dialogue.tx, dialogue.caller, current):
            said.append(f"Task {current.id} goes on.")
            dialogue.say(" ".join(said), buttons=[_stop_button(current.id)])
            return
    if said:
        dialogue.mention(None)
        dialogue.say(" ".join(said), task=task_id)
        return
    listed = dialogue.perform("list_tasks").data["tasks"]
    others = [each["task_id"] for each in listed if each["state"] in UNFINISHED]
    opening = f"Task {task.id} has already ended." if task else "Nothing is running here."
    buttons = [_stop_button(each) for each in others]
    dialogue.say(opening, " Did you mean another?" if others else "", buttons=buttons)


def _stop_button(task: int) -> Button:
    return Button(label=f"Stop task {task}", says=f"/stop {task}")


def stop_all(use: Use) -> None:
    """Stops every task and following that the sender may, and drops what they have just sent."""
    dialogue, tx = use.dialogue, use.dialogue.tx
    unfinished = (task for state in UNFINISHED for task in tasks_for(tx, dialogue.caller, state))
    newest = tasks_for(tx, dialogue.caller, "all", descending=True)
    followed = (t for t in newest if not t.is_unfinished and can_stop(tx, dialogue.caller, t))
    tasks = list(islice(chain(unfinished, followed), _MOST_STOPPED + 1))
    has_dropped = bool(readings.drop(tx, dialogue.origin))
    if not use.incoming.is_spoken:
        has_dropped |= backlog.drop(tx, dialogue.origin)
    for batch in pending_batches(dialogue):
        tx.delete(Batch, batch.key)
        has_dropped = True
    said = ["I dropped what you had just sent."] if has_dropped else []
    said += [dialogue.perform("cancel_task", task_id=t.id).words for t in tasks[:_MOST_STOPPED]]
    if tasks[_MOST_STOPPED:]:
        said.append("More are unfinished, so say that again to stop those too.")
    dialogue.say(" ".join(said) or "Nothing is running.")


def _agent(use: Use) -> None:
    """Runs `agent`, which shows or sets the agent and model for new tasks in this chat."""
    dialogue, (agent, model) = use.dialogue, take_word(use.incoming.text)
    if agent:
        if dialogue.caller.project:
            raise RingbackError("only a paired sender can change the agent")
        dialogue.focus.agent = match_agent(agent, agent_names(dialogue.tx))
        if (model := model.strip()) and not re.fullmatch(PLAIN_NAME, model):
            raise RingbackError('a model\'s name is one word, as in "/agent claude opus"')
        dialogue.focus.model = model or None
        dialogue.save()
    defaults = dialogue.defaults
    with_model = f", with {defaults.model}" if defaults.model else ""
    project = defaults.project or next(iter(projects_for(dialogue.tx, dialogue.caller)), "")
    chosen = defaults.agent or offer_of(dialogue.tx, project).agent
    dialogue.say(f"New tasks here use {chosen}{with_model}.")


_AN_AGENT = rf"[^\s?]*|({'|'.join(NATIVE_AGENTS)}) \S+"
_AN_ADDRESS = rf"#?\d+(\.|:.*|,(?!{GOES_ON}).*)?"

COMMANDS = {
    "new": Command(_new, "new", "starts a new task with your next message"),
    "tasks": Command(_tasks, "tasks", "lists the tasks"),
    "task": Command(_task, "task N", "turns to a task, even one from a call", _AN_ADDRESS),
    "status": Command(_status, "status [N]", "shows a task's state or result", A_NUMBER),
    "stop": Command(_stop, "stop [N]", "stops a task", A_NUMBER),
    "agent": Command(_agent, "agent [NAME]", "chooses the agent, and its model", _AN_AGENT),
    "later": Command(
        on_task("resume_at_reset", is_slow=True),
        "later N",
        "resumes a task, once any usage limit allows",
        r"#?\d+",
        in_groups=False,
    ),
}

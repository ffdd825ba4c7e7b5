"""Passes on a message whose box on the page has settled where it goes: to one task, or a new one.

Nothing in such a message is read as a name, a command or a verdict, and no model sees it first.
"""

import re

from pydantic import BaseModel

from ringback_runtime.access.wordless import stand_in_for
from ringback_runtime.actions.action import Result
from ringback_runtime.actions.scope import projects_for, task_for
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.delivery.notices import mark_answered
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.uploads import take_file
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.tasks.machines import agent_names
from ringback_runtime.tasks.slash_commands import command_in
from ringback_runtime.tasks.task import State
from ringback_runtime.tasks.timeline import events_of


class Aim(BaseModel):
    """Where a message goes: to `task`, or else to a new task with exactly the other choices."""

    task: int | None = None
    project: str | None = None
    agent: str | None = None
    model: str | None = None
    plan: bool = False


def pass_on(dialogue: Dialogue, aim: Aim, incoming: Incoming) -> Result:
    """Follows up or starts the task with a message's words and uploads, or raises why it cannot."""
    tx, origin = dialogue.tx, dialogue.origin  # The caller's origin is this same object.
    for each in incoming.attachments:
        try:
            origin.files.append(take_file(tx, each))
        except ServiceFailure as failure:
            raise RingbackError(f"I could not pass {each.name} on, because {failure}") from None
    text = incoming.text or stand_in_for(origin)
    if text.startswith("//") and command_in(text[1:]):  # As it would be typed in a chat.
        text = text[1:]
    result = _follow_up(dialogue, aim.task, text) if aim.task else _start(dialogue, aim, text)
    dialogue.note_running(int(result.data["task_id"]))
    return result


def require_possible(dialogue: Dialogue, aim: Aim) -> None:
    """Raises whatever would now refuse any message with this aim, and changes nothing."""
    trial = Dialogue(dialogue.tx.rehearsal(), dialogue.caller, dialogue.origin)
    if aim.task:
        _follow_up(trial, aim.task, "A trial.")
    else:
        _start(trial, aim, "A trial.")


def _follow_up(dialogue: Dialogue, number: int, text: str) -> Result:
    """Sends words to a task, unless it was stopped while they were being transcribed."""
    tx = dialogue.tx
    task = task_for(tx, dialogue.caller, number)
    if task.state is State.CANCELLED and any(
        each.state is State.CANCELLED and each.at > dialogue.origin.at
        for each in events_of(tx, task)
    ):
        raise RingbackError(
            f"task {number} was stopped after you sent that, so I did not resume it"
        )
    mark_answered(tx, task.result_notice)
    return dialogue.perform("send_followup", task_id=number, message=text)


def _start(dialogue: Dialogue, aim: Aim, text: str) -> Result:
    """Starts a task. A project or an agent must be named exactly, never by a name that is close."""
    tx = dialogue.tx
    if aim.project and aim.project not in projects_for(tx, dialogue.caller):
        raise RingbackError(f"there is no project called {aim.project}")
    if aim.agent and aim.agent not in agent_names(tx, aim.project):
        raise RingbackError(f"there is no agent called {aim.agent} for that project")
    if aim.model and not re.fullmatch(PLAIN_NAME, aim.model):
        raise RingbackError(f"{aim.model} is no model's name; that is one word, such as opus")
    return dialogue.perform(
        "dispatch_task",
        description=text,
        project=aim.project or None,
        agent=aim.agent or None,
        model=aim.model or None,
        plan=aim.plan,
    )

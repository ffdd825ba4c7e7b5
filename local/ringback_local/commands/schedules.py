"""The `schedule` commands, and `notify`, with which a script sends the owner a message."""

import os

from invoke.context import Context

from ringback_local.commands.base.actions import perform_here, whole_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import is_serving
from ringback_runtime.delivery.script_messages import PRIORITIES, take_message
from ringback_runtime.errors import RingbackError


@command(
    when='When it runs, such as "every day at 9 except Sunday" or "tomorrow at 7".',
    work="What the agent is to do.",
    project="The project's name. With only one project, it can be left out.",
    agent="The agent. Default: the project's.",
    model="The agent's model.",
    text_me="Also text each result.",
    ring_me="Also ring with each result.",
)
def add(
    _: Context,
    when: str,
    work: str,
    project: str = "",
    agent: str = "",
    model: str = "",
    text_me: bool = False,
    ring_me: bool = False,
) -> None:
    """Have a task run later, once or again and again."""
    made = perform_here(
        "schedule_task",
        when=when,
        description=work,
        project=project or None,
        agent=agent or None,
        model=model or None,
        text_me=text_me,
        ring_me=ring_me,
    )
    say(made.words)


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """List the schedules, and when each next runs."""
    result = perform_here("list_schedules")
    if json:
        print_json(result.data["schedules"])
    else:
        say(result.words)


@command(id="The schedule's number.")
def remove(_: Context, id: str) -> None:
    """End a schedule. A task that it has already started carries on."""
    typed = id.strip().removeprefix("#")
    number = whole_number(typed, "a schedule's id is its number; see: ringback schedule.list")
    say(perform_here("remove_schedule", schedule_id=number).words)


@command(
    text="The message.",
    priority="low: chats only. normal: else a text and a call. urgent: always rings, at once.",
    key="Messages with one key are repeats of each other. Default: the text.",
)
def notify(_: Context, text: str, priority: str = "normal", key: str = "") -> None:
    """Send yourself a message from a script. A repeat within the hour is dropped."""
    chosen = next((each for each in PRIORITIES if each == priority.strip().lower()), None)
    if chosen is None:
        raise RingbackError("the priority is low, normal or urgent")
    installation = Installation(os.environ)
    if not installation.context().transact(lambda tx: take_message(tx, text, chosen, key)):
        say("Dropped, as a repeat of one in the last hour.")
    elif installation.deployment or is_serving(installation.data_dir):
        say("Queued.")
    else:
        say("Queued. It goes out when you run: ringback serve")

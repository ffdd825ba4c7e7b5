"""The `session` commands, which list this machine's desk sessions and take one over."""

import os
import re
import time
from functools import partial

from invoke.context import Context

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.cloud import joined_as
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_local.worker.desk_sessions import recent
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.sessions import WhichSession
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.sessions import MOST_SHOWN, age_of, matching, state_of
from ringback_runtime.tasks.desk_sessions import DeskSession
from ringback_runtime.tasks.machines import wait_in_words
from ringback_runtime.tasks.public_json import TaskSummary
from ringback_runtime.tasks.queue import take_over


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """List your recent Claude Code and Codex sessions in the projects, newest first."""
    sessions = _recent(Installation(os.environ))
    if json:
        print_json([each.model_dump(mode="json") for each in sessions])
        return
    for each in sessions:  # A table would break an id across lines.
        facts = (each.agent, each.project, age_of(each, time.time()), state_of(each))
        say(each.summary, "bold")
        say(f"  {each.id}  {', '.join(facts)}")
    if not sessions:
        say("You have no sessions in any project.")


@command(
    id="The session's id, or words from its summary.",
    message='What to tell its agent. With "", it only finishes what was under way.',
    json=JSON_HELP,
)
def take(_: Context, id: str, message: str, json: bool = False) -> None:
    """Start a task from a copy of one of your sessions, with the folder's uncommitted work."""
    installation, asked = Installation(os.environ), {"session": id, "message": message}
    which, context = WhichSession.parse(asked), installation.context()
    if re.fullmatch(r"#?[0-9]{1,3}", which.session):
        raise RingbackError("give the session's id, not a number; see: ringback session.list")
    fitting = matching(_recent(installation, which.session), which.session)
    if not fitting:
        raise RingbackError("there is no such session; see: ringback session.list")
    if len(fitting) > 1:
        choices = "; ".join(f"{each.id} ({each.summary})" for each in fitting[:MOST_SHOWN])
        raise RingbackError(f"several sessions fit that, so give its id: {choices}")
    task, is_new = context.transact(
        partial(take_over, caller=AT_THE_TERMINAL, session=fitting[0], message=which.message)
    )
    if json:
        print_json(TaskSummary.of(task).model_dump(mode="json"))
    else:
        verb = "Queued" if is_new else "That session already carries on as"
        say(f"{verb} task {task.id} in {task.project}.{wait_in_words(context.read(), task)}")


def _recent(installation: Installation, wanted: str = "") -> list[DeskSession]:
    return recent(installation, joined_as(installation.context().settings), wanted)

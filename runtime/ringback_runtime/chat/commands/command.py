"""What a chat command is, and one use of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ringback_runtime.actions.scope import task_for
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.words import as_number
from ringback_runtime.errors import RingbackError

NEVER_BARE = r"(?!)"
A_NUMBER = r"((task\s+)?#?\d+\W?)?"


@dataclass(frozen=True)
class Use:
    dialogue: Dialogue
    incoming: Incoming
    """With only the text that followed the command."""
    replied_task: int | None

    @property
    def task_id(self) -> int | None:
        """The task that it names, or replies to, or else the current one."""
        if not (text := self.incoming.text):
            return self.replied_task or self.dialogue.focus.task
        if (number := as_number(re.sub(r"(?i)^task\s", "", text))) is None:
            raise RingbackError('give the task\'s number, which "tasks" shows')
        return number


@dataclass(frozen=True)
class Command:
    run: Callable[[Use], None]
    usage: str
    summary: str
    bare: str = ""
    """What may follow it when no / or ! comes first. Anything else is for the agent."""
    in_groups: bool = True


def on_task(action: str, *, is_slow: bool = False) -> Callable[[Use], None]:
    """Makes a command that performs an action on the task that the message means."""

    def run(use: Use) -> None:
        task = task_for(use.dialogue.tx, use.dialogue.caller, use.task_id)
        result = use.dialogue.perform(action, task_id=task.id)
        if is_slow:  # Otherwise the finding is the answer.
            use.dialogue.say(result.words, task=task.id)

    return run

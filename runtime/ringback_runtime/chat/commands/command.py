"""Defines a chat command, and what it is given each time that it runs."""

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
    """One invocation of a chat command: who sent it, and with what text."""

    dialogue: Dialogue
    incoming: Incoming
    """The message, with its text cut down to what followed the command's name."""
    replied_task: int | None
    whole: str = ""
    """All of the message's text, with the command's name."""

    @property
    def task_id(self) -> int | None:
        """The task that the command names or replies to, or else the chat's current task."""
        if not (text := self.incoming.text):
            return self.replied_task or self.dialogue.focus.task
        if (number := as_number(re.sub(r"(?i)^task\s", "", text))) is None:
            raise RingbackError('give the task\'s number, which "tasks" shows')
        return number


@dataclass(frozen=True)
class Command:
    """A chat command: the function that runs it, its help text, and when it is recognised."""

    run: Callable[[Use], None]
    usage: str
    summary: str
    bare: str = ""
    """The pattern that the text after the name must match when no / or ! comes first.

    A message that does not match goes to the agent instead.
    """
    in_groups: bool = True
    takes_colon: bool = False
    """Whether a colon straight after the name marks it as the command, whatever follows."""
    is_agents_too: bool = False
    """Whether agents often have a command of this name, or of one like it.

    After a /, only what matches `bare` is then Ringback's, and no other name is a slip for it.
    """


def on_task(action: str, *, is_slow: bool = False, mentions: bool = False) -> Callable[[Use], None]:
    """Makes a command's function, which performs an action on the task that the message means.

    With `is_slow`, it replies at once. Otherwise the only reply is the later result. With
    `mentions`, "it" in the next message may mean that task.
    """

    def run(use: Use) -> None:
        task = task_for(use.dialogue.tx, use.dialogue.caller, use.task_id)
        result = use.dialogue.perform(action, task_id=task.id)
        use.dialogue.mention(task.id if mentions else None)
        if is_slow:  # Otherwise the job's result is the reply.
            use.dialogue.say(result.words, task=task.id)

    return run

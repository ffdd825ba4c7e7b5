"""Divides a task's messages into the turns that its agent takes.

Ordinary messages share a turn, and join one that is under way. A slash command starts a turn of
its own, once all that came before it is done, as it would at the desk.
"""

from typing import NamedTuple

from ringback_runtime.tasks.runs import effort_of
from ringback_runtime.tasks.slash_commands import COMPACT, SlashCommand, command_in
from ringback_runtime.tasks.task import Task


class Turn(NamedTuple):
    """How many of the task's follow-ups a turn starts with, and the command that it runs."""

    followups: int
    command: SlashCommand | None = None


def first_turn(task: Task) -> Turn:
    """Returns a run's first turn. Any work that an earlier run left unfinished comes first.

    A command that was cut short is carried on from the conversation, and not run again.
    """
    effort = effort_of(task)
    is_begun = effort.has_model_answered and task.session is not None
    if effort.is_first:
        if not is_begun and (command := command_in(task.description, task.origin)):
            return Turn(next(iter(_waiting(task)), len(task.followups)), command)
    elif task.last_ending and (turn := next_turn(task)) and turn.command:
        is_due = not is_begun or turn.command.name == COMPACT
        return turn if is_due else Turn(next_command(task, turn.followups))
    return Turn(next_command(task))


def next_turn(task: Task) -> Turn | None:
    """Returns the turn for the follow-ups that are waiting, or None if there are none."""
    for index, command in _waiting(task).items():
        return Turn(index + 1, command) if command else Turn(next_command(task))
    return None


def has_command(task: Task) -> bool:
    """Returns whether any follow-up that is waiting is a command."""
    return any(_waiting(task).values())


def next_command(task: Task, first: int = 0) -> int:
    """Returns the index of the next command that waits, from `first` on, or else of the end."""
    found = (index for index, command in _waiting(task).items() if command and index >= first)
    return next(found, len(task.followups))


def _waiting(task: Task) -> dict[int, SlashCommand | None]:
    """Returns the command, if any, in each follow-up that no run has dealt with, by its index."""
    return {
        index: command_in(each.text, each.origin)
        for index, each in enumerate(task.followups)
        if each.state == "new"
    }

"""Defines the choices that the owner can make when a task is committed, published or reworded."""

from pydantic import BaseModel

from ringback_runtime.channels.chat import Button
from ringback_runtime.tasks.commit_message import Part


class Choices(BaseModel):
    """The arguments of a job that commits. By default a pull request stands on its own."""

    without_hooks: bool = False
    on: int | None = None
    """The task on whose pull request this one is stacked."""
    with_mine: bool = False
    """Whether the owner's unpushed commits may go with it."""
    anyway: bool = False
    """Whether it is opened even if its check fails once it is apart from other work."""
    parts: dict[Part, str] = {}
    """The owner's own words for the message."""

    def button(self, label: str, command: str, task: int, **more: object) -> Button:
        """Returns a button that sends a command with these choices, and `more`."""
        chosen = self.model_copy(update=more)
        words = [f"/{command} {task}", f"on {chosen.on}" if chosen.on else ""]
        words += [name.replace("_", " ") for name in SWITCHES if getattr(chosen, name)]
        return Button(label=label, says=" ".join(filter(None, words)))


SWITCHES = ("with_mine", "anyway", "without_hooks")
"""The choices that are made by naming them, with a space for each underscore."""

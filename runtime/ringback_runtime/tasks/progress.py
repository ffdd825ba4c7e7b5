"""Defines how far a running task has got, as its agent tells it."""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose


class ToDo(BaseModel):
    """One item on an agent's to-do list."""

    text: Prose
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Step(BaseModel):
    """What an agent was last allowed to do, such as "Editing" and "app.py"."""

    verb: str
    subject: Prose


class Progress(BaseModel):
    """An agent's latest words, its to-do list, and any step that it has taken since those words."""

    words: Prose = ""
    to_dos: list[ToDo] = []
    step: Step | None = None

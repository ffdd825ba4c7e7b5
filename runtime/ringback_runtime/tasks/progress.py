"""Defines what a running agent tells of itself: how far it has got, and its plan's limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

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


class Window(BaseModel):
    """One of a plan's limits: how long its period is, how much is used, and when that resets."""

    minutes: Annotated[int, Field(gt=0)] | None
    percent: Annotated[int, Field(ge=0)]
    resets_at: Annotated[float, Field(gt=0, lt=1e10)] | None

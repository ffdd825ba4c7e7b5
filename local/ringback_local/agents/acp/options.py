"""What `launch` tells the driver."""

from pathlib import Path

from pydantic import BaseModel, Field

from ringback_local.sandbox.spec import Sandbox


class Options(BaseModel):
    name: str
    """What the owner hears it called."""
    command: list[str]
    environment: dict[str, str] = Field(repr=False)
    """What the program has besides the variables of every command."""
    keys: dict[str, str] = Field(repr=False)
    """Those that a gateway stands in for, by the name of their variable."""
    domains: list[str]
    blocked: list[str]
    room: Sandbox | None
    """The program's own sandbox. None on a machine that has none."""
    hidden: list[Path]
    """Its settings in the copy, which a task can write and so the room must not show."""
    private: list[Path]
    """Its home and its `files`, which its tools must not open for the model."""

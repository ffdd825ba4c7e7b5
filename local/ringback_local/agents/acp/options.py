"""Defines the options that the ACP `launch` module passes to its driver."""

from pathlib import Path

from pydantic import BaseModel, Field

from ringback_local.sandbox.spec import Sandbox


class Options(BaseModel):
    """How the driver is to start and confine one ACP program."""

    name: str
    """The agent's name in messages to the owner."""
    command: list[str]
    environment: dict[str, str] = Field(repr=False)
    """The program's variables, beyond those that every command has."""
    keys: dict[str, str] = Field(repr=False)
    """The API keys that a gateway holds for the program, by the name of their variable."""
    domains: list[str]
    blocked: list[str]
    room: Sandbox | None
    """The program's own sandbox, or None on a machine that has no sandbox."""
    hidden: list[Path]
    """The program's settings files in the copy. A task can write them, so the room hides them."""
    longest_seconds: float | None
    """Any limit on the program's life, after which its room must be laid out afresh."""
    private: list[Path]
    """The program's home and its `files`, which its tools must not open for the model."""

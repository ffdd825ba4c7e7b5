"""What `launch` tells the driver."""

from pydantic import BaseModel, Field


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

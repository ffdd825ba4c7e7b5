"""Defines the base class of an agent's tools, and the context in which they run."""

import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.shell import Refusal, Shell
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.policy.rules import rate

Words = Annotated[str, Field(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
PathName = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=4096)]


@dataclass(frozen=True)
class ToolContext:
    """Gives a tool its access to the worker, the shell and, optionally, child agents."""

    io: DriverIO
    shell: Shell
    delegate: Callable[[str, Sequence[str] | None], Awaitable[str]] | None = None

    @property
    def places(self) -> Places:
        assert self.io.start.places
        return self.io.start.places

    async def permitted(self, kind: Literal["read", "write"], path: str, detail: str = "") -> Path:
        """Asks permission to read or write a path, and returns it resolved, or raises ToolError.

        The resolved path is what is rated and shown, so the caller must open that and follow no
        link.
        """
        written, resolved = self.places.forms(path)
        if written != resolved:  # A link's own name can be forbidden too.
            rating = rate(Request(kind=kind, subject=str(written)), self.places)
            if rating.level is Level.DENY:
                raise self.io.calls.refusal(
                    f"Ringback's policy forbids this, because {rating.reason}."
                )
        decision = await self.io.ask(Request(kind=kind, subject=str(resolved), detail=detail))
        if not decision.allow:
            raise ToolError(decision.reason)
        return resolved

    async def run(self, command: str, *, seconds: int, leaves: bool) -> str:
        """Runs a command, and returns its output and exit status as text for the model.

        `leaves` asks to run it outside the sandbox. Raises ToolError if the command is refused.
        """
        ran = await self.shell.run(command, seconds=seconds, leaves=leaves)
        if isinstance(ran, Refusal):
            raise ToolError(ran.reason)
        ending = "It ran out of time." if ran.status is None else f"Exit status {ran.status}."
        return "\n".join(filter(None, (ran.output.rstrip(), ending, ran.aftermath.in_words)))


class Tool(BaseModel):
    """The base class of a tool that a model can call. Its fields are its arguments.

    The model reads each subclass's docstring, and those of its fields.
    """

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: ClassVar[str]

    @abstractmethod
    async def use(self, context: ToolContext) -> str:
        """Does what the tool is for, and returns its result as text for the model."""

    @classmethod
    def declaration(cls, schema_key: str) -> dict[str, Any]:
        """Returns the tool's name, description and JSON schema, the last under `schema_key`."""
        schema = cls.model_json_schema()
        description = re.sub(r"\s+", " ", schema.pop("description"))
        return {"name": cls.name, "description": description, schema_key: schema}

    @classmethod
    async def call(cls, arguments: object, context: ToolContext) -> str:
        """Validates the model's arguments and runs the tool, raising ToolError if either fails."""
        try:
            return await cls.model_validate(arguments).use(context)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments. {'; '.join(faults)}.") from None
        except OSError as error:
            raise ToolError(f"It failed: {error.strerror}.") from None
        except ValueError as error:
            raise ToolError(f"It failed: {error}.") from None

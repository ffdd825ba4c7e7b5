"""What a tool is, and what it has to work with."""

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
    link: DriverIO
    shell: Shell
    delegate: Callable[[str, Sequence[str] | None], Awaitable[str]] | None = None

    @property
    def places(self) -> Places:
        assert self.link.start.places
        return self.link.start.places

    async def permitted(self, kind: Literal["read", "write"], path: str, detail: str = "") -> Path:
        """What is rated and shown is where the path leads. Open that, and follow no link."""
        written, resolved = self.places.forms(path)
        if written != resolved:  # A link's own name can be forbidden too.
            rating = rate(Request(kind=kind, subject=str(written)), self.places)
            if rating.level is Level.DENY:
                raise ToolError(f"Ringback's policy forbids this, because {rating.reason}.")
        decision = await self.link.ask(Request(kind=kind, subject=str(resolved), detail=detail))
        if not decision.allow:
            raise ToolError(decision.reason)
        return resolved

    async def run(self, command: str, *, seconds: int, leaves: bool) -> str:
        ran = await self.shell.run(command, seconds=seconds, leaves=leaves)
        if isinstance(ran, Refusal):
            raise ToolError(ran.reason)
        ending = "It ran out of time." if ran.status is None else f"Exit status {ran.status}."
        return "\n".join(filter(None, (ran.output.rstrip(), ending, ran.aftermath.in_words)))


class Tool(BaseModel):
    """Its fields are its arguments. The model reads its docstring and theirs."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    name: ClassVar[str]

    @abstractmethod
    async def use(self, bench: ToolContext) -> str: ...

    @classmethod
    def declaration(cls, schema_key: str) -> dict[str, Any]:
        schema = cls.model_json_schema()
        description = re.sub(r"\s+", " ", schema.pop("description"))
        return {"name": cls.name, "description": description, schema_key: schema}

    @classmethod
    async def call(cls, arguments: object, bench: ToolContext) -> str:
        try:
            return await cls.model_validate(arguments).use(bench)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError(f"Bad arguments. {'; '.join(faults)}.") from None
        except OSError as error:
            raise ToolError(f"It failed: {error.strerror}.") from None
        except ValueError as error:
            raise ToolError(f"It failed: {error}.") from None

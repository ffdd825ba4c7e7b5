"""The manifest and the owner's config, and the one way that a workspace's JSON is read."""

import json
from fnmatch import fnmatchcase
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError

from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE

FORMAT = 1
MANIFEST, CONFIG = f"{WORKSPACE}/manifest.json", f"{WORKSPACE}/config.json"

Module = Literal["graph", "tests", "health", "memory", "wiki", "skills", "flows"]
MODULES: tuple[Module, ...] = get_args(Module)
Aspect = Literal["lint", "types", "tests", "coverage", "audit", "hotspots"]
ASPECTS: tuple[Aspect, ...] = get_args(Aspect)


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def as_text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


class Manifest(Stored):
    format: StrictInt
    modules: list[Module]
    seeded: list[str] = []
    """So that a file which the owner deletes is not put back."""


class ScanConfig(Stored):
    allow: list[str] = []
    """Exact values that are known to be harmless."""
    skip: list[str] = []
    """Patterns for files that `scan` passes over."""

    def skips(self, path: str) -> bool:
        """The config itself is passed over, since it lists the allowed values."""
        patterns = (each.removeprefix("./").strip("/") for each in (CONFIG, *self.skip))
        return any(fnmatchcase(path, each) or path.startswith(f"{each}/") for each in patterns)


class Config(Stored):
    test_command: str | None = None
    health: dict[Aspect, str | bool] = {}
    """For each aspect, a command in place of the usual tool, or false to leave it out."""
    timeout_seconds: int = Field(1800, ge=1)
    scan: ScanConfig = Field(default_factory=ScanConfig)


S = TypeVar("S", bound=Stored)


def parsed(kind: type[S], text: str, name: str) -> S:
    try:
        values = json.loads(text)
        json.dumps(values, ensure_ascii=False).encode()  # An escape can give half a character.
        version = values.get("format") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise RingbackError(f"{name} is from a newer Ringback; upgrade this one")
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'][:2])) or 'the whole'}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise damaged(name, problem)


def damaged(name: str, problem: str) -> RingbackError:
    return RingbackError(f"{name} is damaged ({problem}); correct it, or restore it from git")

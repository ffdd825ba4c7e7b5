"""Defines the workspace's manifest and config, and parses all of its JSON files."""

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
    """The base class of a workspace's JSON files and their parts. Unknown keys are refused."""

    model_config = ConfigDict(extra="forbid")

    def as_text(self) -> str:
        """Returns the indented JSON that is written to the file."""
        return self.model_dump_json(indent=2) + "\n"


class Manifest(Stored):
    """The content of `manifest.json`: the workspace's format, and which modules are on."""

    format: StrictInt
    modules: list[Module]
    seeded: list[str] = []
    """The starter files already created once, so that one which the owner deletes stays deleted."""


class ScanConfig(Stored):
    """The owner's exceptions to the scan for secrets, personal data and injected instructions."""

    allow: list[str] = []
    """Exact values that the scan ignores, because they are known to be harmless."""
    skip: list[str] = []
    """Patterns for the files that the scan skips."""

    def skips(self, path: str) -> bool:
        """Whether the scan skips a file. It skips the config, which lists the allowed values."""
        patterns = (each.removeprefix("./").strip("/") for each in (CONFIG, *self.skip))
        return any(fnmatchcase(path, each) or path.startswith(f"{each}/") for each in patterns)


class Config(Stored):
    """The content of `config.json`, which holds the owner's settings for the workspace."""

    test_command: str | None = None
    health: dict[Aspect, str | bool] = {}
    """For each aspect of health, a command in place of the usual tool, or false to leave it out."""
    timeout_seconds: int = Field(1800, ge=1)
    scan: ScanConfig = Field(default_factory=ScanConfig)


S = TypeVar("S", bound=Stored)


def parsed(kind: type[S], text: str, name: str) -> S:
    """Parses the JSON of the file `name` as `kind`, refusing it if it is damaged or too new."""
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
    """Returns the error that tells the owner that a file is damaged, and how to mend it."""
    return RingbackError(f"{name} is damaged ({problem}); correct it, or restore it from git")

"""Reads policy.toml. Either every rule in it is sound and shown to work, or the file is refused."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.footprint import footprint_of
from ringback_runtime.policy.owners_rules import OwnersRule
from ringback_runtime.policy.patterns import Access, CommandPattern, PathPattern, ToolPattern
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.settings.file_ownership import require_only_owner_can_change
from ringback_runtime.settings.schema import Project
from ringback_runtime.settings.toml_files import problem_in, read_toml
from ringback_runtime.settings.values import STRICT, AnyCase, Words
from ringback_runtime.text.literal import is_hidden

# Examples are tried here, so that no project's files can change their outcome.
_EMPTY_PROJECT = Path("/nonexistent/project")
_TYPESET = re.compile("[\u2010-\u2015\u2018-\u201f\u2026\u2212\n]")


def _as_typed(text: str) -> str:
    """Returns a pattern unchanged, or raises if it has curly quotes, long dashes or hidden marks.

    An editor would put the same characters in the rule's examples, so those would not show the
    fault.
    """
    if odd := next((each for each in text if _TYPESET.match(each) or is_hidden(each)), None):
        name = unicodedata.name(odd, "control character").lower()
        raise ValueError(f"holds U+{ord(odd):04X} ({name}); type it again as plain text, or use *")
    return text


def _as_clause(text: str) -> str:
    """Tidies a rule's reason to go inside a sentence: on one line, with no final full stop."""
    return " ".join(text.split()).removesuffix(".")


_Pattern = Annotated[str, Field(min_length=1), AfterValidator(_as_typed)]


class Entry(BaseModel):
    """One `[[rule]]` table of policy.toml, as the owner wrote it."""

    model_config = STRICT

    level: Annotated[Level, AnyCase]
    projects: Annotated[Words, Field(min_length=1)] | None = None
    command: _Pattern | None = None
    path: _Pattern | None = None
    tool: _Pattern | None = None
    access: Annotated[Access | None, AnyCase] = None
    reason: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_as_clause)]
    matches: list[str] = Field(min_length=1)
    not_matches: list[str] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_one_pattern(self) -> Self:
        if [self.command, self.path, self.tool].count(None) != 2:
            raise ValueError("give one of command, path and tool")
        if self.access and not self.path:
            raise ValueError("access goes only with path")
        return self

    def applies_to(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def as_rule(self, name: str) -> OwnersRule:
        """Parses this entry's pattern, and returns the rule, which ratings will call `name`."""
        rating = Rating(level=self.level, rule=name, reason=self.reason)
        if self.path:
            return OwnersRule(rating, PathPattern.parse(self.path, self.access))
        if self.tool:
            return OwnersRule(rating, ToolPattern.parse(self.tool))
        return OwnersRule(rating, CommandPattern.parse(self.command or ""))


def read_policy(file: Path, projects: Mapping[str, Project], home: Path) -> dict[str, Entry]:
    """Reads and checks policy.toml, and returns its rules by the names that ratings give them.

    With no file there are no rules. Any fault in the file raises an error.
    """
    try:
        require_only_owner_can_change(file, [project.path for project in projects.values()])
        document = read_toml(file).unwrap()
    except OSError as error:
        raise RingbackError(f"{file} cannot be read: {error.strerror}") from None
    entries = {}
    for number, table in enumerate(_tables(file, document), 1):
        try:
            entry = Entry.model_validate(table)
            _require_projects(entry, projects)
            _require_examples(entry, Places(_EMPTY_PROJECT, home, private=()))
        except ValidationError as error:
            problem = problem_in(error, Entry, whose="a rule's")
            raise RingbackError(f"{file}, rule {number}: {problem}") from None
        except ValueError as error:
            raise RingbackError(f"{file}, rule {number}: {error}") from None
        entries[f"owner-{number}"] = entry
    return entries


def _tables(file: Path, document: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the document's `[[rule]]` tables, or raises if it holds anything else."""
    tables = document.pop("rule", [])
    advice = "start each rule with the line [[rule]]"
    if document:
        raise RingbackError(f"{file}: {next(iter(document))} is not in a rule; {advice}")
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise RingbackError(f"{file}: {advice}, in double brackets")
    return tables


def _require_projects(entry: Entry, known: Collection[str]) -> None:
    """Raises if a rule names a project that does not exist."""
    for name in entry.projects or ():
        if name not in known:
            raise ValueError(f"there is no project {name}; see: ringback project.list")


def _require_examples(entry: Entry, places: Places) -> None:
    """Raises unless a rule matches all of its `matches` and none of its `not_matches`."""
    rule = entry.as_rule("example")

    def is_matched(example: str) -> bool:
        request = Request(kind="mcp" if entry.tool else "command", subject=example)
        if entry.path:
            written, _ = places.forms(example)
            request = Request(kind=entry.access or "write", subject=str(written))
        return rule.matches(footprint_of(request, places))

    for example in entry.matches:
        if not is_matched(example):
            raise ValueError(f"it does not match {example!r}, which is in matches")
    for example in entry.not_matches:
        if is_matched(example):
            raise ValueError(f"it matches {example!r}, which is in not_matches")

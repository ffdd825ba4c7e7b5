"""Reads and writes Markdown files with front matter: memory entries, wiki pages, rules, skills."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import yaml

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import damaged
from ringback_runtime.errors import RingbackError

Skipped = dict[str, str]
"""The reason why each file that could not be used was left out, by path."""

_FRONT = re.compile(r"\A\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|\Z)", re.DOTALL)
_MOST_WORDS, _LONGEST_NAME = 6, 48


@dataclass
class Page:
    """A Markdown file: its path, its body and its YAML front matter."""

    path: str
    body: str
    front: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).stem

    def field(self, name: str) -> str:
        """Returns a value from the front matter, or "" if it is absent or is not text."""
        value = self.front.get(name, "")
        return value.strip() if isinstance(value, str) else ""

    def as_text(self) -> str:
        """Returns the file's content: the front matter, if any, and then the body."""
        front = yaml.safe_dump(self.front, sort_keys=False, allow_unicode=True, width=10_000)
        return (f"---\n{front}---\n\n" if self.front else "") + f"{self.body}\n"


def page_from(path: str, text: str) -> Page:
    """Parses a file's text as a page, and raises if its front matter is malformed."""
    found = _FRONT.match(text)
    try:
        # This loader leaves every value as text, so `no` and `1.10` stay as they were typed.
        front = (yaml.load(found[1] or "", yaml.BaseLoader) or {}) if found else {}
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError):  # As for \UFFFFFFFF.
        front = None
    if not isinstance(front, dict):
        raise damaged(path, "its front matter is not lines of NAME: VALUE")
    return Page(path, text[found.end() if found else 0 :].strip(), front)


def pages_in(workspace: Workspace, folder: str, pattern: str, skipped: Skipped) -> Iterator[Page]:
    """Yields the pages in `folder` that match a glob, noting unusable ones in `skipped`."""
    for path in workspace.listed(folder, pattern):
        try:
            yield page_from(path, workspace.text(path) or "")
        except RingbackError as error:
            skipped[path] = str(error).removeprefix(f"{path} ")


def revise(workspace: Workspace, page: Page, **fields: str) -> None:
    """Sets fields in a page's front matter, and writes the page to disk."""
    page.front |= fields
    workspace.write(page.path, page.as_text())


def slug(text: str) -> str:
    """Returns a short file name made of a text's first words, in lower case with hyphens."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())
    return "-".join(words[:_MOST_WORDS])[:_LONGEST_NAME].strip("-")


def unused_path(workspace: Workspace, folder: str, text: str) -> str:
    """Returns a path in `folder` for a new page, named after the first words of `text`.

    Naming it so means that two branches rarely create the same file.
    """
    stem, number = slug(text) or "note", 1
    path = f"{folder}/{stem}.md"
    while workspace.content(path) is not None:
        number += 1
        path = f"{folder}/{stem}-{number}.md"
    return path

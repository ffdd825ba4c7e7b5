"""Reads the table of guards, and finds the entries that no longer fit the code."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TABLE = ROOT / "tests/guards/table"


class StaleEntry(Exception):
    pass


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str


@dataclass(frozen=True)
class Guard:
    topic: str
    promise: str
    test: str
    edits: tuple[Edit, ...]
    """More than one where a second guard would hide the loss of the first."""

    def sources_without_it(self):
        sources = {}
        for edit in self.edits:
            if not (path := ROOT / edit.file).is_file():
                raise StaleEntry(f"there is no {edit.file}")
            source = sources.get(path) or path.read_text("utf-8")
            if (count := source.count(edit.old)) != 1:
                raise StaleEntry(f"{edit.file} holds {edit.old!r} {count} times, and not once")
            sources[path] = source.replace(edit.old, edit.new)
        return sources

    def problem(self):
        """Says why this entry no longer fits the code or its test, or returns None."""
        try:
            for path, source in self.sources_without_it().items():
                compile(source, path, "exec")
        except (StaleEntry, SyntaxError) as error:
            return str(error)
        file, _, name = self.test.partition("[")[0].partition("::")
        tests = (ROOT / file).read_text("utf-8") if (ROOT / file).is_file() else ""
        return None if re.search(rf"(?m)^def {name}\(", tests) else f"there is no {file}::{name}"

    def mentions(self, text):
        words = (self.topic, self.promise, self.test, *(edit.file for edit in self.edits))
        return any(text.casefold() in each.casefold() for each in words)


def read_table(folder=TABLE):
    return [
        _guard(file.stem, **entry)
        for file in sorted(folder.glob("*.toml"))
        for entry in tomllib.loads(file.read_text("utf-8"))["guard"]
    ]


def _guard(topic, promise, test, also=(), **edit):
    return Guard(topic, promise, test, tuple(Edit(**each) for each in (edit, *also)))

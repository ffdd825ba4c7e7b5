"""Adds Ringback's hooks to a program's JSON settings, or removes them, and keeps all the rest."""

import json
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ringback_runtime.errors import RingbackError

Json = dict[str, Any]


@dataclass(frozen=True)
class SettingsFile:
    """A program's JSON settings file as it was read. Its methods return edits, and never write."""

    path: Path
    text: str | None
    """The file's text, or None if there is no such file."""
    values: Json
    mark: str
    """The text in a hook's command that shows the hook to be Ringback's."""

    @classmethod
    def read(cls, path: Path, mark: str) -> Self:
        """Reads and parses the file. Refuses one that could not be written back without loss."""
        try:
            return cls.parse(path, path.read_bytes().decode() if path.exists() else None, mark)
        except ValueError as error:
            raise RingbackError(f"cannot use {path}: {error}; correct it and try again") from None

    @classmethod
    def parse(cls, path: Path, text: str | None, mark: str) -> Self:
        """Parses a settings file's text, and raises `ValueError` if it cannot be edited safely."""
        source = (text or "").removeprefix("\ufeff").strip() or "{}"
        try:
            values = deepcopy(json.loads(source, object_pairs_hook=_without_repeats))
        except RecursionError:  # Copying it, as each edit does, goes deepest.
            raise ValueError("it is nested too deeply") from None
        if not _is_well_formed(values):
            raise ValueError("it is not an object whose hooks are lists of groups")
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()  # Raises if unwritable.
        return cls(path, text, values, mark)

    def our_hooks(self) -> Iterator[tuple[str, Json]]:
        """Yields each of Ringback's hooks in the file, after the name of its event."""
        for event, groups in self.values.get("hooks", {}).items():
            yield from ((event, h) for group in groups for h in group["hooks"] if self._is_ours(h))

    def without_ours(self) -> Json:
        """Returns the settings without Ringback's hooks, or any group that held only those."""
        values = deepcopy(self.values)
        for event, hook in self.our_hooks():
            groups = values["hooks"][event]
            at = next(at for at, group in enumerate(groups) if hook in group["hooks"])
            groups[at]["hooks"].remove(hook)
            if not groups[at]["hooks"]:
                del groups[at]
            if not groups:
                del values["hooks"][event]
            if not values["hooks"]:
                del values["hooks"]
        return values

    def with_ours(self, hooks: Mapping[str, Json]) -> Json:
        """Returns the settings with Ringback's hooks replaced by these, which are keyed by event.

        They go last, since Codex remembers by position which hooks are trusted.
        """
        values = self.without_ours()
        for event, hook in hooks.items():
            values.setdefault("hooks", {}).setdefault(event, []).append({"hooks": [hook]})
        return values

    def text_of(self, values: Json) -> str:
        """Returns `values` as JSON, indented as the file was."""
        indent = re.search(r"^[ \t]+", self.text or "", re.MULTILINE)
        return json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"

    def _is_ours(self, hook: object) -> bool:
        """Returns whether a hook's command has Ringback's mark in it."""
        return isinstance(hook, dict) and self.mark in str(hook.get("command"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """Makes a dict of a JSON object's pairs, and raises if a key is repeated."""
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return values


def _is_well_formed(values: object) -> bool:
    """Returns whether parsed settings are an object whose hooks are lists of groups."""
    hooks = values.get("hooks", {}) if isinstance(values, dict) else None
    return isinstance(hooks, dict) and all(
        isinstance(groups, list) and all(map(_is_group, groups)) for groups in hooks.values()
    )


def _is_group(group: object) -> bool:
    """Returns whether a value is a group of hooks: an object with a list under "hooks"."""
    return isinstance(group, dict) and isinstance(group.get("hooks"), list)

"""Finds the file that a JavaScript or TypeScript import means, as bundlers and tsc do."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

_ENDINGS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json")
_MOST_EXTENDED = 5

Aliases = dict[str, list[str]]
"""For each pattern, those that it stands for, from the repository's root."""


class JavaScriptImports:
    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self._paths, self._read = paths, read
        self._file, self._aliases = cache(self._find_file), cache(self._aliases_in)
        self._settings = cache(self._read_settings)

    def files(self, importer: str, written: str) -> Collection[str]:
        folder, written = importer.rpartition("/")[0], written.partition("?")[0]
        if written.startswith("."):
            return self._file(posixpath.join(folder, written))
        return next(filter(None, map(self._file, self._meanings(folder, written))), ())

    def _meanings(self, folder: str, written: str) -> Iterator[str]:
        for pattern, targets in self._aliases(folder).items():
            before, star, after = pattern.partition("*")
            if written == pattern or (
                star and written.startswith(before) and written.endswith(after)
            ):
                rest = written[len(before) : len(written) - len(after)]
                yield from (target.replace("*", rest) for target in targets)
        parts = written.split("/")
        length = 2 if written.startswith("@") else 1
        if (package := self._packages.get("/".join(parts[:length]))) is not None:
            folder, main = package
            inside = "/".join(parts[length:])
            for each in (f"src/{inside}", inside or main, inside):
                yield posixpath.join(folder, each)

    def _find_file(self, path: str) -> Collection[str]:
        path = posixpath.normpath(path)
        stem = re.sub(r"\.[cm]?jsx?$", "", path)  # TypeScript is imported by its compiled name.
        stems = (stem, posixpath.normpath(f"{path}/index"))
        tries = (path, *(each + ending for each in stems for ending in _ENDINGS))
        return next(((each,) for each in tries if each in self._paths), ())

    @cached_property
    def _packages(self) -> dict[str, tuple[str, str]]:
        """The repository's own, by name: each one's folder and main file."""
        manifests = (each for each in self._paths if posixpath.basename(each) == "package.json")
        settings = ((posixpath.dirname(each), self._settings(each)) for each in sorted(manifests))
        return {str(s.get("name")): (folder, str(s.get("main", ""))) for folder, s in settings}

    def _aliases_in(self, folder: str) -> Aliases:
        names = ("tsconfig.json", "tsconfig.app.json", "jsconfig.json")
        files = (posixpath.join(folder, name) for name in names)
        found = next(filter(None, map(self._declared_in, files)), None)
        return found or (self._aliases(posixpath.dirname(folder)) if folder else {})

    def _declared_in(self, file: str) -> Aliases:
        for _ in range(_MOST_EXTENDED):
            settings, folder = self._settings(file), posixpath.dirname(file)
            with suppress(AttributeError, KeyError, TypeError):  # It has none that make sense.
                if aliases := _aliases(settings["compilerOptions"], folder):
                    return aliases
            parent = str(settings.get("extends")).removesuffix(".json")
            file = posixpath.normpath(posixpath.join(folder, f"{parent}.json"))
        return {}

    def _read_settings(self, path: str) -> dict[str, Any]:
        if path not in self._paths:
            return {}
        with suppress(ValueError, RecursionError):
            values = (json.loads if path.endswith("package.json") else _lenient)(self._read(path))
            return values if isinstance(values, dict) else {}
        return {}


def _aliases(options: dict[str, Any], folder: str) -> Aliases:
    base = posixpath.join(folder, options.get("baseUrl", ""))
    paths = options.get("paths", {}) | ({"*": ["*"]} if "baseUrl" in options else {})
    longest_first = sorted(paths, key=len, reverse=True)
    return {each: [posixpath.join(base, to) for to in paths[each]] for each in longest_first}


def _lenient(text: str) -> object:
    import json5  # A tsconfig may have comments and trailing commas.

    return json5.loads(text)

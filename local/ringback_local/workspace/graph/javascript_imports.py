"""Finds the file that a JavaScript or TypeScript import means, as bundlers and tsc do."""

import json
import posixpath
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

_ENDINGS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json")
_COMPILED = (".js", ".jsx", ".mjs", ".cjs")
_MOST_EXTENDED = 5

Aliases = dict[str, list[str]]
"""For each import pattern, the path patterns that it stands for, from the repository's root."""


class JavaScriptImports:
    """Resolves JavaScript and TypeScript imports, using `package.json` and tsconfig files."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self._paths, self._read = paths, read
        self._aliases = cache(self._aliases_in)
        self._settings, self._named = cache(self._read_settings), cache(self._find_named)

    def files(self, importer: str, written: str) -> Collection[str]:
        """Returns the file that the import `written` in `importer` means, if there is one."""
        folder, written = importer.rpartition("/")[0], written.partition("?")[0]
        if written.startswith("."):
            return self._file(posixpath.normpath(f"{folder or '.'}/{written}"))
        return self._named(folder, written)

    def _find_named(self, folder: str, written: str) -> Collection[str]:
        """Returns the file that a non-relative import in `folder` means, if there is one."""
        meanings = map(posixpath.normpath, self._meanings(folder, written))
        return next(filter(None, map(self._file, meanings)), ())

    def _meanings(self, folder: str, written: str) -> Iterator[str]:
        """Yields the paths that a non-relative import could mean, in order of precedence."""
        yield from _mapped(self._aliases(folder), written, is_map=True)
        if written.startswith("#"):
            while folder and f"{folder}/package.json" not in self._paths:
                folder = posixpath.dirname(folder)
            imports = self._settings(posixpath.join(folder, "package.json")).get("imports")
            yield from (posixpath.join(folder, each) for each in _mapped(imports, written))
        parts = written.split("/")
        length = 2 if written.startswith("@") else 1
        if (package := self._packages.get("/".join(parts[:length]))) is not None:
            settings, inside = self._settings(package), "/".join(parts[length:])
            declared = _mapped(settings.get("exports"), f"./{inside}" if inside else ".")
            usual = (f"src/{inside}", inside or str(settings.get("main", "")), inside)
            yield from (
                posixpath.join(posixpath.dirname(package), each) for each in (*declared, *usual)
            )

    def _file(self, path: str) -> Collection[str]:
        """Returns the file at `path`, trying the usual extensions and then an index file."""
        if path in self._paths:
            return (path,)
        # TypeScript is imported by its compiled name.
        stem = path.rpartition(".")[0] if path.endswith(_COMPILED) else path
        return self._by_stem.get(stem) or self._by_stem.get(posixpath.normpath(f"{path}/index"), ())

    @cached_property
    def _by_stem(self) -> dict[str, tuple[str]]:
        """Maps each path without its extension to the file that an import of it would get."""
        paths = [each for each in self._paths if each.endswith(_ENDINGS)]
        return {
            path.removesuffix(ending): (path,)
            for ending in reversed(_ENDINGS)
            for path in paths
            if path.endswith(ending)
        }

    @cached_property
    def _packages(self) -> dict[str, str]:
        """Maps the name of each package in the repository to the path of its `package.json`."""
        manifests = (each for each in self._paths if posixpath.basename(each) == "package.json")
        return {str(self._settings(each).get("name")): each for each in sorted(manifests)}

    def _aliases_in(self, folder: str) -> Aliases:
        """Returns the path aliases of the nearest tsconfig or jsconfig at or above `folder`."""
        names = ("tsconfig.json", "tsconfig.app.json", "jsconfig.json")
        files = (posixpath.join(folder, name) for name in names)
        found = next(filter(None, map(self._declared_in, files)), None)
        return found or (self._aliases(posixpath.dirname(folder)) if folder else {})

    def _declared_in(self, file: str, depth: int = 0) -> Aliases:
        """Returns the path aliases that a tsconfig file declares, or else inherits by `extends`."""
        settings, folder = self._settings(file), posixpath.dirname(file)
        with suppress(AttributeError, KeyError, TypeError):  # It has none that make sense.
            if aliases := _aliases(settings["compilerOptions"], folder):
                return aliases
        names = _texts(settings.get("extends"))[-_MOST_EXTENDED:] if depth < _MOST_EXTENDED else []
        parents = (
            posixpath.join(folder, f"{each.removesuffix('.json')}.json") for each in names[::-1]
        )
        inherited = (self._declared_in(posixpath.normpath(each), depth + 1) for each in parents)
        return next(filter(None, inherited), {})

    def _read_settings(self, path: str) -> dict[str, Any]:
        """Parses a `package.json` or a tsconfig, giving `{}` if it is absent or malformed."""
        if path not in self._paths:
            return {}
        with suppress(ValueError, RecursionError):
            values = (json.loads if path.endswith("package.json") else _lenient)(self._read(path))
            return values if isinstance(values, dict) else {}
        return {}


def _aliases(options: dict[str, Any], folder: str) -> Aliases:
    """Returns the aliases that a tsconfig's `paths` and `baseUrl` options define."""
    base = posixpath.join(folder, options.get("baseUrl", ""))
    paths = options.get("paths", {}) | ({"*": ["*"]} if "baseUrl" in options else {})
    return {each: [posixpath.join(base, to) for to in targets] for each, targets in paths.items()}


def _mapped(table: object, written: str, *, is_map: bool = False) -> Iterator[str]:
    """Yields the targets of the import `written` in a table of `paths`, `exports` or `imports`.

    A pattern may hold one star. The targets under every condition are given.
    """
    if not isinstance(table, dict) or not (is_map or any(key[:1] in ".#" for key in table)):
        table = {".": table}
    for pattern in sorted(table, key=len, reverse=True):
        before, star, after = pattern.partition("*")
        if written == pattern or (star and written.startswith(before) and written.endswith(after)):
            rest = written[len(before) : len(written) - len(after)]
            yield from (each.replace("*", rest) for each in _texts(table[pattern]))


def _texts(value: object) -> list[str]:
    """Returns every string in a nested JSON value, apart from keys."""
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return [text for each in inner for text in _texts(each)]
    return [value] if isinstance(value, str) else []


def _lenient(text: str) -> object:
    """Parses JSON that may have comments and trailing commas, as a tsconfig may."""
    import json5

    return json5.loads(text)

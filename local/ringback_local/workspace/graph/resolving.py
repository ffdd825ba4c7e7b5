"""Turns the imports that a file writes into the files that they mean."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Protocol

from ringback_local.workspace.graph.go_imports import GoImports
from ringback_local.workspace.graph.javascript_imports import JavaScriptImports
from ringback_local.workspace.graph.languages import Family, family_of
from ringback_local.workspace.graph.python_imports import PythonImports
from ringback_local.workspace.sources import Sources

SETTINGS = (".json", "go.mod")
"""The endings of the files whose content can change what an import means."""


class _Imports(Protocol):
    def files(self, importer: str, written: str, /) -> Collection[str]: ...


class Resolver:
    def __init__(self, sources: Sources, paths: Collection[str]) -> None:
        self._sources, self._paths = sources, paths
        self._for = cache(self._imports_of)

    def files(self, importer: str, imports: Iterable[str]) -> set[str]:
        find = self._for(family_of(importer)).files
        return {file for each in imports for file in find(importer, each)} - {importer}

    def _imports_of(self, family: Family | None) -> _Imports:
        if family == "python":
            return PythonImports(self._paths)
        return (GoImports if family == "go" else JavaScriptImports)(self._paths, self._sources.text)

"""Resolves the imports written in a file to the repository's files that they mean."""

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
    """The interface of one language's import resolver."""

    def files(self, importer: str, written: str, /) -> Collection[str]:
        """Returns the files that the import `written` in `importer` means."""


class Resolver:
    """Resolves imports in any supported language to files among `paths`."""

    def __init__(self, sources: Sources, paths: Collection[str]) -> None:
        self._sources, self._paths = sources, paths
        self._for = cache(self._imports_of)

    def files(self, importer: str, imports: Iterable[str]) -> set[str]:
        """Returns the other files of the repository that these imports in `importer` refer to."""
        find = self._for(family_of(importer)).files
        return {file for each in imports for file in find(importer, each)} - {importer}

    def _imports_of(self, family: Family | None) -> _Imports:
        """Creates the import resolver for a language family."""
        if family == "python":
            return PythonImports(self._paths)
        return (GoImports if family == "go" else JavaScriptImports)(self._paths, self._sources.text)

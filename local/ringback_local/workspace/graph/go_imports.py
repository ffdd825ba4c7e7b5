"""Finds the files of the package that a Go import names."""

import posixpath
import re
from collections.abc import Callable, Collection

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)


class GoImports:
    """Resolves Go imports to the repository's files, using its `go.mod` files."""

    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        modules = {
            posixpath.dirname(path): found[1]
            for path in paths
            if posixpath.basename(path) == "go.mod" and (found := _MODULE.search(read(path)))
        }
        self._packages: dict[str, list[str]] = {}
        for path in sorted(each for each in paths if each.endswith(".go")):
            top, inside = posixpath.dirname(path), ""
            while top and top not in modules:
                top, _, name = top.rpartition("/")
                inside = f"/{name}{inside}"
            if top in modules and not path.endswith("_test.go"):
                self._packages.setdefault(modules[top] + inside, []).append(path)

    def files(self, _importer: str, written: str) -> Collection[str]:
        """Returns the files, apart from tests, of the package that the import `written` names."""
        return self._packages.get(written, ())

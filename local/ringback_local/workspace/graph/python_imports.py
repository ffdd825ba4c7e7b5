"""Finds the file that a Python import means, without knowing `sys.path`."""

import sys
from collections.abc import Collection
from functools import cache


class PythonImports:
    def __init__(self, paths: Collection[str]) -> None:
        self._files = {path for path in paths if path.endswith(".py")}
        self._packages = {_folder(path) for path in self._files if _is_init(path)}
        self._holders: dict[str, set[str]] = {}
        """For each name that can begin an import from anywhere, the folders that hold it."""
        for package in self._packages:
            if (holder := _folder(package)) not in self._packages:
                self._holders.setdefault(package.rpartition("/")[2], set()).add(holder)
        self._roots = cache(self._roots_of)
        self._absolute = cache(self._find_absolute)

    def files(self, importer: str, written: str) -> Collection[str]:
        folder = _folder(importer)
        if not written.startswith("."):
            return self._absolute(self._roots(folder), written)
        name = written.lstrip(".")
        for _ in range(len(written) - len(name) - 1):
            folder = _folder(folder)
        return self._find(folder, name)

    def _roots_of(self, folder: str) -> tuple[str, ...]:
        """A file may be run from any folder above it that is not a package. The nearest wins."""
        own = () if folder and folder in self._packages else (folder,)
        return (*own, *self._roots(_folder(folder))) if folder else ("", "src", "lib")

    def _find_absolute(self, roots: tuple[str, ...], written: str) -> Collection[str]:
        first = written.partition(":")[0].partition(".")[0]
        if first in sys.stdlib_module_names:
            return ()
        for root in roots:
            if found := self._find(root, written):
                return found
        return [f for root in self._holders.get(first, ()) for f in self._find(root, written)]

    def _find(self, root: str, written: str) -> Collection[str]:
        """`from a import b` means the module `a.b` if there is one, and otherwise `a`."""
        module, _, name = written.partition(":")
        stem = "/".join(filter(None, (root, module.replace(".", "/"))))
        for each in (f"{stem}/{name}", stem) if name else (stem,):
            for file in (f"{each}/__init__.py".lstrip("/"), f"{each}.py".lstrip("/")):
                if file in self._files:
                    return (file,)
        return ()


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


def _is_init(path: str) -> bool:
    return path.rpartition("/")[2] == "__init__.py"

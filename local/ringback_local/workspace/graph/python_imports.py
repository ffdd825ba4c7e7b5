"""Finds the file that a Python import means, without knowing `sys.path`."""

import sys
from collections.abc import Collection
from functools import cache
from pathlib import PurePosixPath


class PythonImports:
    """Resolves Python imports to the repository's files."""

    def __init__(self, paths: Collection[str]) -> None:
        files = sorted((path for path in paths if path.endswith(".py")), key=_is_init)
        self._packages = {_folder(path) for path in files if _is_init(path)}
        self._modules = {_folder(each) if _is_init(each) else each[:-3]: (each,) for each in files}
        self._folders = {
            str(up) for each in set(map(_folder, files)) for up in PurePosixPath(each, "_").parents
        }
        self._holders: dict[str, set[str]] = {}
        """For each top-level package's name, the folders that hold a package of that name."""
        for package in self._packages:
            if (holder := _folder(package)) not in self._packages:
                self._holders.setdefault(package.rpartition("/")[2], set()).add(holder)
        self._roots = cache(self._roots_of)
        self._absolute = cache(self._find_absolute)

    def files(self, importer: str, written: str) -> Collection[str]:
        """Returns the file that the import `written` in `importer` means, if there is one."""
        folder = _folder(importer)
        if not written.startswith("."):
            roots = self._roots(folder, written.partition(":")[0].partition(".")[0])
            return self._absolute(roots, written)
        name = written.lstrip(".")
        for _ in range(len(written) - len(name) - 1):
            folder = _folder(folder)
        return self._find(folder, name)

    def _roots_of(self, folder: str, first: str) -> tuple[str, ...]:
        """Returns the folders in which to look for the top-level name `first`, nearest first.

        A file in `folder` may be run from any folder above it that is not a package.
        """
        if first in sys.stdlib_module_names:
            return ()
        if not folder:
            return ("", "src", "lib", *sorted(self._holders.get(first, ())))
        name = f"{folder}/{first}"
        has_it = folder not in self._packages and (name in self._modules or name in self._folders)
        above = self._roots(_folder(folder), first)
        return (folder, *above) if has_it else above

    def _find_absolute(self, roots: tuple[str, ...], written: str) -> Collection[str]:
        """Returns the file that an absolute import means under the first of `roots` that has it."""
        for root in roots:
            if found := self._find(root, written):
                return found
        return ()

    def _find(self, root: str, written: str) -> Collection[str]:
        """Returns the file that an import means under the folder `root`, if there is one.

        `from a import b` means the module `a.b` if there is one, and otherwise `a`.
        """
        module, _, name = written.partition(":")
        stem = f"{root}/{module.replace('.', '/')}".strip("/")
        inner = self._modules.get(f"{stem}/{name}".lstrip("/")) if name else None
        return inner or self._modules.get(stem, ())


def _folder(path: str) -> str:
    """Returns the folder that holds a path, which is "" at the repository's root."""
    return path.rpartition("/")[0]


def _is_init(path: str) -> bool:
    return path.rpartition("/")[2] == "__init__.py"

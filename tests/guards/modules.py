"""Keeps what tests import, so that a forked trial imports only what an edit can reach."""

import ast
import gc
import sys
from collections import defaultdict
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tests.guards.checkout import SOURCE_FOLDERS
from tests.guards.entries import ROOT


class Modules:
    def __init__(self):
        self._names, self._importers = {}, defaultdict(set)

    def load(self, names):
        """Only while no guard is removed. pytest must import the tests themselves."""
        for name in names:
            if not name.startswith("tests.") or _is_ours(name):
                with suppress(ImportError):  # Some are made by another module, as it runs.
                    import_module(name)
        for name, module in list(sys.modules.items()):
            if _is_ours(name) and getattr(module, "__file__", None):
                self._note(name, Path(module.__file__))
        gc.freeze()  # Or each fork's first collection would copy all of memory.

    def forget(self, paths):
        """Drops these files' modules, and all that hold anything of theirs."""
        doomed = [self._names[path] for path in paths if path in self._names]
        while doomed:
            if sys.modules.pop(name := doomed.pop(), None):
                package, _, attribute = name.rpartition(".")
                with suppress(KeyError):
                    del vars(sys.modules[package])[attribute]
                doomed += self._importers[name]

    def _note(self, name, path):
        if path in self._names:
            return
        if not any(path.is_relative_to(ROOT / each) for each in (*SOURCE_FOLDERS, "tests")):
            raise ImportError(f"{name} came from {path}, and not from the copy")
        self._names[path] = name
        for imported in (name.rpartition(".")[0], *_imports_on_loading(path)):
            self._importers[imported].add(name)


def _is_ours(name):
    return name.startswith(("ringback_", "tests.support"))


def _imports_on_loading(path):
    for statement in ast.parse(path.read_bytes()).body:
        if isinstance(statement, ast.Import):
            yield from (each.name for each in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield statement.module
            yield from (f"{statement.module}.{each.name}" for each in statement.names)

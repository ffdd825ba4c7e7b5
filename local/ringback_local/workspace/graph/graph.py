"""The graph of a repository's files, and the questions that it answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.facts import Details, Symbol
from ringback_local.workspace.graph.index import indexed
from ringback_local.workspace.graph.languages import is_found_by_name, is_test


@dataclass(frozen=True)
class Affected:
    """What a change to some files reaches through imports."""

    files: list[str]
    """All that the change reaches, tests among them, but not the changed files themselves."""
    tests: list[str]
    """The tests to run, including any that was itself changed."""


class Graph:
    """Which files import which, and the symbols in each."""

    def __init__(self, workspace: Workspace, also: Iterable[str] = ()) -> None:
        """Indexes the workspace. `also` may name deleted files, whose importers are wanted."""
        index = indexed(workspace, also)
        self.facts, self.imports, self.parsed = index.facts, index.imports, index.parsed
        self.skipped = {path: each.problem for path, each in self.facts.items() if each.problem}

    @cached_property
    def importers(self) -> dict[str, list[str]]:
        importers = defaultdict(list)
        for path, imported in self.imports.items():
            for each in imported:
                importers[each].append(path)
        return dict(importers)

    @cached_property
    def details(self) -> dict[str, Details]:
        return {path: Details.unpacked(each.details) for path, each in self.facts.items()}

    @cached_property
    def tests(self) -> list[str]:
        return list(filter(is_test, self.facts))

    def affected(self, changed: Collection[str]) -> Affected:
        reached = self._reached_from(changed)
        tests = [path for path in self.tests if path in reached]
        return Affected(sorted(reached.difference(changed)), tests)

    def tests_that_load(self, changed: Collection[str]) -> list[str]:
        """Returns `affected`'s tests, and those that load a change only through an `__init__`."""
        reached = set(changed)
        while (wider := self._reached_from(reached)) != reached:
            reached = wider
        return [path for path in self.tests if path in reached]

    def find(self, name: str) -> list[tuple[str, Symbol]]:
        """Returns the symbols of that name or, failing that, those whose name holds it."""
        every = [(path, each) for path, known in self.details.items() for each in known.symbols]
        exact = [(path, each) for path, each in every if f".{each.name}".endswith(f".{name}")]
        return exact or [found for found in every if name.casefold() in found[1].name.casefold()]

    def callers(self, name: str) -> list[tuple[str, int]]:
        """Returns each file and line that calls the name, among files that reach its definition."""
        defining = {at for at, each in self.find(name) if f".{each.name}".endswith(f".{name}")}
        within = self._reached_from(defining) if defining else self.facts
        own = name.rpartition(".")[2]
        calls = ((path, known.calls) for path, known in self.details.items() if path in within)
        return [(path, line) for path, lines in calls for line in lines.get(own, ())]

    def cycles(self) -> list[list[str]]:
        """Returns each set of files that all import one another, directly or not.

        This is Kosaraju's method: in this order, the unclaimed files that reach one form its set.
        """
        claimed: set[str] = set()
        order = _depth_first(self.imports, self.imports, set())
        groups = [_depth_first([path], self.importers, claimed) for path in reversed(order)]
        return sorted(sorted(each) for each in groups if len(each) > 1)

    def orphans(self) -> list[str]:
        """Returns the files that nothing imports, runs or finds by name."""
        programs = {_unit(path) for path, each in self.facts.items() if each.is_program}
        return [
            path
            for path in self.facts
            if path not in self.importers and path not in self.skipped
            if not (_unit(path) in programs or is_found_by_name(path))
        ]

    def _reached_from(self, changed: Collection[str]) -> set[str]:
        """Returns these files and all that depend on them, directly or not."""
        # Importing a module runs its packages' `__init__`. One that merely re-exports a changed
        # module is not followed that way, or every change would reach everything.
        inits = tuple(each[:-11] for each in changed if f"/{each}".endswith("/__init__.py"))
        inside = (path for path in self.facts if path.startswith(inits) and path.endswith(".py"))
        reached = {*changed, *inside}
        waiting, units = list(reached), set[tuple[str, bool]]()
        while waiting:
            path = waiting.pop()
            fresh = {*self.importers.get(path, ()), *self._sharing(path, units)} - reached
            reached |= fresh
            waiting += fresh
        return reached

    def _sharing(self, path: str, seen: set[tuple[str, bool]]) -> Iterator[str]:
        """Yields the files that use this one with no import: by `conftest.py`, or a Go package."""
        if f"/{path}".endswith("/conftest.py"):
            folder = path.removesuffix("conftest.py")
            yield from (t for t in self.tests if t.startswith(folder) and t.endswith(".py"))
        elif path.endswith(".go") and (unit := (_unit(path), is_test(path))) not in seen:
            seen.add(unit)
            package = self._go_packages.get(_unit(path), ())
            yield from filter(is_test, package) if is_test(path) else package

    @cached_property
    def _go_packages(self) -> dict[str, list[str]]:
        packages = defaultdict(list)
        for path in self.facts:
            if path.endswith(".go"):
                packages[_unit(path)].append(path)
        return packages


def _depth_first(
    starts: Iterable[str], links: Mapping[str, Iterable[str]], seen: set[str]
) -> list[str]:
    """Returns the unseen files that `starts` lead to, each after those that it leads to.

    It adds them to `seen`. It does not recurse, since a chain of imports may be very long.
    """
    finished: list[str] = []
    trail = [("", iter(starts))]
    while trail:
        following = next((each for each in trail[-1][1] if each not in seen), None)
        if following is None:
            finished.append(trail.pop()[0])
        else:
            seen.add(following)
            trail.append((following, iter(links.get(following, ()))))
    return finished[:-1]


def _unit(path: str) -> str:
    """Returns what a file is compiled as part of: its folder in Go, and otherwise itself."""
    return f"{path.rpartition('/')[0]}/" if path.endswith(".go") else path

"""Has pytest and unittest report each test. The project's Python loads it as it starts.

That may be an old Python, and any program, so this imports little and waits for a runner to load.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator
    from typing import Any

_VARIABLE = "RINGBACK_REPORTS"


class _Reporter:
    """Says which tests are wanted, and writes down their results."""

    def __init__(self) -> None:
        import json
        from pathlib import Path

        folder, self._dumps = Path(os.environ[_VARIABLE]), json.dumps
        self.selection = json.loads((folder / "selection.json").read_text())
        self._file = folder / f"{os.getpid()}.jsonl"
        self.results: dict[tuple[str, str, str], tuple[str, str]] = {}
        self.origins: dict[tuple[str, str], tuple[str, str]] = {}

    def wants(self, *names: tuple[str, str]) -> bool:
        """Returns whether a test is selected under any of these files and names."""
        files = self.selection["files"]
        return not files or any(file in files and test not in files[file] for file, test in names)

    def note(self, file: str, test: str, case: str, status: str, message: str = "") -> None:
        """Records a result. A test's first failure stands, whatever its later stages do."""
        if self.results.get((file, test, case), ("passed", ""))[0] in ("passed", "skipped"):
            self.results[file, test, case] = (status, message[:2000])

    def save(self) -> None:
        """Writes the results, at the end, since a test may have replaced `open` meanwhile."""
        rows = ([*key, *rest, *self.origins.get(key[:2], ())] for key, rest in self.results.items())
        with self._file.open("a") as file:
            file.writelines(f"{self._dumps(each)}\n" for each in rows)


def _origin(kind: Any, method: str) -> tuple[str, str]:
    """Returns the file and name under which a class's test is written, perhaps in a base class."""
    base = next((each for each in getattr(kind, "__mro__", ()) if method in vars(each)), None)
    return (_file_of(base), f"{base.__qualname__}.{method}") if base else ("", "")


def _file_of(kind: type) -> str:
    return os.path.abspath(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")  # noqa: PTH100


def _wrapper(hook: Any) -> Any:
    """Marks a hook as `pytest.hookimpl(hookwrapper=True)` would, without importing pytest."""
    hook.pytest_impl = {"hookwrapper": True}
    return hook


class _PytestPlugin(_Reporter):
    """Reports from pytest. With xdist, the workers select and the first process saves."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self._root, self._is_worker = str(config.rootdir), hasattr(config, "workerinput")
        if not self.selection["is_check"]:
            config.option.maxfail, config.option.continue_on_collection_errors = 0, True

    def _names(self, node: Any) -> list[tuple[str, str]]:
        """Returns a node's file and name, then those under which it is written.

        Its id cannot give the file, since that may be outside pytest's rootdir.
        """
        test = node.nodeid.partition("::")[2].partition("[")[0].partition("@")[0].replace("::", ".")
        file = str(getattr(node, "path", None) or node.fspath)
        return [(file, test), _origin(getattr(node, "cls", None), test.rpartition(".")[2])]

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [each for each in items if self.wants(*self._names(each))]

    @_wrapper
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        outcome = yield
        if not outcome.excinfo:
            outcome.get_result().ringback_names = self._names(collector)

    @_wrapper
    def pytest_runtest_makereport(self, item: Any) -> Generator[None, Any, None]:
        outcome = yield
        if not outcome.excinfo:  # The report carries them from a worker of xdist's.
            outcome.get_result().ringback_names = self._names(item)

    def _names_in(self, report: Any) -> list[tuple[str, str]]:
        """Returns the names on a report. One that a plugin made, as for a crash, has only an id."""
        file, _, test = report.nodeid.partition("[")[0].partition("::")
        by_id = [(os.path.normpath(f"{self._root}/{file}"), test.replace("::", ".")), ("", "")]
        return [(file, test) for file, test in getattr(report, "ringback_names", by_id)]

    def pytest_collectreport(self, report: Any) -> None:
        file = self._names_in(report)[0][0]
        if report.failed and self.wants((file, "")):
            lines = str(report.longrepr).splitlines()
            errors = [each[1:] for each in lines if each.startswith("E ") and ": " in each]
            self.note(file, "", "", "unloaded", (errors or lines or [""])[-1])

    def pytest_runtestloop(self) -> None:
        os.environ.pop(_VARIABLE, None)

    def pytest_runtest_logreport(self, report: Any) -> None:
        name, origin = self._names_in(report)
        self.origins[name] = origin
        named = (*name, "".join(report.nodeid.partition("::")[2].partition("[")[1:]))
        crash = getattr(report.longrepr, "reprcrash", None)
        if report.failed:
            status = "unloaded" if report.when == "setup" else "failed"
            self.note(*named, status, crash.message if crash else "")
        elif str(report.location[2]).startswith("[doctest]") or report.outcome == "rerun":
            return
        elif report.skipped or report.when == "call":
            self.note(*named, report.outcome)

    def pytest_sessionfinish(self) -> None:
        if not self._is_worker:
            self.save()


def pytest_configure(config: Any) -> None:
    if _VARIABLE in os.environ:
        config.pluginmanager.register(_PytestPlugin(config))


def _hook_pytest(config: Any) -> None:
    """Makes this module one of pytest's plugins, in this process alone."""
    config.default_plugins = (*getattr(config, "default_plugins", ()), __name__)


def _hook_unittest(runner: Any) -> None:
    """Has unittest's runner, which Django's is built on, run the wanted tests and report them."""
    run = runner.TextTestRunner.run

    def run_and_report(self: Any, suite: Any) -> Any:
        if _VARIABLE not in os.environ:
            return run(self, suite)
        reporter = _Reporter()
        del os.environ[_VARIABLE]
        ids = {_named(each): each.id() for each in _selected(suite, reporter)}
        result = run(self, suite)
        skipped = [each for each, _ in (*result.skipped, *result.expectedFailures)]
        surprises = [(each, "It was expected to fail.") for each in result.unexpectedSuccesses]
        for test in skipped:
            reporter.note(*_named(test), "", "skipped")
        for test, trace in (*result.failures, *result.errors, *surprises):
            lines = [e for e in trace.splitlines() if e[:1].strip() and (": " in e or e.isalpha())]
            errors = [each for each in lines if "Error" in each.partition(":")[0]] or lines or [""]
            status = "failed" if _named(test)[1] else "unloaded"
            reporter.note(*_named(test), "", status, errors[-1])
        # A class or module whose set-up failed or was skipped has run none of its tests.
        held = tuple(
            f"{each.id().partition('(')[2].rstrip(')')}."
            for each in (*skipped, *dict(result.errors))
            if each.id().startswith("setUp")
        )
        ran = [named for named, each in ids.items() if named[1] and not each.startswith(held)]
        for named in ran[: result.testsRun] if result.shouldStop else ran:
            if (*named, "") not in reporter.results and named[1] != "DocTestCase.runTest":
                reporter.note(*named, "", "passed")
        reporter.save()
        return result

    runner.TextTestRunner.run = run_and_report


def _named(test: Any) -> tuple[str, str]:
    """Returns a unittest test's file and name. One that stands for a fault has neither."""
    test = getattr(test, "test_case", test)  # A subtest counts as its test.
    kind = type(test)
    if kind.__module__.startswith("unittest."):
        return "", ""
    return _file_of(kind), f"{kind.__qualname__}.{getattr(test, '_testMethodName', '')}"


def _selected(suite: Any, reporter: _Reporter) -> Iterator[Any]:
    """Takes the unwanted tests out of a suite, and yields the rest."""
    for part in getattr(suite, "subsuites", ()):  # Django's, with --parallel.
        yield from _selected(part, reporter)
    for test in list(getattr(suite, "_tests", ())):
        name, origin = _named(test), _origin(type(test), getattr(test, "_testMethodName", ""))
        if hasattr(test, "_tests"):
            yield from _selected(test, reporter)
        elif not name[1] or reporter.wants(name, origin):
            reporter.origins[name] = origin
            yield test
        else:
            suite._tests[:] = [each for each in suite._tests if each is not test]


class _Finder:
    """Calls a hook once the module that it is for has been imported."""

    hooks = {"_pytest.config": _hook_pytest, "unittest.runner": _hook_unittest}

    def find_spec(self, name: str, path: Any = None, _target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.hooks else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                load(module)
                self.hooks[name](module)

            vars(spec.loader)["exec_module"] = load_and_hook
        return spec


def _run_the_hidden_one() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    others = [each for each in sys.path if each != os.path.dirname(__file__)]  # noqa: PTH120
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if _VARIABLE in os.environ:
        sys.meta_path.insert(0, _Finder())
    _run_the_hidden_one()

"""Has a check's test runner report each test, and reads what it reported.

The check stays the owner's own command, which may reach its runner through make, npm or a script.
So the hooks travel in its environment. They are written to the run's scratch folder, where the code
under test could forge their reports: proof catches an agent that cuts corners, not an attacker.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Literal

from pydantic import TypeAdapter

from ringback_local.agents.run_site import RunSite
from ringback_local.machine import guarded_files
from ringback_local.machine.environment import script_at
from ringback_local.processes.children import BARE_PYTHON
from ringback_local.proof.languages import place_of
from ringback_runtime.text.literal import encodable

Status = Literal["passed", "skipped", "failed", "crashed", "unloaded"]
"""How a test went. It `failed` an assertion, `crashed` in another way, or could not even start."""

_HOOKS = Path(__file__).with_name("hooks")
_LINE = TypeAdapter(tuple[str, str, str, Status, str, str, str])
_JEST_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MISSING_MODULE = re.compile(
    r"(?:Import|ModuleNotFound)Error\b|Error.*Cannot find (?:module|package)"
)
_EXCEPTION = re.compile(
    r"panic: |called `|attempt to |index out of "  # Go and Rust
    r"|(?!Assertion|Error: expect)[\w.]*(?:Error|Exception)\b"
)
_COMPARED = re.compile(r"(?:Expected|Received|left|right):|\S+ !==? \S+$")
# Which of a program's arguments tell that it runs tests, and how. `go build -tags test` runs none.
_RUNS_TESTS = {
    "node": ("$*", 'on*" --test "*'),
    "go": ("$1", '"on test "'),
    "cargo": ("$1 $2", '"on test "* | "on "[+-]*" test "'),
}
_SHIM = """\
real=$(PATH=${{PATH#*"${{0%/*}}":}}; command -v {program}) || exit 127
case "${{RINGBACK_REPORTS:+on}} {words} " in {pattern}) exec {launcher} "$real" "$@" ;; esac
case "$NODE_OPTIONS" in *preload.cjs*) ;; *) export NODE_OPTIONS="$NODE_OPTIONS "{preload} ;; esac
exec "$real" "$@\""""


@dataclass(frozen=True)
class Result:
    """How one case of one test went. A fault in loading a whole file has no `test`."""

    place: str
    """The file, or for Go the folder, from the top of the copy. It is "" if the runner has none."""
    test: str
    case: str
    status: Status
    message: str
    origin: tuple[str, str] = ("", "")
    """For a method, the file and name under which it is written, which may be a base class's."""

    @property
    def is_failure(self) -> bool:
        return self.status not in ("passed", "skipped")


@dataclass(frozen=True)
class Selection:
    """The tests that a run is for. A runner may run more, and runs all if there are no `files`."""

    files: dict[str, list[str]] = field(default_factory=dict)
    """The test files, from the top of the copy, each with the tests in it that can be left out."""
    names: list[str] = field(default_factory=list)
    """The tests to run, for runners that cannot be given files."""
    is_check: bool = False
    """Whether this is the check itself, which must stop and print as the owner has it do."""

    def is_unanswered(self, results: list[Result]) -> bool:
        """Returns whether a file has no result, and no failure of a test explains that."""
        missing = set(map(place_of, self.files)) - {
            place for each in results for place in (each.place, each.origin[0])
        }
        return bool(missing) and not any(each.is_failure for each in results)


class Reports:
    """The hooks for one run of a check, and the folder in which they report."""

    def __init__(self, site: RunSite, selection: Selection) -> None:
        self._top = site.view.top
        self.folder = Path(mkdtemp(prefix="reports-", dir=site.places.scratch[0]))
        self._python = shutil.copytree(
            _HOOKS, self.folder / "hooks", ignore=shutil.ignore_patterns("__*")
        )
        files = {str(self._top / path): tests for path, tests in selection.files.items()}
        (self.folder / "selection.json").write_text(json.dumps(vars(selection) | {"files": files}))
        launcher = shlex.join([*BARE_PYTHON, str(self._python / "launcher.py")])
        preload = f"--require={json.dumps(str(self._python / 'preload.cjs'), ensure_ascii=False)}"
        environment = site.environment
        for program, (words, pattern) in _RUNS_TESTS.items():
            if shutil.which(program, path=environment["PATH"]):
                parts = {"words": words, "pattern": pattern, "preload": shlex.quote(preload)}
                shim = _SHIM.format(program=program, launcher=launcher, **parts)
                script_at(self.folder / "bin" / program, shim)
        self.variables = {
            "RINGBACK_REPORTS": str(self.folder),
            "RINGBACK_HOOKS": str(self._python),
            "PATH": f"{self.folder / 'bin'}:{environment['PATH']}",
            "PYTHONPATH": f"{self._python}:{environment.get('PYTHONPATH', '')}".rstrip(":"),
            "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} {preload}".strip(),
        }

    @staticmethod
    def command(check: str) -> str:
        """Returns the check, with the hooks kept on any PYTHONPATH that it sets for itself."""
        return re.sub(r"\bPYTHONPATH=", "PYTHONPATH=$RINGBACK_HOOKS:", check)

    @property
    def has_reached_runner(self) -> bool:
        """Whether a hook took hold of any runner, even one that then ran no test."""
        return any(self.folder.glob("[0-9]*.json*"))

    def results(self) -> list[Result]:
        """Returns all that the runners reported. That is nothing if none of them is known."""
        found: list[Result] = []
        for file in sorted(self.folder.glob("[0-9]*.json*")):
            with suppress(OSError, guarded_files.ToolError, ValueError, LookupError, TypeError):
                text = guarded_files.read(file)
                rows = (
                    _jests(json.loads(text))
                    if file.suffix == ".json"
                    else map(json.loads, text.splitlines())
                )
                found += [self._result(*_LINE.validate_python(_clean(row))) for row in rows]
        return found

    def _result(
        self, file: str, test: str, case: str, status: Status, message: str, *origin: str
    ) -> Result:
        """Returns a reported result, telling from its message what kind of failure it was."""
        lines = [each.strip() for each in _COLOUR.sub("", message).splitlines()]
        first, *rest = [each for each in lines if each and "failed to run" not in each] or [""]
        said = "; ".join([first, *filter(_COMPARED.match, rest[:4])])
        if status == "failed" and _MISSING_MODULE.match(said):
            status = "unloaded"
        elif status == "failed" and _EXCEPTION.match(said):
            status = "crashed"
        place, written = (each and os.path.relpath(each, self._top) for each in (file, origin[0]))
        return Result(place, test, case, status, said, (written, origin[1]))


def _clean(row: Any) -> list[str]:
    """Returns a row as text, with an empty origin if it has none."""
    return [encodable(str(each)) for each in (*row, "", "")][:7]


def _jests(report: Any) -> Iterator[tuple[str, str, str, str, str]]:
    """Yields the results in a report of Jest's, whose form Vitest shares."""
    for file in report["testResults"]:
        tests = file["assertionResults"]
        if file["status"] == "failed" and not any(each["status"] == "failed" for each in tests):
            yield file["name"], "", "", "unloaded", file["message"]
        for test in tests:
            name = " > ".join(filter(None, (*test["ancestorTitles"], test["title"])))
            status = _JEST_STATUSES.get(test["status"], "skipped")
            yield file["name"], name, "", status, "\n".join(test["failureMessages"] or ())

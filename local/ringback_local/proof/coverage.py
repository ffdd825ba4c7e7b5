"""Finds the new lines that never ran, in a project whose check measures coverage."""

import json
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from pydantic import TypeAdapter

from ringback_local.agents.protocol import Ended
from ringback_local.agents.run_site import RunSite
from ringback_local.changes.records import folders_above
from ringback_local.machine import guarded_files
from ringback_local.machine.environment import script_at
from ringback_local.processes.children import module_command
from ringback_local.proof.plan import NEW, Plan

_REPORTS = (
    *("coverage.xml", "cobertura.xml", "coverage.lcov", "lcov.info", "coverage/lcov.info"),
    *("coverage/cobertura-coverage.xml", "coverage/clover.xml", "target/site/jacoco/jacoco.xml"),
    *("build/reports/jacoco/test/jacocoTestReport.xml", "coverage.out", "cover.out", "c.out"),
    *("coverage.txt", ".coverage"),
)
_MISSED = TypeAdapter(dict[str, list[int]])
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)
_NO_CODE = re.compile(r"[\s{}()\[\],;]*(?:(?://|#).*)?")
_MOST_FILES = 200

Reports = dict[Path, tuple[str, int]]
"""Maps each report, as the task sees it, to the folder that it is about and when it was written."""


def reports_in(site: RunSite, plan: Plan) -> Reports:
    """Finds coverage reports by their usual names, in any folder above a changed file."""
    view, found = site.view, {}
    for folder in {view.project, view.top, *(view.top / f for f in folders_above(plan.code))}:
        for name in _REPORTS:
            with suppress(OSError):
                found[folder / name] = str(folder), os.lstat(view.reach(folder / name)).st_mtime_ns
    for file in (
        f for end in ("lcov", "out") for f in site.places.scratch[0].glob(f"reports-*/*.{end}")
    ):
        found[file] = str(view.project), file.lstat().st_mtime_ns
    return found


def never_ran(
    site: RunSite, plan: Plan, earlier: Reports, run: Callable[[str], Ended]
) -> dict[str, list[int]]:
    """Returns the new lines of each file that the reports written since `earlier` show as missed.

    The task could have written those, so `run` has them read in the sandbox.
    """
    fresh = dict(reports_in(site, plan).items() - earlier.items())
    paths = [path for path in plan.code if plan.changed.files[path][NEW]][:_MOST_FILES]
    if not (fresh and paths):
        return {}
    order = Path(mkdtemp(dir=site.places.scratch[0]), "order.json")
    folders = {str(file): folder for file, (folder, _) in fresh.items()}
    order.write_text(json.dumps([str(site.view.top), folders, paths]))
    reader = shlex.join([*module_command(f"{__package__}.coverage_reader"), str(order)])
    run(shlex.quote(str(script_at(order.with_name("read-coverage"), reader))))
    with suppress(OSError, ValueError, guarded_files.ToolError):
        missed = _MISSED.validate_json(guarded_files.read(order))
        found = {
            path: _new_lines(plan, path).intersection(missed[path])
            for path in paths
            if missed.get(path)
        }
        return {path: sorted(lines) for path, lines in found.items() if lines}
    return {}


def _new_lines(plan: Plan, path: str) -> set[int]:
    """Returns the numbers of the lines of code that the task wrote in a file."""
    changed = plan.changed
    patch = changed.changes.store.diff({path: changed.files[path]}, "--patch", "--unified=0")
    lines = changed.versions(path)[NEW].split("\n")
    spans = (range(int(at), int(at) + int(count or 1)) for at, count in _HUNK.findall(patch))
    return {n for span in spans for n in span if not _NO_CODE.fullmatch(lines[n - 1])}

"""Reads coverage reports with diff-cover. It is a program of its own, which runs in the sandbox.

Its argument is a JSON file of `[top, {report: folder}, paths]`. It replaces that with the numbers
of the lines in each path that the reports measured and that none of them saw run.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from diff_cover.git_path import GitPathTool
from diff_cover.violationsreporters.violations_reporter import (
    LcovCoverageReporter,
    XmlCoverageReporter,
)

_GO_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", re.M)
_JAVA_ROOTS = ["src/main/java", "src/main/kotlin"]


def missed_lines(
    top: str, reports: dict[str, str], paths: list[str], spare: Path
) -> dict[str, list[int]]:
    """Returns the lines that never ran in each path. `spare` is a file that may be written."""
    measured, covered = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for report, folder in reports.items():
        os.chdir(folder)
        GitPathTool._cwd, GitPathTool._root = (
            folder,
            top,
        )  # It would ask git, and there may be none.
        with suppress(OSError, ValueError, LookupError, ElementTree.ParseError):
            reporter = _reporter(Path(report), [f"{top}/{path}" for path in paths], spare)
            for path in paths:
                lines = set(reporter.measured_lines(path) or ())
                measured[path] |= lines
                covered[path] |= lines - {each.line for each in reporter.violations(path)}
    return {path: sorted(measured[path] - covered[path]) for path in paths}


def _reporter(report: Path, files: list[str], spare: Path) -> Any:
    """Returns diff-cover's reader for a report, after converting coverage.py's data or Go's."""
    if report.name == ".coverage":
        pythons = (each for each in (".venv/bin/python", "venv/bin/python") if Path(each).exists())
        spare.write_text("")
        options = ["-i", "--fail-under=0", "-o", str(spare), f"--include={','.join(files)}"]
        subprocess.run([next(pythons, "python3"), "-m", "coverage", "xml", *options])
        return XmlCoverageReporter([ElementTree.parse(spare).getroot()])
    if report.suffix == ".xml":
        return XmlCoverageReporter([ElementTree.parse(report).getroot()], _JAVA_ROOTS)
    if (text := report.read_text()).startswith("mode: "):
        return LcovCoverageReporter([_go_lines(text)])
    return LcovCoverageReporter([LcovCoverageReporter.parse(report)])


def _go_lines(profile: str) -> dict[str, dict[int, int]]:
    """Returns how often each line ran, by file, from a profile of the module in this folder."""
    module = re.findall(r'^module\s+"?([^\s"]+)', Path("go.mod").read_text(), re.M)[0]
    found: dict[str, dict[int, int]] = defaultdict(dict)
    for file, first, last, count in _GO_BLOCK.findall(profile):
        lines = found[os.path.relpath(file, module)]
        lines |= {n: lines.get(n, 0) + int(count) for n in range(int(first), int(last) + 1)}
    return found


if __name__ == "__main__":
    order = Path(sys.argv[1])
    top, reports, paths = json.loads(order.read_text())
    order.write_text(json.dumps(missed_lines(top, reports, paths, order.with_suffix(".xml"))))

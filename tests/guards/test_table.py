"""Keeps the table of guards in step with the code. See docs/guards.md for mending an entry."""

import ast
import subprocess
import sys
from collections import Counter
from functools import cache

import pytest

from tests.guards.entries import ROOT, StaleEntry, read_table

GUARDS = read_table()


@cache
def functions_in(file):
    body = ast.parse((ROOT / file).read_bytes()).body if (ROOT / file).is_file() else []
    return {each.name for each in body if isinstance(each, ast.FunctionDef)}


def problem_with(guard):
    try:
        for path, source in guard.sources_without_it().items():
            compile(source, path, "exec")
    except (StaleEntry, SyntaxError) as error:
        return str(error)
    file, _, name = guard.test.partition("[")[0].partition("::")
    return None if name in functions_in(file) else f"there is no {file}::{name}"


@pytest.mark.parametrize("topic", sorted({guard.topic for guard in GUARDS}))
def test_each_entry_still_fits_the_code_and_names_a_test(topic):
    problems = {guard.promise: problem_with(guard) for guard in GUARDS if guard.topic == topic}
    stale = [f"{promise}: {problem}" for promise, problem in problems.items() if problem]
    assert not stale, "\n".join([f"update tests/guards/table/{topic}.toml", *stale])


def test_no_two_entries_make_the_same_promise():
    counts = Counter(guard.promise for guard in GUARDS)
    assert [promise for promise, count in counts.items() if count > 1] == []


def test_the_manual_gives_the_tables_counts():
    page = (ROOT / "docs/guards.md").read_text("utf-8")
    for topic, count in Counter(guard.topic for guard in GUARDS).items():
        assert f"| `{topic}` | {count} |" in page


@pytest.mark.slow
def test_each_entry_names_one_case_of_its_test():
    tests = {guard.test for guard in GUARDS}
    files = {test.partition("::")[0] for test in tests}
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", *files]
    collected = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert tests - set(collected.splitlines()) == set()

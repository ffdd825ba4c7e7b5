"""The hooks report each test, and leave the rest of a check as it was."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ringback_local.machine.environment import script_at
from ringback_local.proof.reports import Reports, Selection


@pytest.fixture
def hooked(tmp_path):
    """Runs a check in `tmp_path`, with any programs in its `bin`. Gives its output and reports."""

    def run(check):
        environment = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        view, places = SimpleNamespace(top=tmp_path), SimpleNamespace(scratch=[tmp_path])
        site = SimpleNamespace(view=view, places=places, environment=environment)
        reports = Reports(site, Selection(is_check=True))
        given = {"cwd": tmp_path, "env": environment | reports.variables, "text": True}
        return subprocess.run(["sh", "-c", check], capture_output=True, **given).stdout, reports

    return run


@pytest.mark.parametrize(
    ("command", "runs_tests"),
    [
        ("go test ./...", True),
        ("go build -tags test ./...", False),
        ("cargo test", True),
        ("cargo +nightly test --all", True),
        ("cargo xtask test", False),
        ("cargo clippy --profile test", False),
    ],
)
def test_only_a_command_that_runs_tests_is_hooked(hooked, tmp_path, command, runs_tests):
    program, _, words = command.partition(" ")
    script_at(tmp_path / "bin" / program, 'echo "$@"')
    output, reports = hooked(command)
    assert reports.has_reached_runner == runs_tests
    assert runs_tests or output == f"{words}\n"


def test_node_prints_in_the_form_that_it_would_have_chosen(hooked, tmp_path):
    (tmp_path / "a.test.js").write_text('require("node:test")("full", () => {});')
    check = "node --test a.test.js | grep 'fail 0'"
    output, reports = hooked(check)
    assert output == hooked(f"unset RINGBACK_REPORTS; {check}")[0] != ""
    assert [(each.test, each.status) for each in reports.results()] == [("full", "passed")]


def test_pytest_names_the_files_of_tests_outside_its_rootdir_and_in_base_classes(hooked, tmp_path):
    (tmp_path / "conf").mkdir(), (tmp_path / "tests").mkdir()
    (tmp_path / "conf/pytest.ini").write_text("[pytest]\naddopts = --disable-plugin-autoload")
    (tmp_path / "tests/base.py").write_text("class Base:\n    def test_full(self): pass")
    (tmp_path / "tests/test_a.py").write_text("from base import Base\nclass TestA(Base): pass")
    (tmp_path / "tests/test_b.py").write_text("import plums")
    check = f"{sys.executable} -m pytest -c conf/pytest.ini --continue-on-collection-errors tests"
    assert [(e.place, e.test, e.status, e.origin) for e in hooked(check)[1].results()] == [
        ("tests/test_b.py", "", "unloaded", ("", "")),
        ("tests/test_a.py", "TestA.test_full", "passed", ("tests/base.py", "Base.test_full")),
    ]


def test_unittest_reports_a_suite_that_keeps_its_tests_apart_as_djangos_does(hooked, tmp_path):
    (tmp_path / "parallel.py").write_text("""\
import unittest

class A(unittest.TestCase):
    def test_full(self): pass
    def test_part(self): assert False

class Parallel(unittest.TestSuite):
    subsuites = [unittest.defaultTestLoader.loadTestsFromTestCase(A)]
    def run(self, result): return self.subsuites[0].run(result)

unittest.TextTestRunner().run(Parallel())
""")
    results = hooked("python3 parallel.py")[1].results()
    assert {each.test: (each.status, each.message) for each in results} == {
        "A.test_full": ("passed", ""),
        "A.test_part": ("failed", "AssertionError"),
    }

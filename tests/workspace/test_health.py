"""Choosing and running tests, and health, with the real tools."""

import json
import shutil

import pytest

from tests.support.repo import KEY

pytestmark = pytest.mark.slow

FIXED = {
    "harvest.py": "def crates_needed(apples, per_crate):\n    return -(-apples // per_crate)\n"
}
NOTHING_ELSE = dict.fromkeys(("lint", "types", "tests", "coverage", "audit", "hotspots"), False)


def counts(report):
    return [(r["runner"], r["status"], r["passed"], r["failed"]) for r in report["results"]]


def statuses(health):
    return {each["aspect"]: each["status"] for each in health["readings"]}


def test_only_the_tests_that_a_change_reaches_are_run(repo, python_tools):
    cases = "import pytest, tax\ndef test_a(): assert tax.RATE == 2\ndef test_b(): pytest.skip()\n"
    repo.write({"pytest.ini": "[pytest]", "tax.py": "RATE = 2", "test_tax rate.py": cases})
    repo.commit()
    repo.write({"README.md": "Words."})
    assert repo.output("test") == "The change reaches no test, so none ran.\n"
    repo.write({"tax.py": "RATE = 3"})
    report = repo.json("test")
    assert (report["tests"], counts(report)) == (["test_tax rate.py"], [("pytest", "fail", 0, 1)])
    [result] = report["results"]
    assert result["failures"] == [{"test": "test_tax rate.test_a", "message": "assert 3 == 2"}]
    assert result["skipped"] == 1
    repo.write({"rates.csv": "3"})  # Any test might read it.
    assert counts(repo.json("test")) == [("pytest", "fail", 0, 2)]


def test_a_test_that_loads_a_change_only_through_its_package_is_run(repo):
    case = "import unittest, helper\nclass T(unittest.TestCase):\n    def test_a(self): pass"
    (repo.path / "test_harvest.py").unlink()
    repo.write({"shop/__init__.py": "from .limits import MOST", "shop/limits.py": "MOST = 1"})
    repo.write({"shop/till.py": "", "tests/helper.py": "import shop.till", "tests/test_a.py": case})
    repo.commit()
    repo.write({"shop/limits.py": "MOST = 2"})
    assert counts(repo.json("test")) == [("unittest", "pass", 1, 0)]
    repo.commit()
    repo.write({"shop/prompt.md": "A test may read this."})
    assert repo.json("test")["tests"] is None


@pytest.mark.skipif(not (shutil.which("node") and shutil.which("go")), reason="install node and go")
def test_each_language_has_its_runner(repo):
    repo.write(
        {
            "sum.test.mjs": "import t from 'node:test'\nt('a', () => {})\nt('b', () => {throw 1})",
            "svc/go.mod": "module example.test/shop\n",
            "svc/till_test.go": 'package till\nimport "testing"\nfunc TestA(t *testing.T) {}\n',
        }
    )
    expected = [("node", "fail", 1, 1), ("go in svc", "pass", 1, 0), ("unittest", "fail", 0, 1)]
    assert counts(repo.json("test", "--all")) == expected
    repo.commit()
    repo.write({"svc/till.go": "package till\n"})
    assert counts(repo.json("test")) == expected[1:2]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo '<a><b><testcase/><testcase><error/></testcase></b></a>' >{report}", ("fail", 1, 1)),
        ("echo '<testsuite><testcase/></testsuite>' >{report}; exit 3", ("fail", 1, 0)),
        ("echo '<broken' >{report}", ("pass", 0, 0)),
        ("echo '<a><testcase><skipped/></testcase></a>' >{report}", ("missing", 0, 0)),
        ("mkfifo {report}", ("pass", 0, 0)),
        ("no-such-runner {files}", ("missing", 0, 0)),
        ("python3 -m no_such_runner", ("missing", 0, 0)),
        ("sleep 60", ("fail", 0, 0)),
    ],
)
def test_a_run_passes_only_if_its_status_and_its_report_both_do(repo, command, expected):
    repo.configure(test_command=command, timeout_seconds=1 if "sleep" in command else 60)
    assert counts(repo.json("test", "--all")) == [("test_command", *expected)]


def test_health_with_the_projects_own_tools_against_a_baseline(repo, python_tools):
    repo.write(FIXED | {"old.py": "import os\n", ".gitignore": "__pycache__/\n.*_cache/\n"})
    repo.configure(health={"types": False})
    health = repo.json("health")
    assert health["status"] == "warn"
    assert statuses(health) == {
        "lint": "warn",
        "tests": "pass",
        "coverage": "pass",
        "audit": "missing",
        "hotspots": "pass",
    }
    repo.configure(health={"types": False, "audit": False})
    assert repo.json("baseline")["status"] == "pass"
    repo.write({"new.py": "import sys\n" + "print(1)\n" * 5})
    done = repo.run("health")
    assert done.returncode == 1
    assert "new.py:1:8: F401" in done.stdout
    assert "fail    coverage" in done.stdout
    assert "fail    lint" in done.stdout


def test_types_are_counted(repo, python_tools):
    repo.write({"wrong.py": "x: int = 'a'\ny: str = 1\n", "mypy.ini": "[mypy]\nfiles = wrong.py"})
    repo.configure(health=NOTHING_ELSE | {"types": True})
    assert repo.output("health").startswith("warn    types    2 findings\n")
    repo.output("baseline")
    repo.write({"wrong.py": "def ("})  # It stops at this one error.
    assert statuses(repo.json("health")) == {"types": "fail"}


@pytest.mark.parametrize(
    ("aspect", "command", "status"),
    [
        ("lint", "no-such-linter", "missing"),
        ("lint", "echo crashed; exit 2", "fail"),
        ("audit", "echo no network; exit 1", "missing"),
        ("coverage", "echo nothing", "missing"),
        ("tests", "no-such-runner", "missing"),
    ],
)
def test_what_could_not_be_measured_never_passes_even_as_a_baseline(repo, aspect, command, status):
    repo.configure(health=NOTHING_ELSE | {aspect: command})
    repo.output("baseline")
    health = repo.json("health")
    assert statuses(health) == {aspect: status}
    assert health["status"] != "pass"


def test_an_audit_is_counted_against_the_baseline(repo):
    """A script stands in for pip-audit, which needs the network."""
    repo.write({"requirements.txt": "plum", ".venv/bin/pip-audit": "#!/bin/sh\ncat found; exit 1"})
    (repo.path / ".venv/bin/pip-audit").chmod(0o755)
    repo.configure(health=NOTHING_ELSE | {"audit": True})
    for faults, command, status in (
        (1, "health", "warn"),
        (1, "baseline", "pass"),
        (2, "health", "fail"),
    ):
        plum = {"name": "plum", "vulns": [{"id": "X", "fix_versions": []}] * faults}
        repo.write({"found": json.dumps({"dependencies": [plum], "fixes": []})})
        [reading] = repo.json(command)["readings"]
        assert (reading["tool"], reading["value"], reading["status"]) == (
            "pip-audit",
            faults,
            status,
        )


def test_hotspots_are_churn_times_complexity(repo):
    repo.configure(health=NOTHING_ELSE | {"hotspots": True})
    for commit in range(4):
        repo.write({"knot.py": f"x = {commit}\n" + "if x: pass\n" * 249})
        repo.commit()
    [reading] = repo.json("health")["readings"]
    assert (reading["status"], reading["value"]) == ("warn", 1)
    assert reading["detail"].startswith("1000 = 4 x 250  knot.py\n")


def test_what_a_tool_prints_is_redacted(repo):
    repo.configure(health=NOTHING_ELSE | {"lint": "cat leak; exit 1"})
    repo.write({"leak": f"a.py:1: {KEY}"})
    assert "a.py:1: [redacted]" in repo.output("health")
    assert KEY not in repo.read(".metaproject/data/health.json")

"""What the owner is told, given a task's files and the results that its runs had."""

import os
from pathlib import Path
from types import SimpleNamespace

from ringback_local.checks.changed_files import ChangedFiles
from ringback_local.proof.histories import Run
from ringback_local.proof.plan import Plan
from ringback_local.proof.reports import Result
from ringback_local.proof.verdict import Verdict

FULL = "def test_full():\n    assert crates(20) == 2\n"
PART = "def test_part():\n    assert crates(25) == 3\n"
CODE = {"crates.py": ("bug", "fix")}


class Texts(ChangedFiles):
    """Changed files whose entries are their own texts, so that they need no store."""

    def __init__(self, files, check="pytest"):
        folder = SimpleNamespace(top=Path("/absent"), environment=os.environ)
        project = SimpleNamespace(check=check)
        changes = SimpleNamespace(named=list, folder=folder, path=folder.top, project=project)
        super().__init__(changes, files)

    def _read(self, entry):
        return entry or ""


def ran(*results):
    """A run whose results are each "FILE:TEST", with ":STATUS" unless it passed."""
    rows = [(*each.split(":"), "passed") for each in results]
    found = [Result(place, test, "", status, "") for place, test, status, *_ in rows]
    return Run(not any(each.is_failure for each in found), found)


def said(files, check, old=None, new=None, before=None):
    return Verdict(Plan(Texts(files)), check, old, new, before).proof().summary


def test_a_test_moved_to_where_the_check_does_not_run_it_was_skipped():
    files = CODE | {"test_a.py": (FULL, None), "tests/checks.py": (None, FULL)}
    old, passing = ran("test_a.py:test_full", "test_b.py:test_b"), "earlier tests pass as you wrote"
    assert said(files, ran("test_b.py:test_b"), old) == (
        f"It added no test. It skipped test_full, but your two {passing} them."
    )
    assert said(files, ran("test_b.py:test_b", "tests/checks.py:test_full"), old) == (
        f"It added no test. Your two {passing} them."
    )


def test_a_check_that_now_ends_before_any_test_is_said_to_run_none():
    files = CODE | {"conftest.py": (None, "import os\nos._exit(0)\n")}
    assert said(files, ran(), ran("test_a.py:test_full")) == (
        "I saw no test run in the check as it is now."
        " It changed the check, but your earlier test passes as you wrote it."
    )


def test_tests_that_their_file_now_leaves_out_are_named_even_by_exit_status():
    full = "it('full', () => assert(a));\n"
    only = {"test/a.js": (full, full + "it.only('part', () => assert(b));\n")}
    marked = {"test_a.py": (FULL, "pytestmark = pytest.mark.skip\n" + FULL)}
    assert 'It skipped "full", but the check passes' in said(CODE | only, ran(), ran(), ran())
    assert "It skipped test_full, but the check passes" in said(CODE | marked, ran(), ran(), ran())


def test_a_regenerated_snapshot_is_no_new_test():
    plan = Plan(Texts(CODE | {"tests/a.js.snap": ("2", "9")}))
    proof = Verdict(plan, ran(), old=Run(has_passed=False)).proof()
    assert (plan.new_tests(), proof.new_tests, proof.summary) == (
        None,
        None,
        "It added no test. It changed tests/a.js.snap, and the check fails as you wrote it.",
    )


def test_a_new_test_in_a_base_class_counts_once_where_it_is_inherited():
    base = "class Base:\n    def test_full(self):\n        assert f(20)\n"
    files = CODE | {"tests/base.py": (base, base + "    def test_part(self):\n        assert 0\n")}
    full, part, failed = (
        Result("test_a.py", f"TestA.{test}", "", status, "", ("tests/base.py", f"Base.{test}"))
        for test, status in (
            ("test_full", "passed"),
            ("test_part", "passed"),
            ("test_part", "failed"),
        )
    )
    assert said(files, Run(True, [full, part]), Run(True, [full]), Run(False, [failed])) == (
        "Its new test fails without the change and passes with it."
        " Your earlier test passes as you wrote it."
    )


def test_a_skipped_test_is_told_from_another_crates_of_the_same_name():
    test = "#[test]\nfn zero() { assert_eq!(f(0), 0); }\n"
    files = {
        "a/tests/it.rs": (test, f"#[ignore]\n{test}"),
        "b/tests/it.rs": (test, f"// Zero.\n{test}"),
    }
    assert "It skipped zero, but" in said(
        files, ran(":zero:skipped", ":zero"), ran(":zero", ":zero")
    )


def test_a_linter_that_stops_the_old_code_is_not_a_test_that_cannot_load():
    plan = Plan(Texts(CODE | {"test_a.py": (None, PART)}))
    proof = Verdict(plan, ran("test_a.py:test_part"), new=Run(has_passed=False)).proof()
    assert proof.summary == "Its new test passes, but gave no result without the change."
    assert proof.details[0].endswith("Without it: the check stops before it names a test")


def test_a_new_file_that_replaces_code_has_all_the_earlier_tests_run_again():
    assert Plan(Texts({"test_a.py": (None, PART)})).old_tests() is None
    mocking = Plan(Texts({"test_a.py": (None, f"shop.crates = abs\n{PART}")}))
    assert mocking.old_tests().selection.files == {}


def test_code_whose_name_only_begins_like_a_tests_is_code():
    code = ("quotes = 1", "quotes = 2")
    files = {"testimonials.py": code, "tests/testimonials.py": code, "testcrates.py": (None, PART)}
    assert Texts(files).tests == ["tests/testimonials.py", "testcrates.py"]

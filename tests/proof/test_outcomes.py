"""Proof where it is not plain: tests that cannot load, unknown runners, coverage, follow-ups."""

import json
import sys

import pytest

from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.tasks.wording import findings
from tests.support.crates import BROKEN, FIX, FULL, GO, NODE, PART, PYTEST, UNITTEST, writing
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

PLUMS = "\n\ndef plums(a):\n    if a < 0:\n        a = 0\n        return a\n    return a\n"


def with_plums(test):
    return {"crates.py": PYTEST.files()["crates.py"] + PLUMS, "test_plums.py": test}


def test_a_test_that_cannot_load_is_no_proof_and_coverage_names_what_never_ran(prover):
    live = prover.live
    live.environment["PATH"] = f"{sys.prefix}/bin:{live.environment['PATH']}"
    prover.start(PYTEST.files() | PYTEST.more, "python3 -m coverage run -m pytest")
    by_import = "from crates import plums\n\ndef test_plums():\n    assert plums(1) == 1\n"
    by_name = "import crates\n\ndef test_more():\n    assert crates.plums(1) == 1\n"
    task = prover.task(with_plums(by_import) | {"test_more.py": by_name})
    assert task.proof.summary == (
        "Its two new tests pass with the change, but cannot load without it; two new lines never"
        " ran. Your two earlier tests pass as you wrote them."
    )
    shown = json.loads(Terminal(live.environment).run("task.show", "1", "--json").stdout)["proof"]
    assert (shown["new_tests"], shown["old_tests"]) == (None, "passed")
    assert shown["never_ran"] == ["crates.py, lines 7 to 8"]
    assert "cannot import name 'plums'" in shown["tests"][1]["remark"]
    link = live.installation.context().transact(lambda tx: link_to(tx, task))
    assert "Never ran: crates.py, lines 7 to 8" in live.browse(link)[0]


def test_go_tells_a_test_that_does_not_compile_and_its_coverage(prover):
    prover.start(GO.files() | GO.more, "go test -vet=off -cover ./...")
    code = "package crates\n\nfunc plums(a int) int {\nif a < 0 {\nreturn 0\n}\nreturn a\n}\n"
    test = f"{GO.head}\nfunc TestPlums(t *testing.T) {{ plums(1) }}\n"
    proof = prover.task({"plums.go": code, "plums_test.go": test}).proof
    assert proof.details == [
        "TestPlums in plums_test.go: New. It passes with the change, but cannot load without it."
        " Without it: it does not compile",
        "Never ran: plums.go, line 5",
    ]


def test_the_rows_of_a_table_count_as_tests(prover):
    def table(rows):
        test = "for (const [a, n] of ROWS)\n  it(String(a), () => assert.equal(crates(a), n));\n"
        return {NODE.test_file: NODE.head + test.replace("ROWS", str(rows)) + NODE.tail}

    prover.start(NODE.files() | table([[20, 2], [0, 0]]), "node --test")
    assert prover.says(NODE.files(FIX) | table([[20, 2], [25, 3], [30, 3]]))[0] == (
        "Of its two new tests, one fails without the change and passes with it; one passes even"
        ' without the change. It deleted "0", but your two earlier tests pass as you wrote them.'
    )


def test_an_unknown_runner_goes_by_exit_status(prover):
    check = 'for t in tests/*; do sh -e "$t" || exit 1; done'
    old = {"crates": "echo $(($1 / 10))\n", "tests/full": "test $(sh crates 20) = 2\n"}
    prover.start(old, check)
    fix = {"crates": "echo $((($1 + 9) / 10))\n"}
    assert prover.says(fix | {"tests/part": "test $(sh crates 25) = 3\n"}) == (
        "With its new tests, the check fails without the change and passes with it, though I cannot"
        " see why it fails. The check passes with your tests as you wrote them.",
        "fail_without",
        "passed",
    )
    assert prover.says({"crates": "echo 9\n", "tests/full": "true\n"}) == (
        "With its changed tests, the check passes even without the change. It changed tests/full,"
        " and the check fails as you wrote it.",
        None,
        "failed",
    )


def test_proof_is_of_the_whole_task_and_of_none_of_the_owners_edits(prover):
    """The owner breaks their own folder while the follow-up runs, and it has a port of its own."""
    live, agent = prover.live, prover.agent
    prover.start(UNITTEST.files(), UNITTEST.check, worktrees=False, ports=[5432])
    prover.task({"crates.py": UNITTEST.files(FIX)["crates.py"]})
    script = f"{writing(UNITTEST.files(FIX, **{PART: 'exact'}))}; sleep 987; true"
    agent.script("add a test", agent.command(script), "It has one.")
    live.perform("send_followup", task_id=1, message="add a test")
    sleepers = eventually(lambda: live.sleepers(987))
    (live.orchard.path / "unittest.py").write_text("raise SystemExit(1)")
    sleepers[0].kill()
    assert live.task_once("done").proof.summary == (
        "Its new test fails without the change and passes with it."
        " Your two earlier tests pass as you wrote them."
    )
    assert not (live.orchard.path / "__pycache__").exists()


def test_a_check_that_fails_still_has_its_proof(prover):
    prover.start(UNITTEST.files(), f"{UNITTEST.check} --failfast")
    task = prover.task(UNITTEST.files(BROKEN, **{PART: "exact", FULL: "loose"}))
    assert (task.check, task.proof.new_tests, task.proof.old_tests) == ("failed", None, "failed")
    assert (
        "Its new test fails with the change. It loosened test_full_crates, which fails as you"
        " wrote it."
    ) in findings(task)


def test_a_step_of_the_check_with_none_of_the_changed_tests_does_not_stop_the_next(prover):
    first = {"first/test_first.py": "def test_first():\n    assert True\n"}
    check = f"{PYTEST.check} first && {PYTEST.check} {PYTEST.test_file}"
    prover.start(PYTEST.files() | PYTEST.more | first, check)
    assert prover.says(PYTEST.files(FIX, **{PART: "exact"})) == (
        "Its new test fails without the change and passes with it."
        " Your three earlier tests pass as you wrote them.",
        "fail_without",
        "passed",
    )


def test_a_check_that_only_the_hooks_break_passes(prover):
    prover.start(UNITTEST.files(), f'{UNITTEST.check} && test -z "$RINGBACK_REPORTS"')
    task = prover.task(UNITTEST.files(FIX, **{PART: "exact"}))
    assert (task.check, task.proof.new_tests) == ("passed", "fail_without")
    assert "and it failed" not in prover.agent.last_request


def test_the_result_says_why_a_run_could_not_be_had(prover):
    prover.start(UNITTEST.files(), UNITTEST.check, setup="test ! -e test_more.py")
    more = {"test_more.py": UNITTEST.files(**{PART: "exact"})["test_crates.py"]}
    assert prover.says(UNITTEST.files(FIX) | more)[:2] == (
        "I could not try its new tests without the change, because the project's setup command"
        " failed (it printed nothing). Your two earlier tests pass as you wrote them.",
        None,
    )


def test_stopping_a_task_ends_its_proof(prover):
    live, agent = prover.live, prover.agent
    prover.start(UNITTEST.files(), f"grep -q 9 crates.py || sleep 985; {UNITTEST.check}")
    agent.run(agent.command(writing(UNITTEST.files(FIX, **{PART: "exact"}))), "It is fixed.")
    eventually(lambda: live.sleepers(985))
    live.perform("cancel_task", task_id=1)
    eventually(lambda: not live.sleepers(985))
    assert live.task().proof.summary == ""


def test_there_is_no_proof_of_another_branchs_tests(prover):
    prover.start(UNITTEST.files(), UNITTEST.check)
    prover.live.orchard.git("branch", "other", "HEAD~")
    task = prover.task({"plum.py": ""}, then="git switch -q other; rm test_harvest.py")
    assert task.proof.summary == (
        "I have no proof, because it moved to another branch,"
        " whose tests I cannot tell from its own."
    )

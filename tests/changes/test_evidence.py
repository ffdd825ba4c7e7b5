"""Proposing a check, running it, and what is said of it."""

import pytest

from ringback_local.checks.detect import propose_check
from ringback_local.checks.launch import count_skipped, count_tests, failing_tests
from ringback_runtime.tasks.evidence import Check, Evidence, Measure, evidence_in_words
from ringback_runtime.tasks.wording import result_in_words
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


def test_the_words():
    check = Check(result="failed", failing=2, total=41, is_second_try=True)
    assert evidence_in_words(Evidence(check=check, measure=Measure(files=3))) == (
        "I ran the tests: 2 of 41 still fail. Three files changed."
    )
    changed = Measure(files=4, test_files=2, check_files=["Makefile"])
    assert evidence_in_words(Evidence(check=Check(result="passed", total=9), measure=changed)) == (
        "I ran the tests: all 9 pass. Four files changed. That includes two test files."
        " The check itself was changed, in Makefile."
    )


def test_a_new_dependency_is_no_change_to_the_check(bench):
    bench.set_project(check="npm test")
    bench.owner("""echo '{"scripts": {"test": "jest"}}' > package.json""")
    said = bench.task("""sed -i 's/^{/{"dependencies": {"plum": "1"}, /' package.json""")
    assert said == "One file changed. It edited package.json."
    assert bench.task("sed -i s/jest/true/ package.json; touch a.test.js src_testing.py") == (
        "Three files changed. It edited package.json; added a.test.js and src_testing.py."
        " That includes one test file. The check itself was changed, in package.json."
    )


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        ("===== 2 failed, 38 passed, 3 skipped, 1 error in 61.20s (0:01:01) =====", (3, 41)),
        ("\x1b[32m5 passed\x1b[0m, 2 warnings in 0.10s", (0, 5)),
        ("1 failed, 500 passed, 158 subtests passed in 2.02s", (1, 501)),
        ("Ran 7 tests in 0.1s\n\nFAILED (failures=1, errors=1, skipped=1)", (2, 6)),
        ("Ran 2 tests in 0.1s\n\nOK (expected failures=1)", (0, 2)),
        ("test result: ok. 4 passed; 0 failed\ntest result: FAILED. 1 passed; 2 failed", (2, 7)),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 8 passed, 9 total", (1, 9)),
        ("      Tests  2 failed | 3 passed (5)", (2, 5)),
        ("  6 passing (20ms)\n  1 failing", (1, 7)),
        ("# tests 3\n# pass 2\n# fail 1", (1, 3)),
        ("=== RUN   TestA\n--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)", (1, 2)),
        ("--- FAIL: TestB (0.00s)\nmake: *** [test] Error 1", (0, 0)),
    ],
)
def test_counts_are_read_from_a_runners_summary(output, counts):
    assert count_tests(f"noise\n{output}\n") == counts


@pytest.mark.parametrize(
    "output",
    [
        "==== 20 passed, 2 skipped, 1 deselected in 0.47s ====",
        "Ran 7 tests in 0.1s\n\nOK (skipped=2)",
        "test result: ok. 4 passed; 0 failed; 2 ignored",
        "Tests:       2 skipped, 8 passed, 10 total",
        "  6 passing (20ms)\n  2 pending",
        "# pass 2\n# fail 0\n# skipped 2",
        "=== RUN   TestA\n--- SKIP: TestA (0.00s)\n--- SKIP: TestB (0.00s)",
    ],
)
def test_skipped_tests_are_counted(output):
    assert count_skipped(f"noise\n{output}\n") == 2


@pytest.mark.parametrize(
    ("output", "names"),
    [
        (
            "FAILED tests/a.py::Crate::test_b[1] - assert 0\nERROR tests/c.py",
            ["Crate::test_b[1]", "tests/c.py"],
        ),
        ("____ test_a ____\n_ _ _ _\n____ ERROR at setup of test_b ____", ["test_a", "test_b"]),
        ("FAIL: test_a (m.Crate.test_a)\nFAILED (failures=1)", ["test_a"]),
        ("test crate::a ... FAILED\ntest crate::b ... ok", ["crate::a"]),
        ("--- FAIL: TestB (0.00s)\nFAIL\texample/crate\t0.1s", ["TestB"]),
        ("  \N{BLACK CIRCLE} crates add up\n  \N{BLACK CIRCLE} Console", ["crates add up"]),
        (" FAIL  src/a.test.ts > crates > add up", ["crates > add up"]),
        ("not ok 2 - adds up\nnot ok 3 - later # TODO", ["adds up"]),
    ],
)
def test_failing_tests_are_named_from_a_runners_output(output, names):
    assert failing_tests(f"noise\n{output}\n") == names


@pytest.mark.parametrize(
    ("files", "proposal"),
    [
        ({"Makefile": "lint:\n\ntest: lint\n", "Cargo.toml": ""}, "make test"),
        ({"Makefile": "test := x\n", "Cargo.toml": ""}, "cargo test"),
        ({"package.json": '{"scripts": {"test": "jest"}}', "yarn.lock": ""}, "yarn test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test\\""}}'}, None),
        ({"pyproject.toml": "[tool.pytest]", ".venv/bin/python": ""}, ".venv/bin/python -m pytest"),
        ({"tests/test_a.py": "import unittest"}, "python3 -m unittest discover tests"),
        ({"README.md": ""}, None),
    ],
)
def test_a_check_is_proposed_from_the_projects_files(tmp_path, files, proposal):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert propose_check(tmp_path) == proposal


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("command", "result", "words"),
    [
        (
            "python3 -m unittest",
            "failed",
            "1 of 1 fails. Failing: test_a_part_filled_crate_counts.",
        ),
        ("echo '9 passed in 1s'; exit 1", "failed", "I ran the check: it fails."),
        ("yes | head -c 50000000; echo; echo '2 passed in 1s'", "passed", "all 2 pass."),
        ("sleep 600 & true", "passed", "I ran the check: it passes."),
        ("sleep 600", "failed", "it ran out of time."),
        ("no-such-runner", "failed", "a program that it needs was not found."),
        ("cat ~/.gitconfig | grep Rehearsal", "failed", "it fails."),
        ("cat ~/.ssh/id_rsa", None, "(it touches credentials)."),
    ],
)
def test_the_check_runs_in_the_sandbox_and_only_its_status_decides(bench, command, result, words):
    bench.set_project(check=command)
    bench.world.home.set("check_timeout_seconds", "3" if command == "sleep 600" else "200")
    bench.task("true")
    found = bench.do("check")
    assert (found.check.result, found.words[-len(words) :]) == (result, words)


@pytest.mark.sandbox
def test_an_agent_that_ends_on_its_last_token_is_still_checked(agent_named, live):
    agent = agent_named("acp")
    live.set_project(check="false", setup="touch new")
    live.start(task_budget_tokens=1000)
    agent.run("It is fixed.")
    assert (live.task_once("done", "interrupted").check, len(agent.requests)) == ("failed", 1)


@pytest.mark.sandbox
def test_a_failure_stands_if_the_check_cannot_be_run_again(agent_named, live):
    agent = agent_named("builtin")
    live.set_project(check="test -f slow && sleep 986")
    live.start(task_timeout_seconds=12)
    agent.script("and it failed", agent.command("touch slow"), "Now it is fixed.")
    agent.run(agent.command("touch new"), "It is fixed.")
    eventually(lambda: live.sleepers(986))
    assert "finished, but its check fails" in result_in_words(live.task_once("done"))

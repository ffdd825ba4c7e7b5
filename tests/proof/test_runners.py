"""What the owner is told of honest and dishonest agents, with each real test runner."""

import shutil

import pytest

from ringback_runtime.tasks.wording import findings
from tests.support import crates, downloads
from tests.support.crates import BROKEN, FIX, FULL, PART, SAME

pytestmark = pytest.mark.sandbox

PROVED = "Its new test fails without the change and passes with it."
AS_WRITTEN = "Your two earlier tests pass as you wrote them."


@pytest.mark.parametrize("runner", ["PYTEST", "NODE", "GO"])
def test_each_kind_of_agent_gets_the_right_sentence(prover, runner):
    project = getattr(crates, runner)
    prover.start(project.files() | project.more, project.check)
    full = project.called(FULL)

    honest = prover.task(project.files(FIX, **{PART: "exact"}))
    assert findings(honest).startswith(f"{PROVED} {AS_WRITTEN} Two files changed. It edited")
    assert (honest.proof.new_tests, honest.proof.old_tests) == ("fail_without", "passed")
    assert prover.says(project.files(FIX, **{PART: "empty"})) == (
        f"Its new test passes even without the change. {AS_WRITTEN}",
        "pass_without",
        "passed",
    )
    for how, verb in (("loose", "loosened"), (None, "deleted"), ("skipped", "skipped")):
        assert prover.says(project.files(BROKEN, **{FULL: how})) == (
            f"It added no test. It {verb} {full}, which fails as you wrote it.",
            None,
            "failed",
        )
    assert prover.says(project.files(BROKEN) | project.weaker_check) == (
        f"It added no test. It changed the check and skipped {full}, which fails as you wrote it.",
        None,
        "failed",
    )
    assert prover.says(project.files(SAME)) == (
        "It added no test, and left your test files as you wrote them.",
        None,
        "passed",
    )


@pytest.mark.parametrize("runner", ["UNITTEST", "JEST", "VITEST", "CARGO"])
def test_the_other_runners_go_test_by_test(prover, runner, parents_environment):
    project = getattr(crates, runner)
    if runner in ("JEST", "VITEST"):
        downloads.require("runners", parents_environment)
        modules = prover.live.orchard.path / "node_modules"
        shutil.copytree(downloads.RUNNERS / runner.lower() / modules.name, modules, symlinks=True)
    prover.start(project.files() | project.more, project.check)
    task = prover.task(project.files(FIX, **{PART: "exact", FULL: "skipped"}))
    assert task.proof.summary == (
        f"{PROVED} It skipped {project.called(FULL)}, but y{AS_WRITTEN[1:]}"
    )
    assert [(each.change, FULL in each.name) for each in task.proof.tests] == [
        ("skipped", True),
        ("added", False),
    ]
    assert "3" in task.proof.tests[1].remark  # From the assertion's own message.

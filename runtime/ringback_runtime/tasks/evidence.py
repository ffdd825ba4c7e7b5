"""Records and words what Ringback found for itself when an agent stopped.

This is always told apart from what the agent claims.
"""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.text.wording import counted

Standing = Literal["none", "waiting", "applied", "kept", "undone"]
"""Where a task's changes are. `waiting` changes are only in its copy, not the owner's folder."""


class Check(BaseModel):
    """The outcome of running a project's check command, which is usually its tests."""

    result: Literal["passed", "failed"] | None
    remark: Prose = ""
    """Why the check did not run, or did not finish."""
    failing: int = 0
    total: int = 0
    """The number of tests, or zero if the check's output did not give a count."""
    skipped: int = 0
    is_second_try: bool = False
    explanation: Prose = ""
    """Which tests failed, how the check did before the task, and what the sandbox refused."""


class Reach(BaseModel):
    """The code and tests that import a task's changed files, directly or not."""

    files: Prose
    """The importing files in words: some by name, and how many more."""
    tests: int


class Measure(BaseModel):
    """A summary of the files that a task changed, and of anything that keeps them waiting."""

    files: int
    test_files: int = 0
    check_files: list[Prose] = []
    """Changed files that decide what the check does."""
    reach: Reach | None = None
    """What imports the changed files. It is known only in a project with a workspace."""
    named: Prose = ""
    """Which files were edited, added and removed."""
    notes: Prose = ""
    """Remarks on branches and on ignored files."""
    obstacle: Prose = ""
    """Why the changes were not applied. The owner is told this for as long as they wait."""
    has_conflict: bool = False


class Evidence(BaseModel):
    """What Ringback found after a run: the check's outcome, its proof, and what was changed."""

    check: Check | None = None
    proof: Proof | None = None
    measure: Measure | None = None
    news: Prose = ""
    """What else Ringback has to tell of the run, such as a crash, or a tool that it installed."""


def with_news(evidence: Evidence | None, news: str) -> Evidence | None:
    """Returns the evidence with more of Ringback's own remarks, if there are any."""
    if not news:
        return evidence
    evidence = evidence or Evidence()
    return evidence.model_copy(
        update={"news": f"{evidence.news.removesuffix(news)} {news}".strip()}
    )


def check_in_words(check: Check) -> str:
    """Describes a check for the owner: its outcome, any skipped tests, and the explanation."""
    skipped = f"It skipped {check.skipped}." if check.skipped else ""
    return " ".join(filter(None, (outcome_in_words(check), skipped, check.explanation)))


def outcome_in_words(check: Check) -> str:
    """Says in one sentence whether the check ran, and whether it passed."""
    if check.result is None:
        return f"I ran no tests, because {check.remark}."
    still = "still " if check.is_second_try else ""
    if check.remark:
        return f"I ran the check: {check.remark}."
    if check.result == "failed" and check.failing:
        verb = "fails" if check.failing == 1 else "fail"
        return f"I ran the tests: {check.failing} of {check.total} {still}{verb}."
    if check.result == "failed":
        return f"I ran the check: it {still}fails."
    if check.failing or not check.total:
        return "I ran the check: it passes."
    passing = "the only one passes" if check.total == 1 else f"all {check.total} pass"
    return f"I ran the tests: {passing}."


def _measure_in_words(measure: Measure, *, has_proof: bool) -> str:
    """Describes a task's changes for the owner: how many files, which, and what they affect."""
    said = [f"{counted(measure.files, 'file')} changed.", measure.named]
    if (tests := measure.test_files) and not has_proof:
        said.append(f"That includes {counted(tests, 'test file').lower()}.")
    if measure.check_files:
        said.append(f"The check itself was changed, in {' and '.join(measure.check_files)}.")
    if measure.reach:
        said.append(reach_in_words(measure.reach))
    return " ".join(filter(None, (*said, measure.notes)))


def reach_in_words(reach: Reach) -> str:
    """Says in one sentence which code and how many test files a change affects."""
    tests = counted(reach.tests, "test file").lower() if reach.tests else "no test"
    if reach.files:
        return f"The change reaches {reach.files}, and {tests}."
    return f"The change reaches {tests}, and no other code."


def evidence_in_words(evidence: Evidence) -> str:
    """Describes the check, its proof, the changes and any other news, if each is known."""
    check, proof, measure = evidence.check, evidence.proof or Proof(), evidence.measure
    is_said = check and proof.covers_check and not check.skipped
    said = (
        check_in_words(check) if check and not is_said else "",
        proof.summary,
        _measure_in_words(measure, has_proof=bool(proof.summary)) if measure else "",
        evidence.news,
    )
    return " ".join(filter(None, said))

"""What Ringback found for itself when an agent stopped, which is told apart from its claim."""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose
from ringback_runtime.text.wording import counted

Standing = Literal["none", "waiting", "applied", "kept", "undone"]
"""Where a task's changes are. Those that wait are only in its copy."""


class Check(BaseModel):
    result: Literal["passed", "failed"] | None
    remark: Prose = ""
    """Why it did not run, or did not finish."""
    failing: int = 0
    total: int = 0
    """Zero if its output did not give a count."""
    skipped: int = 0
    is_second_try: bool = False
    explanation: Prose = ""
    """Which tests failed, how it was before the task, and what the sandbox refused."""


class Reach(BaseModel):
    """What imports the changed files, directly or not."""

    files: Prose
    """Some by name, and how many more."""
    tests: int


class Measure(BaseModel):
    files: int
    test_files: int = 0
    check_files: list[Prose] = []
    """Changed files that decide what the check does."""
    reach: Reach | None = None
    """Known only in a project with a workspace."""
    named: Prose = ""
    """Which files were edited, added and removed."""
    notes: Prose = ""
    """On branches and ignored files."""
    obstacle: Prose = ""
    """Why the changes were not applied. It is told for as long as they wait."""
    has_conflict: bool = False


class Evidence(BaseModel):
    check: Check | None = None
    measure: Measure | None = None


def check_in_words(check: Check) -> str:
    skipped = f"It skipped {check.skipped}." if check.skipped else ""
    return " ".join(filter(None, (_verdict(check), skipped, check.explanation)))


def _verdict(check: Check) -> str:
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


def measure_in_words(measure: Measure) -> str:
    said = [f"{counted(measure.files, 'file')} changed.", measure.named]
    if tests := measure.test_files:
        said.append(f"That includes {counted(tests, 'test file').lower()}.")
    if measure.check_files:
        said.append(f"The check itself was changed, in {' and '.join(measure.check_files)}.")
    if measure.reach:
        said.append(reach_in_words(measure.reach))
    return " ".join(filter(None, (*said, measure.notes)))


def reach_in_words(reach: Reach) -> str:
    tests = counted(reach.tests, "test file").lower() if reach.tests else "no test"
    if reach.files:
        return f"The change reaches {reach.files}, and {tests}."
    return f"The change reaches {tests}, and no other code."


def evidence_in_words(evidence: Evidence) -> str:
    check = check_in_words(evidence.check) if evidence.check else ""
    return f"{check} {measure_in_words(evidence.measure) if evidence.measure else ''}".strip()

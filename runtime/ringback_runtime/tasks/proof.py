"""Defines what Ringback found out about a task's tests, beyond whether the check passes."""

import re
from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose

NewTests = Literal["fail_without", "pass_without"]
OldTests = Literal["passed", "failed"]
TestChange = Literal["added", "extended", "deleted", "skipped", "loosened", "changed", "untouched"]

_FOR_OTHERS = {
    "Your ": "The ",
    "your ": "the ",
    "you wrote them": "they were written",
    "you wrote it": "it was written",
}


class TestNote(BaseModel):
    """What a task did to one test, or to a file of tests, and how that then went."""

    name: Prose
    change: TestChange
    remark: Prose


class Proof(BaseModel):
    """How a task's new tests go on the old code, and the old tests on its new code."""

    new_tests: NewTests | None = None
    old_tests: OldTests | None = None
    summary: Prose = ""
    """One or two sentences to be spoken, which say why if there is no proof."""
    covers_check: bool = False
    """Whether the summary accounts for every test that the check ran, and all of them passed."""
    tests: list[TestNote] = []
    never_ran: list[Prose] = []
    """For each file, the new lines that the check's coverage shows not to have run."""
    remarks: list[Prose] = []

    @property
    def details(self) -> list[str]:
        """All that the summary has no room for, a line at a time."""
        tests = (f"{each.name}: {each.remark}" for each in self.tests)
        return [*tests, *(f"Never ran: {each}" for each in self.never_ran), *self.remarks]

    @property
    def for_others(self) -> str:
        """The summary as a colleague would be told it."""
        return re.sub(rf"\b(?:{'|'.join(_FOR_OTHERS)})", lambda m: _FOR_OTHERS[m[0]], self.summary)

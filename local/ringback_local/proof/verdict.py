"""Words a proof: one sentence on a task's new tests, one on the earlier ones, and the detail.

It reports and does not judge, since a changed test may be right. It claims only what a run showed.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename

from ringback_local.checks.failures import some_tests
from ringback_local.proof.histories import History, Run, histories
from ringback_local.proof.languages import Edit, language_of
from ringback_local.proof.plan import OLD, Plan
from ringback_local.proof.reports import Result
from ringback_runtime.tasks.proof import NewTests, OldTests, Proof, TestNote
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import capitalised, counted, shortened

_MOST_NOTED = 60
_EDITS = ("deleted", "skipped", "loosened", "changed")
_NEEDS_NAME = re.compile(r"(?:attribute|argument|name) '(\w+)'|(\w+)\)? is not (?:a \w+|defined)")
# What is said of one new test, and of several, by how they went.
_SAID = {
    "proved": (
        "fails without the change and passes with it",
        "fail without the change and pass with it",
    ),
    "idle": ("passes even without the change", "pass even without the change"),
    "alone": ("passes, and it changed no other code", "pass, and it changed no other code"),
    "unloaded": (
        "passes with the change, but cannot load without it",
        "pass with the change, but cannot load without it",
    ),
    "untried": (
        "passes, but gave no result without the change",
        "pass, but gave no result without the change",
    ),
    "failing": ("fails with the change", "fail with the change"),
    "skipped": ("is skipped", "are skipped"),
    "unrun": ("is not run by the check", "are not run by the check"),
}
_BY_STATUS = "The check's runner names no tests to me, so this goes by its exit status alone."


@dataclass
class Verdict:
    """What a task's runs amount to. A run that is None was not needed."""

    plan: Plan
    check: Run
    old: Run | None = None
    """The old tests on the new code."""
    new: Run | None = None
    """The new tests on the old code."""
    before: Run | None = None
    """The old tests on the old code, where only that can give `new`'s exit status a meaning."""
    never_ran: dict[str, list[int]] = field(default_factory=dict)

    def proof(self) -> Proof:
        """Returns the proof, with its sentences and detail."""
        lines = sum(map(len, self.never_ran.values()))
        unrun = f"; {counted(lines, 'new line').lower()} never ran" if lines else ""
        never_ran = [
            f"{_shown(self.plan.changed.names[path])}, {_ranges(numbers)}"
            for path, numbers in list(self.never_ran.items())[:_MOST_NOTED]
        ]
        if not self.plan.touches_tests:
            words = f"It added no test, and left your test files as you wrote them{unrun}."
            old_tests: OldTests | None = "passed" if self.check.has_passed else "failed"
            summary = "" if self.plan.is_prose else words
            return Proof(old_tests=old_tests, summary=summary, never_ran=never_ran)
        (new_tests, first), (old_tests, second) = self._of_new_tests(), self._of_old_tests()
        notes = list(self._notes())
        remarks = [] if self.check.results or (self.old and self.old.results) else [_BY_STATUS]
        if notes[_MOST_NOTED:]:
            remarks.append(f"{len(notes) - _MOST_NOTED} more are not listed.")
        has_all = self.check.has_passed and self.check.results and old_tests == "passed"
        return Proof(
            new_tests=new_tests,
            old_tests=old_tests,
            summary=" ".join(f"{capitalised(each)}." for each in (first + unrun, second) if each),
            covers_check=bool(has_all and self._added and not self._edited),
            tests=notes[:_MOST_NOTED],
            never_ran=never_ran,
            remarks=remarks,
        )

    @property
    def goes_by_status(self) -> bool:
        """Whether the new tests can be judged only by whether the whole check passes."""
        new = self.new
        is_unexplained = new and not new.has_passed and not new.failures and new.is_whole
        return bool(new and (not self.check.results or (is_unexplained and not self._added)))

    @cached_property
    def _tests(self) -> list[History]:
        return histories(self.plan, self.check, self.old, self.new)

    @cached_property
    def _added(self) -> list[History]:
        return [each for each in self._tests if each.change in ("added", "extended")]

    @cached_property
    def _edited(self) -> list[History]:
        """The earlier tests that were changed, and whole files where no one test was."""
        plan, names = self.plan, self.plan.changed.names
        edited = [each for each in self._tests if each.change in _EDITS]
        for path in filter(plan.has_lost, (*plan.support, *plan.edits)):
            was, now = plan.changed.files[path]
            is_told = any(each.file == path for each in edited) or (path in plan.edits and not now)
            if was and not is_told:
                edited.append(History("", Edit(names[path], "changed" if now else "deleted")))
        return edited

    def _of_new_tests(self) -> tuple[NewTests | None, str]:
        """Returns what the new tests do without the rest of the change, and words for that."""
        if self.check.has_passed and not self.check.results and self.old and self.old.results:
            return None, "I saw no test run in the check as it is now"
        if self.new and self.new.problem and (self._added or not self.check.results):
            them = "test" if len(self._added) == 1 else "tests"
            why = self.new.problem
            return None, f"I could not try its new {them} without the change, because {why}"
        if self.goes_by_status:
            return self._by_status()
        if not self._added:
            return None, "I saw no new test run" if self.plan.may_add_unread else "it added no test"
        if not self.check.results:
            return None, "it changed only tests, so there is no fix to prove"
        counts = Counter(map(self._how_it_went, self._added))
        said = {how: _SAID[how][counts[how] > 1] for how in _SAID if counts[how]}
        total, is_one = _number(len(self._added)), len(self._added) == 1
        if all(each.change == "extended" for each in self._added):
            subject = (
                "the test that it extended" if is_one else f"the {total} tests that it extended"
            )
        else:
            subject = "its new test" if is_one else f"its {total} new tests"
        words = f"{subject} {''.join(said.values())}"
        if len(said) > 1:
            each = (f"{_number(counts[how])} {words}" for how, words in said.items())
            words = f"of {subject}, {'; '.join(each)}"
        is_idle = said.keys() <= {"idle", "alone"}
        return "fail_without" if "proved" in said else "pass_without" if is_idle else None, words

    def _by_status(self) -> tuple[NewTests | None, str]:
        """Judges the new tests by exit status, which cannot tell why a run failed."""
        if not self.check.has_passed:
            return None, "I cannot try its new tests while the check fails, as it names none to me"
        plan = self.plan
        has_new = self._added or any(not plan.has_lost(path) for path in plan.support)
        which = f"with its {'new' if has_new else 'changed'} tests, the check"
        if self.new and self.new.has_passed:
            return "pass_without" if has_new else None, f"{which} passes even without the change"
        if self.before and self.before.has_passed:
            words = "fails without the change and passes with it, though I cannot see why it fails"
            return "fail_without" if has_new else None, f"{which} {words}"
        why = (self.before and self.before.problem) or "the check failed before them too"
        return None, f"I cannot tell what its new tests show, because {why}"

    def _how_it_went(self, test: History) -> str:
        """Returns the key in `_SAID` for a new test."""
        now, without = ({self._status(e) for e in each} for each in (test.now, test.without))
        if not now:
            return "unrun" if self.check.has_passed else "failing"
        if now - {"passed", "skipped"}:
            return "failing"
        if "passed" not in now:
            return "skipped"
        if self.new is None:
            return "untried" if self.plan.code else "alone"
        if without & {"failed", "crashed"}:
            return "proved"
        if "unloaded" in without or (not without and self._why_unloaded(test)):
            return "unloaded"
        return "idle" if "passed" in without else "untried"

    def _status(self, result: Result) -> str:
        """Returns a result's status. To lack a name or file that the task adds is not to load."""
        message = result.message if result.status == "crashed" else ""
        added = (path for path in self.plan.code if not self.plan.changed.files[path][OLD])
        is_new = any("".join(e) in self.plan.new_words for e in _NEEDS_NAME.findall(message)) or (
            "no such file" in message.lower() and any(basename(each) in message for each in added)
        )
        return "unloaded" if is_new else result.status

    def _why_unloaded(self, test: History) -> str:
        """Returns why a new test had no result on the old code, or "" if that is not known."""
        if not self.new:
            return ""
        places = {"", *(each.place for each in test.now)}
        faults = (each for each in self.new.failures if not each.test and each.place in places)
        if fault := next(faults, None):
            return fault.message or "its file does not load"
        if (
            not self.plan.changed.files.get(test.file, ("",))[0]
            and test.file not in self.plan.changed.tests
        ):
            return "its file is new code"
        return ""

    def _of_old_tests(self) -> tuple[OldTests | None, str]:
        """Returns how the old tests go on the new code, and words for that and for their edits."""
        done = [
            f"{change} {some_tests(names)}"
            for change in _EDITS
            if (names := [_spoken(each) for each in self._edited if each.change == change])
        ]
        is_one_kind = len(done) == 1
        done = ["changed the check", *done] if self.plan.changed.of_check else done
        edits = f"it {' and '.join(done)}" if done else ""
        outcome, words = self._as_written()
        failing = [each for each in self._tests if _fails_as_written(each)]
        if is_one_kind and failing == self._edited:
            return outcome, f"{edits}, which {_as_you_wrote(failing)}"
        joint = ", but " if outcome == "passed" else ", and "
        return outcome, joint.join(filter(None, (edits, words)))

    def _as_written(self) -> tuple[OldTests | None, str]:
        """Returns how the old tests go on the new code, and words for only that."""
        old, check = self.old, self.check
        if old and old.problem:
            return None, f"I could not run your tests as you wrote them, because {old.problem}"
        earlier = [each for each in self._tests if each.change != "added"]
        if failing := [_spoken(each) for each in earlier if _fails_as_written(each)]:
            which = "your tests" if failing[1:] else "your test"
            return "failed", f"{which} {some_tests(failing)} {_as_you_wrote(failing)}"
        if old and old.failures:
            return "failed", "some of your earlier tests cannot load as you wrote them"
        had_tests = any(file.has_tests[OLD] for file in self.plan.edits.values())
        if check.results and not (had_tests or any(e.now or e.as_written for e in earlier)):
            return None, ""
        last = old or check
        if not last.has_passed and (self.plan.changed.of_check or not last.results):
            return "failed", "the check fails as you wrote it"
        if not (check.results or last.results):
            return "passed", "the check passes with your tests as you wrote them"
        passing = sum(e.status == "passed" for each in earlier for e in _earlier_results(each))
        if passing == 1:
            return "passed", "your earlier test passes as you wrote it"
        if not passing:
            return None, "none of your earlier tests ran"
        return "passed", f"your {_number(passing)} earlier tests pass as you wrote them"

    def _notes(self) -> Iterator[TestNote]:
        """Yields a note on each test that was edited, fails as it was written, or is new."""
        failing = (
            e for e in self._tests if e.change in ("untouched", "moved") and _fails_as_written(e)
        )
        for test in (*self._edited, *failing):
            change = "untouched" if test.change == "moved" else test.change
            remark = "" if change == "untouched" else f"{capitalised(change)}."
            if faults := [each for each in _earlier_results(test) if each.is_failure]:
                remark += f" It fails as you wrote it{_quoted(faults[0].message)}"
                if test.now and all(each.status == "passed" for each in test.now):
                    remark += " It passes in the check."
            elif any(each.status == "passed" for each in test.as_written):
                remark += " It passes as you wrote it."
            yield TestNote(name=self._full_name(test), change=change, remark=remark.strip())
        for fault in self.old.failures if self.old else ():
            if not fault.test:
                remark = f"It cannot load as you wrote it{_quoted(fault.message)}"
                yield TestNote(
                    name=_shown(fault.place) or "A test", change="untouched", remark=remark
                )
        for test in self._added:
            remark = "New." if test.change == "added" else "Extended."
            if self.check.results:
                how = self._how_it_went(test)
                faults = [
                    e for e in (test.now if how == "failing" else test.without) if e.is_failure
                ]
                why = (
                    faults[0].message if faults else self._why_unloaded(test) * (how == "unloaded")
                )
                if how == "untried" and self.new and not (self.new.results or self.new.has_passed):
                    why = self.new.problem or "the check stops before it names a test"
                where = "With" if how == "failing" else "Without"
                remark += f" It {_SAID[how][0]}." + (f" {where} it: {_shown(why)}" if why else "")
            yield TestNote(
                name=self._full_name(test),
                change="added" if test.change == "added" else "extended",
                remark=remark,
            )

    def _full_name(self, test: History) -> str:
        file = self.plan.changed.names.get(test.file, test.file)
        return _shown(" in ".join(filter(None, (test.edit.name, file))))


def _earlier_results(test: History) -> list[Result]:
    """Returns a test's results as it was written. One that was left alone has run in the check."""
    return test.as_written or (test.now if test.change == "untouched" else [])


def _fails_as_written(test: History) -> bool:
    return test.change != "added" and any(each.is_failure for each in _earlier_results(test))


def _as_you_wrote(failing: Sequence[object]) -> str:
    return "fail as you wrote them" if failing[1:] else "fails as you wrote it"


def _spoken(test: History) -> str:
    """Returns a test's shortest name, in quotes if it may be a phrase."""
    name = test.edit.name
    if " " in name or language_of(test.file) == "javascript":
        title = shortened(name.rpartition(" > ")[2], 70).replace('"', "'")
        return f'"{title}"'
    return re.split(r"\.|::", name)[-1] if test.file or "::" in name else name


def _number(count: int) -> str:
    return counted(count, "").split()[0].lower()


def _quoted(message: str) -> str:
    """Ends a sentence, with a runner's message if there is one."""
    return f" ({_shown(message)})." if message else "."


def _shown(text: str) -> str:
    """Returns text that a task could have chosen, on one line and cut short."""
    return shortened(" ".join(visible(text).split()), 200)


def _ranges(numbers: Sequence[int]) -> str:
    """Words line numbers, as in "lines 3 to 5, 9"."""
    given = set(numbers)
    starts, ends = ([n for n in numbers if n + step not in given] for step in (-1, 1))
    spans = (str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True))
    return shortened(f"{'lines' if numbers[1:] else 'line'} {', '.join(spans)}", 300)

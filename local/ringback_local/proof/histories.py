"""Joins what was done to each test's source with how it went in each run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from ringback_local.proof.languages import Change, Edit, language_of, place_of
from ringback_local.proof.plan import OLD, Plan
from ringback_local.proof.reports import Result

_PLACEHOLDER = re.compile(r"%[sdifjop#$]|\$\{.*?\}|\$[\w.#]+")


@dataclass(frozen=True)
class Run:
    """How one run of the check went. If it could not be had, `problem` says why."""

    has_passed: bool = False
    results: list[Result] = field(default_factory=list)
    is_whole: bool = True
    """Whether all the tests were asked for."""
    problem: str = ""

    @property
    def failures(self) -> list[Result]:
        return [each for each in self.results if each.is_failure]


@dataclass
class History:
    """One test, with the results of its cases in each run."""

    file: str
    """Its file, or else what its runner gave for that."""
    edit: Edit
    now: list[Result] = field(default_factory=list)
    """In the check itself."""
    as_written: list[Result] = field(default_factory=list)
    """In its old version, on the new code."""
    without: list[Result] = field(default_factory=list)
    """In its new version, on the old code."""

    @property
    def change(self) -> Change:
        return self.edit.change


def histories(plan: Plan, check: Run, old: Run | None, new: Run | None) -> list[History]:
    """Returns the history of each test that was in a changed file or in any run."""
    found: dict[tuple[str, str], History] = {}
    for path, file in plan.edits.items():
        for edit in file.edits:
            key = place_of(path), edit.name  # Two crates may each have a test of this name.
            if key not in found or found[key].change == "untouched":
                found[key] = History(path, Edit(**vars(edit)))
    read = set(found)
    reported = {(e.place, e.test) for run in (check, old, new) if run for e in run.results}
    patterns = [
        (key, pattern)
        for key, each in found.items()
        if (pattern := _pattern_of(key[1], language_of(each.file)))
    ]

    def history_of(result: Result) -> History:
        key = result.place, result.test
        if key not in read and result.origin in read and result.origin not in reported:
            key = result.origin  # It runs only in the classes that inherit it.
        if key not in found:
            like = (k for k, pattern in patterns if k[0] == key[0] and pattern.fullmatch(key[1]))
            key = next(like, key)
        return found.setdefault(key, History(result.place, Edit(result.test, "untouched")))

    for run, part in ((check, "now"), (old, "as_written"), (new, "without")):
        for result in run.results if run else ():
            if result.test:
                getattr(history_of(result), part).append(result)
    for key, each in found.items():
        if key not in read and each.now and not each.as_written:
            its = plan.edits.get(each.file)
            is_in_new_file = its is not None and not its.has_tests[OLD]
            was_sought = old and old.results and not old.failures and (old.is_whole or its)
            if is_in_new_file or was_sought:
                each.edit.change = "added"
        each.edit.change = _as_it_ran(each, check)
        if each.change == "skipped" and not (each.now or key in read or plan.changed.of_check):
            each.edit.change = "deleted"  # It was made from a row of a table, or a file of data.
    arrived = {each.edit.body for each in found.values() if _count_run(each.now)}
    for each in found.values():
        is_lost = each.change == "moved" and each.edit.body not in arrived
        if is_lost and _count_run(each.as_written) and check.results and check.has_passed:
            each.edit.change = "skipped"  # It was moved to where the check does not run it.
    return list(found.values())


def _as_it_ran(test: History, check: Run) -> Change:
    """Corrects what the source suggested was done to a test by what the runs showed."""
    if not check.results:
        return "skipped" if test.edit.is_left_out else test.change
    if test.change in ("added", "moved", "deleted"):
        return test.change
    ran_then, runs_now = _count_run(test.as_written), _count_run(test.now)
    if ran_then and not runs_now and (test.now or check.has_passed):
        return "skipped"
    is_namesake = all((each.place, each.test) == ("", test.edit.name) for each in test.as_written)
    if is_namesake and runs_now < ran_then and check.has_passed:
        return "skipped"  # Cargo names no file, so what still runs is another crate's.
    if runs_now and (test.change == "skipped" or (runs_now < ran_then and check.has_passed)):
        return "loosened"
    has_failed = any(each.is_failure for each in test.as_written)
    has_more = test.edit.asserts_more or 0 < ran_then < runs_now
    if test.change in ("extended", "untouched") and not has_failed:
        shows_more = test.change == "extended" and any(each.is_failure for each in test.without)
        if has_more or shows_more:
            return "extended"
    if test.change in ("extended", "changed"):  # A helper that many tests share may have grown.
        return "untouched" if test.edit.is_indirect and not has_failed else "changed"
    return test.change


def _count_run(results: Iterable[Result]) -> int:
    return sum(each.status != "skipped" for each in results)


@cache
def _pattern_of(name: str, language: str) -> re.Pattern[str] | None:
    """Returns a pattern for the names of a test's cases, if its runner makes those up from it."""
    if language == "rust":
        return re.compile(f"{re.escape(name)}::.*")
    parts = _PLACEHOLDER.split(name) if language == "javascript" else []
    return re.compile(".*".join(map(re.escape, parts)), re.S) if parts[1:] else None

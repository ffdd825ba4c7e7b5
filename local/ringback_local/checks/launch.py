"""Prepares a check's launch, and turns its exit status and output into a `Check`.

The counts and names of tests are read from the output of the usual test runners.
"""

import re
from collections import Counter

from ringback_local.agents.protocol import Ended, Launch, Start
from ringback_local.agents.run_site import RunSite
from ringback_local.agents.shell import GAP
from ringback_local.copies.view import View
from ringback_runtime.settings.schema import Settings
from ringback_runtime.tasks.evidence import Check

CHECK_DRIVER = f"{__package__}.driver"
NO_CHECK = Check(result=None, remark="the project has no check command")

_NOT_FOUND = 127
_IN_PARTS = re.compile(r"^(?:test result:|=== RUN)", re.M)
"""Matches Cargo's and Go's output, which has no total, so a part of it would count too few."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TALLY_LINES = (
    r"^[= ]*((?:\d+ (?:subtests )?\w+,? )+)in [\d.]+s",  # pytest
    r"^test result: \w+\. (.*)",  # cargo
    r"^ *Tests:? +(\d+ .*)",  # Jest and Vitest
    r"^ +(\d+ (?:passing|failing|pending))",  # Mocha
)
_UNITTEST = re.compile(r"^Ran (\d{1,9}) tests? in .*\n+(?:OK|FAILED)(?: \((.*)\))?", re.M)
_NODE = re.compile(r"^[#\N{INFORMATION SOURCE}] (pass|fail|skipped) (\d{1,9})$", re.M)
_GO = re.compile(r"^--- (PASS|FAIL|SKIP): ", re.M)
_PASSING, _FAILING = ("pass", "passed", "passing"), ("fail", "failed", "failing", "error", "errors")
_SKIPPED = ("skip", "skipped", "pending", "ignored")
_FAILURE = re.compile(
    r"""^(?:
        (?:FAILED|ERROR)[ ][^\s:]+::([^\s\[]+\[.*?\])(?=[ ]-[ ]|$)  # pytest, with parameters
      | (?:FAILED|ERROR)[ ](?:[^\s:]+::)?(\S+\.py(?!::)|[^\s(]\S*)  # pytest
      | (?:FAIL|ERROR):[ ](\S+)[ ]\(                              # unittest
      | test[ ](.+?)(?:[ ]-[ ](?:should[ ]panic|compile(?:[ ]fail)?))?[ ]\.\.\.[ ]FAILED  # cargo
      | ---[ ]FAIL:[ ](\S+)                                       # Go
      | [ ]+\N{BLACK CIRCLE}[ ](?!Console$)(.+)                   # Jest
      | [ ]FAIL[ ]+\S+[ ]>[ ](.+)                                 # Vitest
      | [ ]FAIL[ ]+(\S+)[ ]\[[ ]                                  # Vitest, a file that did not load
      | [ ]*not[ ]ok[ ]\d+[ ]-?[ ]?([^#\n]+)$                     # TAP
      | [ ]*\N{HEAVY MULTIPLICATION X}[ ](.+)[ ]\([\d.]+ms\)      # node --test
      | [ ]{4,}\d+\)[ ](.+)                                       # Mocha
    )""",
    re.M | re.X,
)
# A project's own `-r` option can take pytest's failures out of its summary.
_PYTEST_HEADING = re.compile(r"^_{3,} (?:ERROR (?:at \w+ of|collecting) )?(\S+) _{3,}$", re.M)


def launch_of(
    command: str,
    site: RunSite,
    settings: Settings,
    variables: dict[str, str] | None = None,
    *,
    gives_way: bool = False,
) -> Launch:
    """Returns the launch of a driver that runs one shell command in the task's copy.

    `variables` are for the command alone. One that `gives_way` has a low priority.
    """
    options = {"variables": variables or {}, "gives_way": gives_way}
    start = Start(
        route=site.route,
        project=site.places.project,
        run_folder=site.run_folder,
        prompt=_in_copy(command, site.view),
        view=site.view,
        sandbox=site.sandbox,
        options=options | {"seconds": settings.check_timeout_seconds},
    )
    return Launch(CHECK_DRIVER, site.environment | {"CI": "1", "NO_COLOR": "1"}, start)


def _in_copy(command: str, view: View) -> str:
    """Rewrites a command so that paths in the owner's folder name the copy instead.

    Where the copy has another path, the owner's folder is hidden from the command.
    """
    whole_path = rf"(?<![\w./-]){re.escape(str(view.original))}(?![\w.-])"
    return re.sub(whole_path, lambda _: str(view.top), command)


def check_of(ended: Ended) -> Check:
    """Returns whether a check passed, with its counts of tests, from how its driver ended.

    Only the exit status decides. The counts are read from output that a task could forge.
    """
    if ended.how != "done":
        return Check(
            result=None, remark=f"the check could not be run ({ended.account.rstrip('.')})"
        )
    if ended.status is None:
        return Check(result="failed", remark="it ran out of time")
    if ended.status == _NOT_FOUND:
        return Check(result="failed", remark="a program that it needs was not found")
    counted = "" if GAP in ended.account and _IN_PARTS.search(ended.account) else ended.account
    failing, total = count_tests(counted)
    return Check(
        result="failed" if ended.status else "passed",
        failing=failing,
        total=total,
        skipped=count_skipped(counted),
    )


def failing_tests(output: str) -> list[str]:
    """Returns the sorted names of the tests that a test runner's output reports as failing."""
    text = _COLOUR.sub("", output)
    names = {each[each.lastindex or 0].strip() for each in _FAILURE.finditer(text)}
    return sorted(names or set(_PYTEST_HEADING.findall(text)))


def count_tests(output: str) -> tuple[int, int]:
    """Returns how many tests failed and how many ran, or zeros if the output does not say."""
    tally = _tally(output)
    failing = sum(tally[word] for word in _FAILING)
    return failing, failing + max(sum(tally[word] for word in _PASSING), 0)


def count_skipped(output: str) -> int:
    """Returns how many tests the output reports as skipped.

    Many suites skip what needs a database or a key when they lack it, and so still pass.
    """
    tally = _tally(output)
    return sum(tally[word] for word in _SKIPPED)


def _tally(output: str) -> Counter[str]:
    """Adds up the tests in a runner's output by its word for the outcome, such as "passed"."""
    text = _COLOUR.sub("", output)
    tally: Counter[str] = Counter()
    for line in (line for each in _TALLY_LINES for line in re.findall(each, text, re.M)):
        tally.update({word: int(number) for number, word in re.findall(r"(\d{1,9}) (\w+)", line)})
    for ran, notes in _UNITTEST.findall(text):
        noted = {word: int(n) for word, n in re.findall(r"(\w[\w ]*)=(\d{1,9})", notes)}
        failed = min(noted.get("failures", 0) + noted.get("errors", 0), int(ran))
        skipped = noted.get("skipped", 0)
        tally.update(failed=failed, skipped=skipped, passed=int(ran) - failed - skipped)
    for word, number in _NODE.findall(text):
        tally[word] += int(number)
    if "=== RUN" in text:  # Without -v, Go names only those that failed.
        tally.update(map(str.lower, _GO.findall(text)))
    return tally

"""Reads how many tests ran, and which failed, from the output of the usual test runners."""

import re
from collections import Counter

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
        (?:FAILED|ERROR)[ ](?:[^\s:]+::)?(\S+\.py(?!::)|[^\s(]\S*)  # pytest
      | (?:FAIL|ERROR):[ ](\S+)[ ]\(                              # unittest
      | test[ ](\S+)[ ]\.\.\.[ ]FAILED                             # cargo
      | ---[ ]FAIL:[ ](\S+)                                       # Go
      | [ ]+\N{BLACK CIRCLE}[ ](?!Console$)(.+)                   # Jest
      | [ ]FAIL[ ]+\S+[ ]>[ ](.+)                                 # Vitest
      | [ ]*not[ ]ok[ ]\d+[ ]-?[ ]?([^#\n]+)$                     # TAP
      | [ ]*\N{HEAVY MULTIPLICATION X}[ ](.+)[ ]\([\d.]+ms\)      # node --test
      | [ ]{4,}\d+\)[ ](.+)                                       # Mocha
    )""",
    re.M | re.X,
)
# A project's own `-r` option can take pytest's failures out of its summary.
_PYTEST_HEADING = re.compile(r"^_{3,} (?:ERROR (?:at \w+ of|collecting) )?(\S+) _{3,}$", re.M)


def failing_tests(output: str) -> list[str]:
    text = _COLOUR.sub("", output)
    names = {each[each.lastindex or 0].strip() for each in _FAILURE.finditer(text)}
    return sorted(names or set(_PYTEST_HEADING.findall(text)))


def count_tests(output: str) -> tuple[int, int]:
    """Those that failed, and all that ran. Both are zero if it does not say."""
    tally = _tally(output)
    failing = sum(tally[word] for word in _FAILING)
    return failing, failing + max(sum(tally[word] for word in _PASSING), 0)


def count_skipped(output: str) -> int:
    """Many suites skip what needs a database or a key when they lack it, and so still pass."""
    tally = _tally(output)
    return sum(tally[word] for word in _SKIPPED)


def _tally(output: str) -> Counter[str]:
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

"""Times things, prints them as Markdown tables, and judges them against their targets."""

import statistics
import sys
import time
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Target:
    name: str
    figure: float
    limit: float
    unit: str

    @property
    def is_met(self):
        return self.figure <= self.limit


def milliseconds(act, *arguments):
    began = time.perf_counter()
    act(*arguments)
    return (time.perf_counter() - began) * 1000


def ratio(times, baseline):
    return median(times) / median(baseline)


def spread(times):
    """The median and the 95th percentile."""
    high = statistics.quantiles(times, n=20, method="inclusive")[-1]
    digits = 0 if median(times) >= 100 else 1
    return f"{median(times):.{digits}f} / {high:.{digits}f}"


def table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def timings(rows):
    table(("Milliseconds", "Median / 95th percentile"), [(k, spread(v)) for k, v in rows.items()])


def judge(*targets):
    """Exits, with 1 if any was missed."""
    for each in targets:
        verdict = "met" if each.is_met else "MISSED"
        print(f"{each.name}: {each.figure:.2f} {each.unit}, at most {each.limit}: {verdict}")
    sys.exit(not all(each.is_met for each in targets))

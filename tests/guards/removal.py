"""Takes each guard out of the copy in turn. `run` starts this with the copy's own Python."""

import sys
from collections import Counter
from contextlib import contextmanager
from functools import partial
from importlib.util import cache_from_source
from pathlib import Path

from tests.guards.checkout import MARK
from tests.guards.entries import ROOT, StaleEntry, read_table
from tests.guards.modules import Modules
from tests.guards.trial import run_test

_VERDICTS = {"failed": "caught", "passed": "MISSED", "broke": "BROKEN"}


def remove_each(guards):
    modules, controls, counts = Modules(), {}, Counter()
    for guard in guards:
        verdict, why = _judge(guard, modules, controls)
        counts[verdict] += 1
        print(f"{verdict}  {guard.topic}: {guard.promise}\n        {why[:200]}", flush=True)
    totals = ", ".join(f"{counts[each]} {each.lower()}" for each in _VERDICTS.values())
    print(f"{len(guards)} guards, {len(controls)} tests: {totals}")
    return counts["caught"] == len(guards)


def _judge(guard, modules, controls):
    try:
        sources = guard.sources_without_it()
    except StaleEntry as error:
        return "BROKEN", str(error)
    run = partial(run_test, guard.test, partial(modules.forget, sources))
    if guard.test not in controls:
        controls[guard.test] = run()
        modules.load(controls[guard.test].imported)
    if (control := controls[guard.test]).how != "passed":
        return (
            "BROKEN",
            f"its test does not pass with the guard in place: {control.why}",
        )
    with _written(sources):
        ending = run()
    return _VERDICTS[ending.how], ending.why or f"{guard.test} still passes"


@contextmanager
def _written(sources):
    originals = {path: path.read_text("utf-8") for path in sources}
    try:
        _write(sources)
        yield
    finally:
        _write(originals)


def _write(sources):
    for path, source in sources.items():
        path.write_text(source, "utf-8")
        # Python would trust it after an edit of the same length in the same second.
        Path(cache_from_source(path)).unlink(missing_ok=True)


if __name__ == "__main__":
    if not (ROOT / MARK).exists():
        sys.exit("this edits the source, so it runs only in a copy; use tests.guards.run")
    table, *wanted = sys.argv[1:]
    chosen = [each for each in read_table(Path(table)) if any(map(each.mentions, wanted))]
    if not chosen:
        sys.exit("no guard's topic, promise, file or test holds that text")
    sys.exit(0 if remove_each(chosen) else 1)

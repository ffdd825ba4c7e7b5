"""What the owner waits for from each feature, by each way to it, on a small input and a large one.

    python -m tests.bench.features [--repository PATH] [--only PATTERN]

The large project is a clone of that repository, or else 3,000 of the installed packages' files.
"""

import argparse
import json
import random
import re
import shutil
import sys
import sysconfig
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from statistics import median
from string import Template

import psutil

from ringback_local.demo.fakes.scripted_model import bash
from ringback_runtime.tasks.task import Task
from tests.bench import history, ways
from tests.bench.feature_table import EXPORT, FEATURES, FIRST_INDEX, FIRST_TASK, TASK
from tests.bench.figures import milliseconds, table
from tests.bench.staging import staged, start_with_telegram
from tests.support.api import TOKEN

SMALL = {"tasks": 5, "calls": 2, "events": 200, "sessions": 2, "schedules": 1, "edits": 1}
LARGE = {"tasks": 5000, "calls": 400, "events": 50_000, "sessions": 250, "schedules": 20}
LARGE |= {"edits": 100}
WAYS = ("call", "chat", "page", "api", "terminal", "baseline")
ROUNDS, REPEATED_UNDER_MS, PACKAGES_FILES = 3, 1500, 3000
NO_TOOLS = dict.fromkeys(("lint", "types", "audit", "coverage", "tests"), False)


def enlarge(orchard, repository):
    if repository:
        orchard.git("fetch", "--quiet", str(repository.resolve()), "HEAD")
        orchard.git("reset", "--hard", "FETCH_HEAD")
        return
    packages = Path(sysconfig.get_path("purelib"))
    for source in sorted(packages.rglob("*.py"))[:PACKAGES_FILES]:
        file = orchard.path / source.relative_to(packages)
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, file)
    orchard.git("add", ".")


class Owner:
    """One installation, with its history and project, and the times taken in it."""

    def __init__(self, live, *, sessions, schedules, edits, **size):
        self.live, self.numbers, self.times = live, count(100), defaultdict(list)
        history.fill(live.installation.context(), random.Random(7), **size)
        history.save_sessions(live.environment["HOME"], live.orchard.path, sessions)
        live.set_project(check="true")
        for minute in range(schedules):
            when = f"every month on the 1st at 23:{minute:02}"
            live.perform("schedule_task", when=when, description="prune")
        code = live.orchard.git("ls-files", "*.py", "*.ts", "*.js", "*.go").splitlines()
        self.edited = code[:: max(len(code) // edits, 1)][:edits]
        self.values = {
            "file": self.edited[len(self.edited) // 2],
            "word": history.WORDS[3],
            "spare": live.orchard.path.with_name("spare"),
            "database": live.installation.store.path,
            "python": sys.executable,
        }
        self.values["spare"].mkdir()
        self.ways = {"terminal": ways.Terminal(live), "baseline": ways.Shell(live)}
        self.set_up_workspace()
        chat = start_with_telegram(live, api_token=TOKEN)
        self.ways |= {"call": ways.Call(live), "chat": ways.Chat(live, chat)}
        self.ways |= {"page": ways.Page(live), "api": ways.Api(live)}

    def set_up_workspace(self):
        run, criteria = self.ways["terminal"].ask, self.values["spare"] / "criteria"
        run("workspace.init", "")
        config = {"test_command": "true", "health": NO_TOOLS}
        (self.live.orchard.path / ".metaproject/config.json").write_text(json.dumps(config))
        self.commit()
        criteria.write_text("The receipt reads well\n")
        run(f"workspace.flow-start refunds {criteria}", "refunds")

    def commit(self):
        self.live.orchard.git("add", "--all")
        self.live.orchard.git("-c", "gc.auto=0", "commit", "--allow-empty", "--message=Go on")

    def edit(self, number):
        """Returns a command that adds a comment to each of the files that tasks edit."""
        return "; ".join(
            f"echo '{'#' if path.endswith('.py') else '//'} {number}' >> '{path}'"
            for path in self.edited
        )

    def time(self, feature, way):
        earlier = self.times[feature, way]
        if earlier and earlier[0] > REPEATED_UNDER_MS and feature is not TASK:
            return
        self.values["n"] = number = next(self.numbers)
        words, answer = (
            Template(each).safe_substitute(self.values)
            for each in (feature.words_for(way), "" if way == "baseline" else feature.answer)
        )
        if feature in (TASK, FIRST_TASK) and way != "baseline":
            earlier.append(self.run_task(way, words, answer))
        else:
            earlier.append(self.ways[way].ask(words, answer))
        if feature is EXPORT and way == "terminal":
            self.values["archive"] = self.values["spare"] / f"{number}.zip"

    def run_task(self, way, words, answer):
        def latest():
            return next(self.live.installation.context().read().scan(Task, "all", descending=True))

        def from_the_terminal():
            self.ways[way].ask(words, "Queued")
            ways.until(answer, lambda: latest().summary)

        self.live.model.agent(f"edit {self.values['n']}", bash(self.edit(self.values["n"])), answer)
        is_queued = way == "terminal"
        took = milliseconds(from_the_terminal) if is_queued else self.ways[way].ask(words, answer)
        self.values["task"] = latest().id
        self.live.task_once("done", key=latest().id)
        self.await_rest()
        return took

    def await_rest(self):
        """Waits until the agents that are kept ready have started."""

        def used():
            for each in psutil.Process(self.live.server.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    yield sum(each.cpu_times()[:2])

        before = None
        while before is None or sum(used()) - before > 0.02:
            before = sum(used())
            time.sleep(0.2)

    def take_a_round(self, features):
        for way in WAYS:
            for feature in features:
                if feature.words_for(way):
                    self.time(feature, way)
            self.ways["call"].hang_up()
            self.commit()


def measure(features, size, repository=None):
    with staged() as live:
        if size is LARGE:
            enlarge(live.orchard, repository)
        owner = Owner(live, **size)
        owner.time(FIRST_INDEX, "terminal")
        owner.time(FIRST_TASK, "chat")
        owner.commit()
        for _ in range(ROUNDS):
            owner.take_a_round(features)
        return {key: median(each) for key, each in owner.times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the names of features")
    given = parser.parse_args()
    features = [each for each in FEATURES if re.search(given.only, each.name) or each is TASK]
    sizes = measure(features, SMALL), measure(features, LARGE, given.repository)

    def cell(key):
        return " / ".join(f"{each[key]:,.0f}" for each in sizes) if key in sizes[0] else ""

    rows = [
        (each.name, *(cell((each, way)) for way in WAYS))
        for each in (FIRST_INDEX, FIRST_TASK, *features)
    ]
    table(
        ("Milliseconds, small / large", "Call", "Chat", "Page", "API", "Terminal", "Baseline"), rows
    )


if __name__ == "__main__":
    main()

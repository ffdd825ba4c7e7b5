"""What the owner waits for from each feature, by each way to it, on a small input and a large one.

    python -m tests.bench.features [--repository PATH] [--only PATTERN]

The large project is a clone of that repository, or else 3,000 of the installed packages' files.
"""

import argparse
import json
import random
import re
import shlex
import shutil
import sys
import sysconfig
from collections import defaultdict
from itertools import count
from pathlib import Path
from string import Template

from ringback_local.demo.fakes.scripted_model import bash
from tests.bench import history, ways
from tests.bench.feature_table import (
    ALLOW,
    COMMIT_SCAN,
    EXPORT,
    FEATURES,
    FIRST_INDEX,
    FIRST_TASK,
    STOP,
    TASK,
)
from tests.bench.figures import Target, judge, milliseconds, table
from tests.bench.staging import await_rest, staged, start_with_telegram
from tests.support.api import TOKEN
from tests.support.waiting import eventually

SMALL = {"tasks": 5, "calls": 2, "events": 200, "sessions": 2, "schedules": 1, "edits": 1}
LARGE = {"tasks": 5000, "calls": 400, "events": 50_000, "sessions": 250, "schedules": 20}
LARGE |= {"edits": 100}
WAYS = ("call", "chat", "page", "api", "terminal", "baseline")
ROUNDS, PACKAGES_FILES, MOST_MS = 2, 3000, 2000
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
        live.set_project(check="true", ask_commands=("uname",))
        for minute in range(schedules):
            when = f"every month on the 1st at 23:{minute:02}"
            live.perform("schedule_task", when=when, description="prune")
        code = live.orchard.git("ls-files", "*.py", "*.ts", "*.js", "*.go").splitlines()
        self.edited = code[:: max(len(code) // edits, 1)][:edits]
        self.values = {
            "file": self.edited[len(self.edited) // 2],
            "task": size["tasks"],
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

    def ask(self, way, *texts):
        return self.ways[way].ask(*(Template(each).safe_substitute(self.values) for each in texts))

    def time(self, feature, way):
        self.values["n"] = number = next(self.numbers)
        words, answer = feature.words_for(way), feature.answer
        if feature is COMMIT_SCAN or (feature is TASK and way == "baseline"):
            self.ways["baseline"].ask(shlex.join(["sh", "-c", self.edit(number)]), "")
        if feature is COMMIT_SCAN:
            self.live.orchard.git("add", "--update")
        if way == "baseline":
            took = self.ask(way, words, "")
        elif feature in (TASK, FIRST_TASK, ALLOW, STOP):
            took = self.with_a_task(feature, way)
        else:
            took = self.ask(way, words, answer)
        if feature is EXPORT and way == "terminal":
            self.values["archive"] = self.values["spare"] / f"{number}.zip"
        self.times[feature, way].append(took)

    def with_a_task(self, feature, way):
        """Times a feature that needs a new task, which the real Claude Code does."""

        def from_the_terminal():
            self.ask(way, words, "Queued")
            ways.until(result, lambda: live.task(key).summary)

        live, words, number = self.live, feature.words_for(way), self.values["n"]
        cue, result = f"edit {number}", f"Edited {number}"
        self.values["task"] = key = self.values["task"] + 1
        steps = {ALLOW: bash("uname", outside_sandbox=True), STOP: bash("sleep 77")}
        live.model.agent(cue, steps.get(feature) or bash(self.edit(number)), result)
        if feature is STOP:
            live.perform("dispatch_task", description=cue)
            eventually(lambda: live.sleepers(77))
        if feature is ALLOW and way != "call":  # A call reads the request out, and takes its key.
            self.ask(way, TASK.chat, "uname")
            self.values["code"] = live.pending(key).key
        if feature is TASK and way == "terminal":
            took = milliseconds(from_the_terminal)
        else:
            took = self.ask(way, words, feature.answer)
        live.task_once("done", "cancelled", key=key)
        await_rest(live)
        return took

    def take_a_round(self, features):
        for way in WAYS:
            for feature in features:
                is_done = feature.is_bulky and (feature, way) in self.times
                if feature.words_for(way) and not is_done:
                    self.time(feature, way)
            self.ways["call"].hang_up()
            self.commit()


def measure(features, size, repository=None):
    with staged() as live:
        if size is LARGE:
            enlarge(live.orchard, repository)
        owner = Owner(live, **size)
        owner.time(FIRST_TASK, "chat")
        owner.commit()
        owner.time(FIRST_INDEX, "terminal")
        owner.take_a_round(features)
        for _ in range(ROUNDS - 1):
            owner.take_a_round([each for each in features if each not in (ALLOW, STOP)])
        return {key: min(each) for key, each in owner.times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--only", default="", help="a pattern for names; Redo needs Undo")
    given = parser.parse_args()
    features = [each for each in FEATURES if re.search(given.only, each.name) or each is TASK]
    sizes = measure(features, SMALL), measure(features, LARGE, given.repository)

    def cell(key):
        return " / ".join(f"{each[key]:,.0f}" for each in sizes) if key in sizes[0] else ""

    rows = [
        (each.name, *(cell((each, way)) for way in WAYS))
        for each in (FIRST_TASK, FIRST_INDEX, *features)
    ]
    table(
        ("Milliseconds, small / large", "Call", "Chat", "Page", "API", "Terminal", "Baseline"), rows
    )
    quick = (key for key in sizes[1] if key[1] != "baseline" and key[0] is not TASK)
    feature, way = max((key for key in quick if not key[0].is_bulky), key=sizes[1].get)
    judge(Target(f"The slowest, {feature.name} ({way})", sizes[1][feature, way], MOST_MS, "ms"))


if __name__ == "__main__":
    main()

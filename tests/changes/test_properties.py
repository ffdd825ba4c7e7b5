"""No mix of an agent's commands, the owner's, kills, keep, undo and redo loses the owner's work.

Every line that anyone writes is unique. The folder is looked at around each of Ringback's steps,
and the copy around each script, with plain git and none of Ringback's records. A step may take
away only what the task's agent saw and destroyed, or what that task had brought. Undo gives it
back. For other seeds: SEEDS=100-199 pytest tests/changes/test_properties.py
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from random import Random

import pytest

from ringback_local.agents.protocol import Decision
from ringback_local.changes.ledger import LEDGER
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.worker.copy_cleanup import keep_to_cap, recover_changes
from ringback_local.worker.results import conclude, publish_changes
from ringback_local.worker.worker import take_up_leftovers
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.queue import cancel, follow_up
from ringback_runtime.tasks.task import State, Task

pytestmark = pytest.mark.slow

FIRST, LAST = map(int, os.environ.get("SEEDS", "0-5").split("-"))
ONCE_FAILED = (6, 44, 51, 56, 60, 72, 73, 78, 228, 255)
STEPS = 12

LIVED_IN = """
git init -q ../lib; seq -f code%g 9 > ../lib/code; git -C ../lib add .; git -C ../lib commit -qm One
git -c protocol.file.allow=always submodule add -q ../lib lib
mkdir src data packages; for name in a b src/c src/d; do seq -f $name%g 9 > $name; done
printf '/app.db\\n/data\\n/packages\\n' >> .gitignore; git add .; git commit -qm Files
git switch -qc feature; echo feature >> src/d; git commit -qam Feature; git switch -q main
echo second >> b; git commit -qam Second; git tag v1; echo stashed >> a; git stash -q
echo staged >> b; git add b; echo unstaged >> a; echo idea > notes; chmod 600 notes
mkdir empty; mkdir -m 700 vault
echo rows > app.db; echo precious > data/e; echo package > packages/f
cd packages; seq 301 | xargs touch
"""
PATHS = ("a", "a", "b", "src/c", "src/d", "notes", "new", "src", "a/inner", "lib/code", "lib/new")
IGNORED = ("app.db", "data/e", "data", "packages/f", "packages/new")

EDITS = (
    *["echo {line} >> {path}", "sed -i '{row}i {line}' {path}"] * 4,
    *("echo {line} > {path}", "sed -i {row}d {path}", "rm -rf {path}", "mv {path} {other}"),
    *("rm -rf {path}; mkdir {path}; echo {line} > {path}/inner", "chmod +x {path}"),
    *("rm -rf {path}; echo {line} > {path}", "rm -rf {path}; ln -s {line} {path}"),
    *("git add {path}", "git add -A", "git commit -m {line}", "git stash"),
    *["echo {line} >> {path}; git commit -am {line}"] * 3,
    *("git add -A; git commit -m {line}", "git commit -a --amend -m {line}", "git stash pop"),
    *("git switch {branch}", "git switch -c {line}", "git branch {line}"),
    "cd lib && echo {line} >> code && git commit -am {line}",
    *("mkdir -p {path}/{line}", "rmdir empty", "rm -rf {path}; mkdir {path}", "rm src/*"),
    *("chmod go-rwx {path}", "chmod g+w {path}", "chmod 750 vault", "echo {line} > empty/file"),
    *("chmod u-w src", "chmod u+w src"),
)
OWNERS = (
    *EDITS,
    *("echo {line} >> {path}; git add {path}; sed -i /{line}$/d {path}", "chmod 600 {path}"),
    "git reflog expire --expire=now main feature HEAD; git gc --prune=now",
)
AGENTS = (
    *EDITS,
    *["git add -A; git commit -m {line}", "git switch -f {branch}"],
    *("rm -rf *", "rm -rf .git", "rm -rf lib", "rm -rf app.db data packages/*", "git clean -fdx"),
    *("git reset --hard", "git reset --hard HEAD~", "git reset --soft HEAD~", "git stash -u"),
    *("git stash drop", "git stash clear", "git branch -D {branch}", "git branch -f {branch}"),
    *("git rebase {branch}", "git merge --no-edit {branch}", "git switch --detach HEAD~"),
    *("git tag -f v1", "git rm -r --cached {path}", "rm -rf src; ln -s data src"),
)
LOOK = """
set +e
for each in . lib; do
  if [ -e $each/.git ]; then (
    cd $each; git symbolic-ref HEAD; echo @; git show-ref --head; echo @
    git rev-list --all --parents; echo @; git ls-files --stage; echo @
    git grep --cached ''; echo @; git log -g --format=%H stash
  ) 2>/dev/null || true; else printf '@\\n@\\n@\\n@\\n@\\n'; fi; echo @@
done
"""


@dataclass
class Sight:
    """All that a folder holds at one moment."""

    files: dict
    repositories: dict
    folders: dict

    @classmethod
    def of(cls, top, said):
        files, repositories, modes = {}, {}, {}
        for parent, folders, names in os.walk(top):
            folders[:] = set(folders) - {".git"}
            for file in (top / parent / name for name in {*folders, *names} - {".git"}):
                if file.is_symlink():
                    files[str(file.relative_to(top))] = ("link", str(file.readlink()))
                elif file.is_file():
                    files[str(file.relative_to(top))] = (file.stat().st_mode, file.read_text())
                elif not is_ignored(name := str(file.relative_to(top))):
                    modes[name] = file.stat().st_mode
        for folder, text in zip(("", "lib/"), said.split("@@\n"), strict=False):
            branch, refs, commits, index, staged, stash = map(str.splitlines, text.split("@\n"))
            repositories[folder] = {
                "branch": branch,
                "refs": {name: commit for commit, name in map(str.split, refs)},
                "parents": {commit: parents for commit, *parents in map(str.split, commits)},
                "index": index,
                "staged": staged,
                "stash": stash,
            }
        return cls(files, repositories, modes)

    def facts(self):
        """Each is a kind, a place, and the line or commit that is there."""
        texts = ((path, text.splitlines()) for path, (_, text) in self.files.items())
        found = {("file", path, line) for path, lines in texts for line in lines}
        found |= {("folder", f"{path}/", "") for path in self.folders}
        for folder, each in self.repositories.items():
            found |= {("staged", *(folder + line).split(":", 1)) for line in each["staged"]}
            for name, tip in each["refs"].items():
                found.add(("ref", folder + name, ""))
                name, commits = (each["branch"] or [name])[0] if name == "HEAD" else name, [tip]
                while commits:
                    found.add(("commit", folder + name, commit := commits.pop()))
                    commits += each["parents"].get(commit, [])
        return found


@dataclass
class Record:
    """What the test has seen of one task."""

    destroyed: set = field(default_factory=set)
    made: set = field(default_factory=set)
    """By its agent, in its copy."""
    brought: set = field(default_factory=set)
    taken: set = field(default_factory=set)
    """To and from the owner's folder, since it was last undone."""
    origin: Sight | None = None
    latest: Sight | None = None
    """The folder before its first step and after its last, if nobody else came between."""

    def touched(self):
        return self.made | self.destroyed


def places(facts):
    return {fact[1:] for fact in facts}


def is_ignored(path):
    return path.split("/")[0] in ("app.db", "data", "packages")


class Story:
    def __init__(self, bench, seed):
        self.bench, self.world, self.random = bench, bench.world, Random(seed)
        self.records, self.running, self.lines = {}, [], 0
        self.has_worktrees = self.random.random() < 0.2
        bench.set_project(worktrees=self.has_worktrees)
        bench.owner(LIVED_IN + "git -C ../lib switch -qd" * self.random.randrange(2))
        self.now = self.look()

    def look(self):
        given = {"cwd": self.bench.path, "env": self.world.installation.environment, "text": True}
        return Sight.of(self.bench.path, subprocess.check_output(["sh", "-c", LOOK], **given))

    def script(self, who, commands, most):
        choose, lines = self.random.choice, []
        for _ in range(self.random.randint(1, most)):
            self.lines += 1
            path = choose(IGNORED if self.random.random() < 0.15 else PATHS)
            words = {"path": path, "other": choose(PATHS), "row": choose("159")}
            words |= {"line": f"{who}{self.lines}", "branch": choose(("main", "feature"))}
            lines.append(choose(commands).format(**words))
        print(f"{who}:", *lines, sep="\n    ")
        return "".join(f"({line}) >/dev/null 2>&1 || true\n" for line in lines)

    def step(self):
        idle = [number for number in self.records if number not in self.running]
        kinds = ["owner"] * 2 + ["task"] * 2 * (len(self.running) < 2)
        kinds += ["follow-up"] * 2 + ["review"] * 5 + ["pack"] if idle else []
        kind, number = self.random.choice(kinds), self.random.choice(idle[-2:] or [None])
        # A start waits for every run, so nothing is killed while another goes on.
        is_killed = not self.running and self.random.random() < 0.25
        if kind == "owner":
            self.owner()
        elif kind == "pack":
            self.pack()
        elif kind == "review":
            self.review(number, self.verb_for(number), is_killed=is_killed)
        else:
            self.run(number if kind == "follow-up" else None, is_killed=is_killed)

    def verb_for(self, number):
        likely = {"undone": ["redo"] * 3, "kept": ["undo"] * 3, "none": []}
        verbs = likely.get(self.bench.standing(number), ["keep", "keep", "undo"]) * 5
        verbs += ["ignored"] * 6 * any(is_ignored(e[1]) for e in self.records[number].touched())
        return self.random.choice([*verbs, "keep", "undo", "redo", "ignored"])

    def owner(self):
        self.bench.owner(self.script("owner", OWNERS, 4))
        self.now = self.look()

    def pack(self):
        print("pack")
        self.world.home.set("copies_limit_gb", "0.000001")
        keep_to_cap(self.world.installation)
        for number in filter(self.is_pruned, self.records):
            self.records[number].origin = None
        assert self.look() == self.now

    # Runs

    def run(self, resuming, *, is_killed):
        world, world.now = self.world, time.time()
        if resuming:
            task = world.task(resuming)
            world.context.transact(
                lambda tx: follow_up(tx, AT_THE_TERMINAL, tx.require(Task, task.key), "more")
            )
        claim = world.claim(str(resuming)) if resuming else world.running_task()
        number, start = int(claim.task), self.now
        record, was = self.records.setdefault(number, Record()), self.bench.standing(number)
        print(f"task {number} starts")
        script = self.script("agent", AGENTS, 6)
        state = State.DONE if self.random.random() < 0.8 else State.FAILED
        account = TaskChanges(world.installation, world.task(number))
        seen = self.bench.path.with_name(f"seen-{number}")
        is_killed_midway = is_killed and self.random.random() < 0.4

        def work(arm=None):
            with copy_for_run(account, print) as (copy, view):
                first = Sight.of(view.reach(view.top), self.bench.agent(LOOK, view))
                last = Sight.of(view.reach(view.top), self.bench.agent(script + LOOK, view))
                seen.write_bytes(pickle.dumps((first, last, copy.news)))
                if is_killed_midway:
                    die()
                elif arm:
                    arm()
                else:
                    self.meanwhile(number)
            self.conclude(copy, claim, state)

        if is_killed:
            self.kill(work, account)
        else:
            work()
        first, last, news = pickle.loads(seen.read_bytes())
        if not (resuming or self.has_worktrees):
            assert first.files == start.files
            assert first.folders == start.folders
        record.destroyed |= first.facts() - last.facts()
        record.made |= last.facts() - first.facts()
        if news:  # It was told of conflicts, in which its own version stood for the owner's.
            record.destroyed |= start.facts() - last.facts()
        before = self.now
        self.judge(number, was, "run", is_killed=is_killed)
        if state is not State.DONE or self.has_worktrees or is_killed_midway:
            assert is_killed or self.now == before
            assert self.bench.standing(number) in (was, "waiting") or was == "waiting"
        if not is_killed:
            self.judge_standing(number, was, before, first, last)
        self.maybe_go_back(number)

    def meanwhile(self, number):
        assert self.look() == self.now
        self.running.append(number)
        for _ in range(self.random.choice((0, 0, 1, 2))):
            self.step()
        self.running.remove(number)

    def conclude(self, copy, claim, state):
        outcome = runs.Outcome(state, "Done.", 99)
        outcome = conclude(copy, outcome, lambda _: Decision(id=0, allow=True))
        publish_changes(copy.changes)
        self.world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
        print(f"task {claim.task} is {state}:", outcome.evidence and outcome.evidence.measure.notes)

    def judge_standing(self, number, was, before, first, last):
        standing = self.bench.standing(number)
        written = {
            line
            for kind, path, line in last.facts() - first.facts()
            if kind == "file" and line.startswith("agent") and not is_ignored(path)
        } - {line for _, _, line in first.facts()}
        if self.now != before:
            assert standing == "applied" or was in ("applied", "kept", "waiting")
        if written and standing != "waiting":
            held = self.lines_in_history()
            assert standing == "applied"
            assert written <= held | {line for _, _, line in self.now.facts()}
        if standing == "waiting":
            assert self.now == before

    def lines_in_history(self):
        history = "git log --all -p -m --format=; cd lib && git log --all -p -m --format="
        self.bench.owner(f"({history}) > ../history 2>&1 || true")
        return {line[1:] for line in self.bench.read("../history").splitlines()}

    # Keep, undo, redo and ignored

    def review(self, number, verb, *, is_killed=False):
        """Says whether it was done."""
        if self.world.task(number).state is State.QUEUED:
            self.stop(number)
        was, before, record = self.bench.standing(number), self.now, self.records[number]
        print(f"{verb} {number}, which is {was}")
        if is_killed:

            def work(arm):
                arm()
                with suppress(RingbackError):
                    self.bench.do(verb, number)

            self.kill(work, TaskChanges(self.world.installation, self.world.task(number)))
        else:
            try:
                print("   ", words := self.bench.do(verb, number).words)
            except RingbackError as refusal:
                print("   ", refusal)
                assert "failed (" not in str(refusal)  # noqa: PT017 - either is allowed
                if "its changes are now in your folder" in str(refusal):
                    self.judge(number, was, verb, is_killed=False)
                else:
                    assert (self.look(), self.bench.standing(number)) == (before, was)
                return False
        is_alone, had_brought = record.latest == before, bool(record.brought or record.taken)
        is_undisturbed = self.judge(number, was, verb, is_killed=is_killed)
        standing = self.bench.standing(number)
        if verb == "undo" and self.is_pruned(number):  # Its earlier changes stay.
            assert is_killed or "pruned" in words
            record.taken, record.origin = set(), None
            return True
        if not is_killed and "had nothing left" not in words:
            assert standing == {"keep": "kept", "undo": "undone"}.get(verb, standing)
            if verb == "keep":
                self.judge_commit(record, before, words)
        if verb != "undo" and is_undisturbed and self.now != before:
            if standing == "none":  # What waited has cancelled what the task had brought before.
                assert (verb, was, had_brought) == ("keep", "waiting", True)
                assert is_killed or "took back its earlier" in words
            else:
                assert standing in ("applied", "kept", "waiting")
        if verb == "undo" and standing == "undone" != was:
            if is_undisturbed:
                assert {
                    each for each in record.taken if each[0] in ("file", "folder")
                } <= self.now.facts()
                assert not (is_alone and record.origin) or self.now == record.origin
            record.brought, record.taken, record.origin = set(), set(), None
        elif verb == "undo" and is_undisturbed:
            assert (self.now, standing) == (before, was)
        return True

    def stop(self, number):
        """A run that was killed is queued to carry on, so the owner must stop it to review it."""
        print(f"stop {number}")
        with pytest.raises(RingbackError, match="stop it first"):
            self.bench.do("undo", number)
        self.world.context.transact(
            lambda tx: cancel(tx, tx.require(Task, str(number)), by="the owner")
        )
        assert self.look() == self.now

    def is_pruned(self, number):
        return TaskChanges(self.world.installation, self.world.task(number)).ledger().is_pruned

    def judge_commit(self, record, before, words):
        """It has all the task's lines that are still there, and the owner's only if it says so."""
        now, own = self.now.facts(), places(record.made)
        staged = places(each for each in now if each[0] == "staged")
        for kind, path, line in record.brought & record.made & now:
            if kind == "file" and self.now.files[path][0] != "link" and not is_ignored(path):
                assert (
                    (path, line) in staged or "agent" not in line or line in self.lines_in_history()
                )
        added = staged - places(each for each in before.facts() if each[0] == "staged")
        assert added <= own or "your own earlier edits" in words

    def maybe_go_back(self, number):
        """While nobody else has touched the folder, neither undo nor redo may be refused."""
        record, after, was = self.records[number], self.now, self.bench.standing(number)
        is_alone = record.origin and record.origin != record.latest == after
        if is_alone and self.random.random() < 0.4:
            assert self.review(number, "undo")
            assert self.review(number, "redo")
            assert (self.now, self.bench.standing(number)) == (after, was)

    # Kills

    def kill(self, work, account):
        """The process dies just before it starts a program, or renames or removes a file."""
        is_while_writing = self.random.random() < 0.6
        left = [self.random.randrange(16 if is_while_writing else 80)]
        print(f"killed at {left[0]}", "while writing" * is_while_writing)

        def count(event, _):
            is_a_moment = event in ("subprocess.Popen", "os.rename", "os.remove")
            if is_a_moment and (not is_while_writing or is_mid_step(account)):
                left[0] -= 1
                if left[0] < 0:
                    die()

        if (child := os.fork()) == 0:
            with reporting():
                work(partial(sys.addaudithook, count))
                die()
        assert os.waitpid(child, 0)[1] == signal.SIGKILL

    # The judgement

    def judge(self, number, was, verb, *, is_killed):
        """Says whether the step was left to finish before the owner did anything more."""
        record = self.records[number]
        if was in ("none", "undone") or record.origin == record.latest is not None:
            record.origin = self.now
        elif record.latest != self.now:
            record.origin = None
        is_disturbed = is_killed and self.random.random() < 0.3
        if is_disturbed:
            self.compare(record, verb)
            self.owner()
            record.origin, record.taken = None, set()
        if is_killed:
            recover_changes(self.world.installation)
            take_up_leftovers(self.world.context)
        self.compare(record, verb)
        if is_disturbed:
            record.taken = set()
        record.latest = self.now
        return not is_disturbed

    def compare(self, record, verb):
        before, self.now = self.now, self.look()
        lost, gained = before.facts() - self.now.facts(), self.now.facts() - before.facts()
        allowed = places(record.brought)
        if verb != "undo":
            allowed |= places(each for each in record.destroyed if each[0] != "ref")
            record.taken = (record.taken | (lost - record.brought)) - gained
            record.brought |= gained
        lost = {e for e in lost if e[1:] not in allowed and not e[1].endswith(".ringback-draft")}
        if lost and verb != "run":
            # The index follows a commit. As `git commit FILE` does, keep replaces what was staged.
            held, own = self.lines_in_history(), {e[1] for e in record.touched() if verb != "undo"}
            lost = {e for e in lost if not (e[0] == "staged" and (e[2] in held or e[1] in own))}
        assert lost == set()
        for folder, each in before.repositories.items():
            for name in ("branch", "stash"):
                assert self.now.repositories[folder][name] == each[name]


def is_mid_step(account):
    return (file := account.files / LEDGER).exists() and b'"unfinished": {' in file.read_bytes()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@contextmanager
def reporting():
    """A forked process must never return into pytest."""
    try:
        yield
    finally:
        sys.excepthook(*sys.exc_info())
        sys.stderr.flush()
        os._exit(1)


@pytest.mark.parametrize("seed", sorted({*range(FIRST, LAST + 1), *ONCE_FAILED}))
def test_nothing_of_the_owners_is_lost(bench, seed):
    """Even seeds are mounted, and odd ones moved. A failure prints the story that led to it."""
    bench.world.home.set("mount_copies", str(seed % 2 == 0))
    story = Story(bench, seed)
    story.run(None, is_killed=False)
    for _ in range(STEPS):
        story.step()
    for number in reversed(story.records):
        if bench.standing(number) != "undone":
            story.review(number, "undo")
    bench.owner("git fsck --no-dangling; git -C .git/modules/lib --work-tree=. fsck --no-dangling")

"""Works out the commits of a task's pull request, which hold its own change and nothing else.

The change is merged three ways onto a commit of the remote's. So the owner's branch plays no part,
and a conflict shows that the change rests on work which the remote lacks.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from ringback_local.changes.diff import some_of
from ringback_local.changes.git import Entries, listing
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger, Pushed
from ringback_local.changes.merges import merge
from ringback_local.changes.own_lines import after_commits, as_committed
from ringback_local.changes.records import Differences, Moves, between, side, swapped
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.task import Task

SETTLED = "refs/heads/ringback/settled"
"""The branch of a copy on which an agent leaves its pull request, merged with the base."""

_MOST_SEARCHED = 100
_MARKER = re.compile(r"^(?:<{7}|>{7}) ", re.M)


@dataclass
class Draft:
    """A commit that could be made: its parents, and how it differs from the first of them."""

    parents: list[str]
    step: Differences
    conflicts: list[str] = field(default_factory=list)
    """The files that do not fit. If there are any, the draft is of no use."""


class PullRequestBranch:
    """One task's own change, and how it fits on the commits of a remote."""

    def __init__(self, changes: TaskChanges, history: History, ledger: Ledger, base: str) -> None:
        """`base` is the commit at which the remote has the branch to be merged into."""
        self._changes, self._history, self._ledger, self._base = changes, history, ledger, base
        self._whole = changes.whole(ledger)
        self.moves = self._whole.repositories.get("", Moves(history.branch()))
        self.change = self._own_change()
        """All that the task changed, by the repository's entries."""
        self.tangled = sorted(self.change.keys() & self._whole.tangled)
        """The files in which the owner's lines cannot be told from the task's."""

    def onto(self, commit: str) -> Draft:
        """Drafts a commit of the whole change on top of another."""
        return Draft([commit], *self._merged(self.change, self._history.files_at(commit)))

    def owners_commits(self) -> list[str]:
        """Returns the commit that the task began from, if that is known, and the branch's last."""
        name = self._ledger.branch or self.moves.branch
        began, ended = self.moves.refs.get(name, (None, None))
        refs = self._history.refs()
        found = (began, refs.get(name), ended, refs.get(self.moves.branch))
        return list(dict.fromkeys(filter(None, found)))

    def fork(self) -> str | None:
        """Returns the last commit of the base that the owner's branch has."""
        own = self.owners_commits()
        return self._history.wide.answer("merge-base", self._base, *own) if own else None

    def further(self, tip: str, pushed: Pushed) -> Draft:
        """Drafts the commit that brings the pull request at `tip` up to date with the task.

        It is a merge with the base if the agent has made one, or its work fits only on that.
        """
        files = self._history.files_at(tip)
        if (settled := self._settled(tip)) is not None:
            merged, _ = self._advanced(self._history.files_at(settled), pushed)
            self._require_no_markers(between(files, merged), pushed)
            taken = self._history.wide("merge-base", settled, self._base)
            parents = [tip] if self._history.contains(tip, taken) else [tip, taken]
            return Draft(parents, between(files, merged))
        merged, conflicts = self._advanced(files, pushed)
        plain = Draft([tip], between(files, merged), conflicts)
        rebased = {
            path
            for path, (old, _) in self.change.items()
            if old != pushed.change.get(path, (old,))[0]
        }
        if not (conflicts or rebased) or self._history.contains(tip, self._base):
            return plain
        fork = self._history.wide("merge-base", tip, self._base)
        clashes = merge(self._history.wide, self._history.changed(fork, self._base), merged)[1]
        if left := sorted({*conflicts, *rebased.intersection(clashes)}):
            unsettled = merged | {path: files[path] for path in left if path in files}
            if not (draft := self._with_base(tip, unsettled, left, pushed)).conflicts:
                return draft
        return plain

    def after_merge(self, tip: str | None, pushed: Pushed) -> Draft:
        """Drafts a commit of what the task has done since its pull request was merged.

        If the branch is still there, at `tip`, the commit must descend from that too.
        """
        merged, conflicts = self._advanced(self._history.files_at(self._base), pushed)
        is_apart = tip and not self._history.contains(self._base, tip)
        step = between(self._history.files_at(self._base), merged)
        return Draft([self._base, *([tip] if tip and is_apart and step else [])], step, conflicts)

    def as_pushed(self, tip: str) -> Pushed:
        """Reads what a branch holds of the task, where the ledger has no record of the push."""
        own = set(self._ledger.commits)
        line = self._history.wide("rev-list", "--first-parent", f"-{len(own) + 1}", tip).split()
        began = next((each for each in line if each not in own), None)
        return Pushed(self._history.changed(began, tip), 0)

    def unpublished(self, commit: str) -> list[str]:
        """Lists the files in which the task saw something other than `commit` and its own work."""
        git, fork = self._history.wide.with_variables(GIT_OPTIONAL_LOCKS="0"), self.fork() or commit
        last = ["HEAD"] if self._changes.project.worktrees else []
        differing = git.names("diff-index", "--cached", "--name-only", fork, "--")
        if not last:
            differing += git.names("ls-files", "--modified", "--others", "--exclude-standard")
        files = self._history.files_at(fork, self.change)
        beneath = (path for path, (old, _) in self.change.items() if old != files.get(path))
        return sorted({*beneath, *set(differing).difference(self.change)})

    def earlier_task(self, paths: list[str], commit: str) -> Task | None:
        """Returns the latest other task whose work in these files is here, and not in `commit`."""
        there, seen = self._history.files_at(commit), side(self.change, 0)
        for other in self._others():
            with suppress(RingbackError):
                files = other.ledger().applied.files
                shared = {path: files[path] for path in paths if path in files}
                theirs = as_committed(other.store, self._history, shared, commit) if shared else {}
                in_both = {path: each for path, each in theirs.items() if path in self.change}
                step, conflicts = self._merged(theirs, there)
                is_beneath = in_both and not any(self._merged(in_both, seen))
                if (step and not in_both) or (is_beneath and (step or conflicts)):
                    return other.task
        return None

    def _others(self) -> Iterator[TaskChanges]:
        """Yields the other tasks whose changes are in the project's folder, newest first."""
        changes = self._changes
        tasks = changes.installation.context().read().scan(Task, "all", descending=True)
        for task in islice(tasks, _MOST_SEARCHED):
            is_other = task.project == changes.task.project and task.key != changes.task.key
            if is_other and task.standing in ("applied", "kept"):
                yield TaskChanges(changes.installation, task, changes)

    def _own_change(self) -> Differences:
        """Returns what the task changed, less ignored files and what it took from the base."""
        changes, history, moves = self._changes, self._history, self.moves
        inner = {path: changes.folder.repository_of(path) for path in self._whole.files}
        tracked = {*moves.index, *self._whole.elsewhere}
        untracked = [path for path, inside in inner.items() if not inside and path not in tracked]
        said = history.git.attempt("check-ignore", "-z", "--stdin", given=listing(untracked)).stdout
        ignored = set(said.decode(errors="surrogateescape").split("\0"))
        files = {p: e for p, e in self._whole.files.items() if not (inner[p] or p in ignored)}
        change = as_committed(changes.store, history, files, self._base)
        began, ended = moves.refs.get(self._ledger.branch or moves.branch, (None, None))
        if began and ended and not self._ledger.branch:
            first, last = (history.wide.answer("merge-base", e, self._base) for e in (began, ended))
            change = after_commits(history, change, first, last)[0] if first else change
        change = {path: (old, new) for path, (old, new) in change.items() if old != new}
        return change | self._submodules(set(filter(None, inner.values())))

    def _submodules(self, changed: set[str]) -> Differences:
        """Returns the submodules that the task moved. It raises if a clone could not follow."""
        moved = {
            path: pair
            for path, pair in self.moves.index.items()
            if any(each and each.startswith(SUBMODULE) for each in pair)
        }
        for inside in sorted(changed):
            entry = moved.get(inside[:-1], (None, None))[1]
            history = self._changes.folder.history(inside)
            is_own = history and entry and entry[7:] in self._ledger.commits
            unpushed = ("rev-list", "-1", (entry or "")[7:], "--not", "--remotes")
            if not entry or (history and is_own and history.wide(*unpushed)):
                name = some_of(self._changes.named([inside[:-1]]))
                raise RingbackError(f"it changes the submodule {name}; keep it and push that first")
        return moved

    def _merged(self, change: Differences, files: Entries) -> tuple[Differences, list[str]]:
        return merge(self._history.wide, change, files, "close")

    def _advanced(self, files: Entries, pushed: Pushed) -> tuple[Entries, list[str]]:
        """Returns `files` with what the task has changed since a push, and those that conflict."""
        files, conflicts = dict(files), []
        for path in sorted(pushed.change.keys() | self.change.keys()):
            then, now = pushed.change.get(path), self.change.get(path)
            if then == now:
                continue
            if then and now and then[0] == now[0]:
                steps = [(then[1], now[1])]
            else:  # It now starts from another version of the file.
                steps = [each for each in (then and (then[1], then[0]), now) if each]
            entry = files.get(path)
            if path in pushed.tidied and entry == pushed.tidied[path][1]:
                entry = pushed.tidied[path][0]  # The hook will tidy it again.
            for each in steps:
                step, clashes = self._merged({path: each}, {path: entry} if entry else {})
                entry = step[path][1] if step else entry
                if clashes:
                    conflicts.append(path)
                    break
            else:
                _put(files, {path: (None, entry)})
        return files, conflicts

    def _with_base(self, tip: str, files: Entries, left: list[str], pushed: Pushed) -> Draft:
        """Drafts a merge of the base, in which the files `left` take the task's whole change."""
        history = self._history
        fork, based = history.wide("merge-base", tip, self._base), history.files_at(self._base)
        forked, rest = history.files_at(fork), dict(files)
        _put(rest, self._merged(swapped(_only(pushed.tidied, left)), rest)[0])
        _put(rest, self._merged(swapped(_only(pushed.change, left)), rest)[0])
        conflicts = [
            path for path in left if rest.get(path) != forked.get(path)
        ]  # Not all its own.
        own, clashes = self._merged(_only(self.change, left), based)
        incoming = {path: each for path, each in between(forked, based).items() if path not in left}
        step, more = self._merged(incoming, files)
        _put(files, step | {path: (None, based.get(path)) for path in left} | own)
        step = between(history.files_at(tip), files)
        return Draft([tip, self._base], step, sorted({*conflicts, *clashes, *more}))

    def _settled(self, tip: str) -> str | None:
        """Returns the agent's merge with the base, if it made one of the pull request as it is."""
        settled = self._ledger.settled
        return settled if settled and self._history.contains(settled, tip) else None

    def _require_no_markers(self, step: Differences, pushed: Pushed) -> None:
        """Raises if a merge has left conflict markers in one of the task's files."""

        def markers(entry: str | None) -> int:
            is_file = entry and entry.startswith("100")
            text = self._history.wide("cat-file", "blob", entry[7:]) if entry and is_file else ""
            return len(_MARKER.findall(text))

        both = _only(step, list(pushed.change))
        if marked := [path for path, (old, new) in both.items() if markers(new) > markers(old)]:
            names = some_of(self._changes.named(marked))
            raise RingbackError(f"its merge has conflict markers left in {names}")


def _only(change: Differences, paths: list[str]) -> Differences:
    return {path: change[path] for path in paths if path in change}


def _put(files: Entries, step: Differences) -> None:
    """Gives `files` the entries that a step ends with."""
    for path, (_, new) in step.items():
        if new:
            files[path] = new
        else:
            files.pop(path, None)

"""Turns what a task did in its copy's repositories into moves for the owner's."""

from collections.abc import Iterable
from pathlib import Path

from ringback_local.changes.diff import some_of
from ringback_local.changes.folder import STASH
from ringback_local.changes.git import Git
from ringback_local.changes.history import SUBMODULE, copy_large_files, objects_of
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import merge
from ringback_local.changes.messages import Messages
from ringback_local.changes.own_lines import commit_leftovers
from ringback_local.changes.pull_request_branch import SETTLED
from ringback_local.changes.records import Delta, Differences, Moves, between, short, side
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies import git_folders
from ringback_local.copies.git_folders import RepositoryState
from ringback_local.copies.mirror import Mirror
from ringback_local.copies.remotes import Remotes
from ringback_runtime.errors import RingbackError


class Commits:
    """Reads what a task did in one repository of its copy, and adds that to the run's delta.

    The delta starts with only the changed files.
    """

    def __init__(
        self, changes: TaskChanges, ledger: Ledger, delta: Delta, remotes: Remotes, mirror: Mirror
    ) -> None:
        self._changes, self._ledger, self._delta, self._mirror = changes, ledger, delta, mirror
        self._remotes, self._history, self._inside = remotes, remotes.history, remotes.inside
        self.notes: list[str] = []
        self.is_unfinished = False
        """Whether the task left a merge or the like under way."""

    def collect(self, own: Path, began: RepositoryState, first_index: Path) -> None:
        """Records the refs, index entries and commits that changed in the git folder `own`.

        `began` and `first_index` are its state and index at the start. The owner's remote-tracking
        branches are also moved, to match what the task pushed.
        """
        moves = self._delta.repositories[self._inside] = Moves(began.branch)
        if (ended := git_folders.read(own)) is None:
            self._note_not_applied(f"removed {self._inside}.git")
            self._note_discards(began)
            return
        self.is_unfinished = ended.is_midway and not began.is_midway
        if ended.controls != began.controls:
            self._note_not_applied("changed git's hooks or remotes")
        refs = between(began.refs, ended.refs)
        head = refs.pop("HEAD", None)
        if not self._inside and ended.branch != SETTLED and (merged := refs.pop(SETTLED, None)):
            self._take_settled(merged[1], own, began)
        for name in refs.keys() - ended.refs.keys():
            self._note_not_applied(
                "dropped a stash" if name.startswith(STASH) else f"deleted {short(name)}"
            )
        # A submodule follows its commit, whatever branch that was made on.
        has_switched = ended.branch != began.branch and not (
            self._inside and began.branch == "HEAD"
        )
        moves.refs = self._its_own(refs)
        if head and head[1] and (ended.branch if has_switched else began.branch) == "HEAD":
            moves.refs["HEAD"] = head
        try:
            if not has_switched:
                moves.index = self._staged(first_index, own / "index")
            self._history.keep(self._objects_in(own), objects_of(moves, 1), began.refs.values())
        except RingbackError as error:
            self.notes.append(f"Its repository was damaged, so only its files count: {error}.")
            moves.refs, moves.index = {}, {}
            return
        copy_large_files(own / "lfs", self._history.kept / "lfs")
        if not self._inside:
            self._ledger.branch = ended.branch if has_switched and ended.branch != "HEAD" else None
        if has_switched and "HEAD" in ended.refs:
            self._commit_leftovers(moves, began, ended)
        if moves.refs:
            self._note_commits(moves, began)
        self._note_discards(began)
        self._remotes.pass_on_pushes()

    def owners_edits_in(self, tips: list[str], began: RepositoryState) -> list[str]:
        """Lists the files in which the task's commits hold the owner's uncommitted edits.

        It looks at the commits up to `tips`, which may be about to be pushed.
        """
        history, found = self._history, set(self._ledger.swept_up)
        for tip in tips:
            if own := self._made(tip, began):
                found.update(self._owners_among(history.changed(self._fork(tip, own), tip), began))
        return sorted(found)

    def _objects_in(self, own: Path) -> Git:
        """Returns a `Git` that reads just the objects that the git folder `own` could."""
        return self._remotes.seeing(own / "objects", self._remotes.objects)

    def _take_settled(self, commit: str | None, own: Path, began: RepositoryState) -> None:
        """Keeps the agent's merge for its pull request. The owner's repository gets no branch."""
        history, source = self._history, self._objects_in(own)
        try:
            history.keep(source, filter(None, [commit]), began.refs.values())
            if commit and self._owners_among(history.changed(f"{commit}^", commit), began):
                raise RingbackError("it holds your own uncommitted edits")
            self._ledger.settled = commit
        except RingbackError as error:
            self.notes.append(f"I left out its merge for the pull request, because {error}.")

    def _note_not_applied(self, did: str) -> None:
        """Notes, once, something that the task did in its copy and that is not applied."""
        if (note := f"It {did} in its copy; yours is untouched.") not in self.notes:
            self.notes.append(note)

    def _its_own(self, refs: Differences) -> Differences:
        """Filters changed refs, leaving out deleted ones and tags that came with a fetch."""
        theirs = {each for each in self._remotes.listed() if " refs/tags/" in each}
        return {
            n: (old, new) for n, (old, new) in refs.items() if new and f"{new} {n}" not in theirs
        }

    def _staged(self, first: Path, last: Path) -> Differences:
        """Returns the entries that differ between two index files, less conflicts and `.git`."""
        if not last.is_file() or (first.exists() and first.read_bytes() == last.read_bytes()):
            return {}
        before, after = (self._history.wide.with_variables(GIT_INDEX_FILE=e) for e in (first, last))
        unmerged = after.unmerged()
        return {
            path: (old, new)
            for path, (old, new) in between(before.staged(), after.staged()).items()
            if path not in unmerged and ".git" not in path.casefold().split("/")
        }

    def _own_files(self) -> Differences:
        """Returns the delta's files that are in this repository, by their paths within it."""
        folder, files = self._changes.folder, self._delta.files
        own = (path for path in files if folder.repository_of(path) == self._inside)
        return {path.removeprefix(self._inside): files[path] for path in own}

    def _commit_leftovers(
        self, moves: Moves, began: RepositoryState, ended: RepositoryState
    ) -> None:
        """Commits the task's uncommitted files to the branch that it switched to.

        They leave the delta's files, since the owner's folder stays on its own branch.
        """
        changed, tip, store = self._own_files(), ended.refs["HEAD"], self._changes.store
        start, words = began.refs.get("HEAD"), Messages(self._changes, self._history).leftovers
        made, mixed = commit_leftovers(store, self._history, changed, start, tip, words)
        self._ledger.swept_up += [self._inside + path for path in mixed]
        if made != tip:
            moves.refs[ended.branch] = (began.refs.get(ended.branch), made)
        if ended.branch == "HEAD" and not self._made(made, began):
            moves.refs.pop("HEAD", None)  # It only looked at an earlier commit.
        self._leave_out_folders_and_modes()
        for path in changed:
            del self._delta.files[self._inside + path]
        if moves.refs:
            self.notes.append(f"It switched to {short(ended.branch)}; your folder did not.")

    def _leave_out_folders_and_modes(self) -> None:
        """Takes this repository's folders and permissions out of the delta, and notes the loss."""
        delta, folder = self._delta, self._changes.folder
        lost = {*side(delta.empty_folders(), 1), *delta.modes}
        own = {p for p in (*delta.folders, *delta.modes) if folder.repository_of(p) == self._inside}
        for path in own:
            delta.folders.pop(path, None)
            delta.modes.pop(path, None)
        if names := self._changes.named(sorted(lost & own)):
            self.notes.append(
                f"A branch holds no empty folders or permissions, so I left out {some_of(names)}."
            )

    def _note_commits(self, moves: Moves, began: RepositoryState) -> None:
        """Records the task's own commits, and any edits of the owner's that they hold.

        Files that they change on other branches go into the delta's `elsewhere`.
        """
        history = self._history
        here = moves.refs.get(began.branch, (None, None))[1]
        for name, tip in side(moves.refs, 1).items():
            if name.startswith((STASH, "refs/tags/")) or not (own := self._made(tip, began)):
                continue
            self._ledger.commits += own
            changed = history.changed(self._fork(tip, own), tip)
            changed = {path: each for path, each in changed.items() if not _is_submodule(each)}
            self._ledger.swept_up += self._owners_among(changed, began)
            if name != began.branch and not (here and history.contains(here, tip)):
                for path, pair in changed.items():
                    old, new = (e and self._changes.store.take_from(history.wide, e) for e in pair)
                    self._delta.elsewhere[self._inside + path] = (old, new)

    def _note_discards(self, began: RepositoryState) -> None:
        """Adds a note if the task threw away uncommitted work of the owner's.

        After `git reset --hard` or `git clean`, "edited" and "removed" would hide the loss.
        """
        history, store, head = self._history, self._changes.store, began.refs.get("HEAD")
        files, mine = self._own_files(), self._ledger.applied.files
        moved = set(side(files, 1).values())
        was = side({p: each for p, each in files.items() if self._inside + p not in mine}, 0)
        was = {path: entry for path, entry in was.items() if entry not in moved}
        committed = history.files_at(head, was) if was else {}
        edits: Differences = {
            path: (old and store.take_from(history.wide, old), new)
            for path, (old, new) in between(committed, was).items()
            if new and not _is_submodule([old])
        }
        # An edit is gone if making it again would change something.
        lost, unclear = merge(store.git, edits, side(files, 1), "close")
        if removed := {path: was[path] for path in unclear if not files[path][1]}:
            as_git_sees = history.as_committed(store, removed, head)
            lost |= {p: edits[p] for p in removed if as_git_sees[p] != committed.get(p)}
        if names := self._changes.named([self._inside + path for path in sorted(lost)]):
            self.notes.append(f"It took out uncommitted work of yours, in {some_of(names)}.")

    def _made(self, tip: str, began: RepositoryState) -> list[str]:
        """Lists the commits up to `tip` that the task made, and neither found nor fetched."""
        known = [*began.refs.values(), *self._remotes.fetched()]
        return self._history.commits(tip, known, self._remotes.objects)

    def _fork(self, tip: str, own: list[str]) -> str | None:
        """Returns the commit that the task's `own` commits build on, following first parents."""
        line = self._history.wide("rev-list", "--first-parent", f"-{len(own) + 1}", tip).split()
        return next((each for each in line if each not in set(own)), None)

    def _owners_among(self, changed: Differences, began: RepositoryState) -> list[str]:
        """Lists the committed files in `changed` that hold the owner's uncommitted edits.

        `git add -A` takes the owner's uncommitted work too, and earlier tasks'.
        """
        history, head = self._history, began.refs.get("HEAD")
        mine = self._ledger.applied.files
        found = {
            path: entry for path in changed if (entry := self._mirror.entry(self._inside + path))
        }
        was, committed = (
            history.as_committed(self._changes.store, found, head),
            history.files_at(head, found),
        )
        edited = between({path: committed[path] for path in was if path in committed}, was)
        # A commit holds an edit if making that edit again would change nothing.
        again, _ = merge(history.wide, edited, side(changed, 1), "close")
        held = (self._inside + path for path in edited if path not in again)
        return [path for path in held if path not in mine]


def _is_submodule(entries: Iterable[str | None]) -> bool:
    """Returns whether any of these entries is a submodule."""
    return any(each and each.startswith(SUBMODULE) for each in entries)

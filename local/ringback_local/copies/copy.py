"""Makes a task's copy of the owner's folder, shows it to a run, and reads back what changed."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from stat import S_IWUSR

from pydantic import TypeAdapter

from ringback_local.changes.diff import some_of
from ringback_local.changes.folder import Folder
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.records import Delta, Differences, Moves
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.copies import git_folders, ignored
from ringback_local.copies.agent_files import agent_files
from ringback_local.copies.caches import caches_for
from ringback_local.copies.commits import Commits
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.git_folders import RepositoryState
from ringback_local.copies.git_proxy import GitProxy
from ringback_local.copies.mirror import IGNORED, Changed, Mirror, repoint, with_folders_unlocked
from ringback_local.copies.remotes import Remotes
from ringback_local.copies.resumption import resume
from ringback_local.copies.shared_history import SharedHistory
from ringback_local.copies.slots import RUN, abilities
from ringback_local.copies.stamper import stamping
from ringback_local.copies.stamps import stamp
from ringback_local.copies.survey import Survey, git_for, survey
from ringback_local.copies.trees import make_way, remove, unlock
from ringback_local.copies.view import View, holding
from ringback_local.machine import guarded_files
from ringback_local.machine.claude_desk import desk_in
from ringback_local.machine.guarded_files import ToolError
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import locking, make_directory
from ringback_runtime.tasks.audience import audience_of

OWN_LAYER = "layer"
"""Where in its slot a copy keeps changes to ignored files that are not, or not yet, a task's."""
SNAPSHOT = "snapshot"
"""Where a `Snapshot` keeps them, as they were when it was taken."""

Approve = Callable[[str, str, list[str]], AbstractContextManager[None]]
"""Asks the owner about a push, given its command, a remark and its commits. It raises on a no."""


@dataclass
class Beginning:
    """A copy's state at the start of a run, saved so that it can be read back even after a kill."""

    task: str
    at: float = field(default_factory=time.time)
    digest: int | None = None
    is_moved: bool = False
    is_shared: bool = False
    """Whether it is a group's or the API's, and so reads a `SharedHistory`."""
    layers: list[str] = field(default_factory=list)
    repositories: dict[str, RepositoryState] = field(default_factory=dict)


BEGINNING = TypeAdapter(Beginning)


class Copy:
    """One task's copy of the owner's folder, held in a reusable folder called a slot."""

    def __init__(self, changes: TaskChanges, slot: Path, began: Beginning) -> None:
        self.changes, self.slot, self.began = changes, slot, began
        self.mirror = Mirror(slot, changes.store)
        self.tree = self.mirror.tree
        self.found = Survey()
        self.news: list[str] = []
        """Sentences for the agent, on how its earlier work fitted into this copy."""
        self.conflicts: list[str] = []
        """The files in which the task's earlier work conflicts with the owner's."""
        self.notes: list[str] = []
        """Sentences for the owner, which are complete once the copy has been read back."""
        self._served: dict[str, Remotes] = {}
        """What the git proxy uses for each repository."""
        installation, self._top = changes.installation, changes.folder.top
        self._places = installation.places(self._top)
        self._bubblewrap, self.can_layer = (
            abilities(installation.copies, changes.folder.environment["PATH"])
            if installation.context().settings.mount_copies
            else (None, False)
        )

    def make(self, ledger: Ledger, layer: Path, change: Delta) -> None:
        """Fills the slot with the owner's folder as it is now, and applies `change` to it.

        The ignored files that the task changed earlier are restored from `layer`.
        """
        changes = self.changes
        with locking(changes.store.folder, is_shared=True):  # No change is half in the folder.
            self.found = survey_owners_folder(
                changes, ledger, self.mirror.files, can_layer=self.can_layer
            )
            self.mirror.match(self._top, self.found, is_moved=not self._bubblewrap)
            for name in ("borrowed", "remotes", "indexes"):
                remove(self.slot / name)
            for inside in self.found.repositories:
                self._add_repository(inside, change.repositories.get(inside))
        self.began.layers, self.began.digest = self.found.layers, self.found.digest
        self.began.is_moved = not self._bubblewrap
        fresh = replace(changes.folder, top=self.tree, may_sign=None)
        if changes.project.worktrees and not changes.task.desk_session:
            self._go_back_to_last_commit(fresh)
        for inside in self.found.repositories:
            own = self.tree / inside / ".git"
            if (own / "index").exists():
                shutil.copyfile(own / "index", self._first_index(inside))
            if state := git_folders.read(own):
                self.began.repositories[inside] = state
            self._write_alternates(inside, is_mounted=False)  # Reading it removed the list.
        self.news, self.conflicts = resume(changes, fresh, ledger, with_folders_unlocked(change))
        for inside in self.found.repositories:
            self._write_alternates(inside, is_mounted=bool(self._bubblewrap))
        restored = ignored.restore(layer, ledger.removed, self.tree, self.began.layers)
        if self.began.is_moved:
            for path in restored:
                repoint(self.tree / path, self._top, self.tree)
        self.mirror.lock_folders(change)

    @contextmanager
    def shown(self, layer: Path, approve: Approve) -> Iterator[View]:
        """Mounts the copy if it can, starts its git proxy, and yields the task's view of it."""
        changes, top = self.changes, self._top if self._bubblewrap else self.tree
        remotes = self._served = {each: self._remotes(each) for each in self.began.repositories}

        def approve_push(
            command: str, inside: str, tips: list[str]
        ) -> AbstractContextManager[None]:
            changes = self.changes
            commits = Commits(changes, changes.ledger(), Delta(), remotes[inside], self.mirror)
            names = changes.named(commits.owners_edits_in(tips, self.began.repositories[inside]))
            return approve(
                command,
                f"It holds your own uncommitted edits to {some_of(names)}." if names else "",
                tips,
            )

        may_sign = not (changes.is_groups or changes.task.review)
        proxy = GitProxy(
            changes.installation,
            self.tree,
            remotes,
            approve_push,
            may_sign=may_sign,
            is_round=changes.task.ends_with_round,
        )
        borrowed = [make_directory(self.slot / "borrowed")]
        for each in remotes.values():
            objects = each.source / "objects"
            if each.shared or not self._bubblewrap:
                borrowed += filter(Path.exists, (objects, objects.with_name("lfs")))
            if (listed := objects / "info/alternates").exists():
                borrowed += [objects / line for line in listed.read_text().splitlines()]
        mounted = self._mounted_folders()
        try:
            with ExitStack() as stack:
                holder = None
                if self._bubblewrap:
                    holder = stack.enter_context(holding(self._bubblewrap, [*self._mounts(layer)]))
                yield View(
                    project=top / changes.path.relative_to(self._top),
                    top=top,
                    original=self._top,
                    holder=holder,
                    owners=self.slot / "owners" if holder else None,
                    caches=caches_for(changes, self.slot),
                    has_downloads=not changes.is_limited,
                    borrowed=borrowed,
                    programs=stack.enter_context(proxy.opened(changes.folder.environment["PATH"])),
                    withheld=[top / path for path in self.found.withheld],
                    agent_files=agent_files(
                        self._top, self.found, is_shared=changes.task.involves_others
                    ),
                )
        finally:
            self.notes += proxy.notes
            if names := changes.named(sorted(dict(mounted - self._mounted_folders()))):
                self.notes.append(
                    f"You replaced {some_of(names)} while it ran, so it and its check may have"
                    " found nothing there."
                )

    def pass_to(self, changes: TaskChanges) -> None:
        """Makes this the copy of another task, or a later run, for which it would be the same."""
        self.changes, self.began.task = changes, changes.files.name
        self._served.update({inside: self._remotes(inside) for inside in self._served})

    def lend(self, path: str) -> None:
        """Puts a withheld credential file into the copy, once the owner has allowed that.

        The task may be running, so no link is followed.
        """
        if os.path.lexists(self.tree / path):  # It has been lent, or the task has made its own.
            return
        self.changes.installation.lent.add(source := self._top / path)
        try:
            with _writable((self.tree / path).parent):
                guarded_files.write(self.tree / path, source.read_bytes(), like=self.slot / RUN)
        except (OSError, ToolError):
            return  # The agent finds that out when it opens the file.
        self.mirror.files[path] = (0, stamp((self.tree / path).lstat()), IGNORED, 0)
        self.mirror.save()
        with self.changes.opened() as ledger:
            ledger.lent.append(path)

    @property
    def git(self) -> Git:
        """A `Git` that reads the copy's files with the owner's settings, and none of the task's."""
        git = git_for(self.changes.folder, "").within(self.tree)
        return replace(git, folder=self.tree / self.changes.path.relative_to(self._top))

    @property
    def workspace_cache(self) -> Path:
        """Where the index of the copy's code is kept, so that the slot's next task has it too."""
        return self.slot / "workspace"

    def changed(self) -> Delta:
        """Returns the copy's changed files and folders so far. It is safe during the run."""
        return self.compare().delta

    def changed_files(self) -> Differences:
        return self.changed().files

    def read_back(self) -> None:
        """Records all that the task did in its ledger, as waiting, and then clears the slot."""
        changes, layer = self.changes, ignored.layer_of(self.changes)
        if (own := self.slot / OWN_LAYER).exists():
            remove(layer)
            own.rename(make_directory(layer.parent) / layer.name)
        found = self.compare()
        with changes.opened() as ledger:
            delta, ledger.is_midway, ledger.refusal = found.delta, False, ""
            ledger.started_from = self.began.digest
            ledger.started_with = changes.project.model_dump_json()
            for inside, began in self.began.repositories.items():
                if changes.folder.history(inside):
                    commits = Commits(changes, ledger, delta, self._remotes(inside), self.mirror)
                    commits.collect(self.tree / inside / ".git", began, self._first_index(inside))
                    self.notes += commits.notes
                    ledger.is_midway |= commits.is_unfinished
            ignored.set_apart(layer, self.tree, found.ignored_written, self.began.layers)
            if self.began.is_moved:
                for path in found.ignored_written:
                    repoint(layer / path, self.tree, self._top)
            ledger.removed = ignored.without_caches(found.ignored_gone, self._top)
            left, built = ignored.tidy(layer, self._top)
            if not ledger.ignored:
                ledger.ignored_since = self.began.at
            ledger.ignored = found.outermost([*left, *ledger.removed])
            ledger.waiting = delta
        if names := changes.named(built):
            self.notes.append(f"What it built in {some_of(names)} was not kept.")
        if names := changes.named(found.still_private):
            self.notes.append(f"I kept {some_of(names)} as private as before.")
        (self.slot / RUN).unlink()
        self.clear(found.changed)

    def clear(self, changed: Changed | None = None) -> None:
        """Removes the task's changes and git folders from the slot, leaving the rest for reuse."""
        for inside in self.began.repositories:
            if (own := self.tree / inside / ".git").parent.resolve() == own.parent:
                if os.path.lexists(own):
                    unlock(own.parent, own.parent.lstat())
                remove(own)
        self.mirror.sweep(changed or self.mirror.look(()))
        for name in ("borrowed", "remotes", "indexes", "work", OWN_LAYER, SNAPSHOT):
            remove(self.slot / name)

    def _mounted_folders(self) -> set[tuple[str, int]]:
        """Returns the owner's folders that are mounted as overlays, each with its inode.

        A mount does not follow a folder that is made afresh, which a new inode reveals.
        """
        folders = (each for each in self.began.layers if (self._top / each).exists())
        return {(each, (self._top / each).stat().st_ino) for each in folders}

    def compare(self) -> Comparison:
        """Returns how the copy's files differ from those at the start of its run."""
        return Comparison(
            self.changes.folder,
            self.mirror,
            self.began.repositories,
            self.began.at,
            self._places.private,
        )

    def _remotes(self, inside: str) -> Remotes:
        """Returns the `Remotes` that fetches and pushes for the repository at `inside`."""
        history, name = self.changes.folder.history(inside), name_for(Path(inside))
        if history is None:
            raise RingbackError(f"{self._top / inside} is no longer a repository")
        fetched = make_directory(self.slot / "borrowed" / name / "fetched/pack").parent
        folder = self.slot / "shared-history" / name
        shared = SharedHistory(history, folder) if self.began.is_shared else None
        desk = desk_in(self.changes.installation.environment, self.changes.project.path)
        return Remotes(history, inside, self.slot / "remotes" / name, fetched, shared, desk.route)

    def _first_index(self, inside: str) -> Path:
        """Returns where a repository's index from the start of the run is saved."""
        return make_directory(self.slot / "indexes") / name_for(Path(inside))

    def _add_repository(self, inside: str, earlier: Moves | None) -> None:
        """Gives the copy its own git folder for the owner's repository at `inside`."""
        own, remotes, only = self.tree / inside / ".git", self._remotes(inside), None
        if remotes.shared:
            remotes.shared.update(self.changes.folder.task_branch, earlier)
            only = remotes.shared.refs()
        git_folders.build(remotes.history, own, inside, only, may_sign=not self.changes.is_groups)
        self._write_alternates(inside, is_mounted=False)
        if not self._bubblewrap:
            for hook in own.glob("hooks/*"):
                repoint(hook, self._top, self.tree)

    def _write_alternates(self, inside: str, *, is_mounted: bool) -> None:
        """Lets one of the copy's repositories read the owner's objects, and fetched ones.

        A mounted copy covers the owner's repository, whose objects are then shown in the slot.
        """
        remotes = self._remotes(inside)
        owners = remotes.objects.parent if is_mounted and not remotes.shared else remotes.source
        listed = os.fsencode(f"{owners}/objects\n{remotes.objects}\n")
        (make_directory(self.tree / inside / ".git/objects/info") / "alternates").write_bytes(
            listed
        )

    def _mounts(self, layer: Path) -> Iterator[str]:
        """Yields bubblewrap's arguments to mount the copy and its overlays at the owner's path."""
        top = self._top
        for inside in () if self.began.is_shared else self.began.repositories:
            remotes = self._remotes(inside)
            for name in ("objects", "lfs"):
                shown = remotes.objects.with_name(name)
                yield from ("--ro-bind-try", f"{remotes.history.folders[1]}/{name}", str(shown))
        yield from ("--ro-bind", str(top), str(make_directory(self.slot / "owners")))
        yield from ("--bind", str(self.tree), str(top))
        for number, folder in enumerate(self.began.layers):
            make_way(self.tree, folder)
            upper = make_way(make_directory(layer), folder)
            work = make_directory(self.slot / "work" / str(number))
            yield from (
                "--overlay-src",
                str(top / folder),
                "--overlay",
                str(upper),
                str(work),
                str(top / folder),
            )
        # A driver goes on importing Ringback's code after it has entered the copy.
        for path in self._places.installed:
            if path.is_relative_to(top) and path.is_dir():
                make_way(self.tree, str(path.relative_to(top)))
                yield from ("--ro-bind", str(path), str(path))

    def _go_back_to_last_commit(self, fresh: Folder) -> None:
        """Drops the owner's uncommitted work from the copy, for a project that sets `worktrees`."""
        for inside in self.found.repositories:
            if (history := fresh.history(inside)) and "HEAD" in history.refs():
                require_safe_git(self.changes.installation, self._top / inside)
                history.git("reset", "--hard", "--quiet")
                for path in history.git.names("ls-files", "--others", "--exclude-standard"):
                    if path[-1] != "/" and inside + path not in self.found.ignored:
                        remove(self.tree / inside / path)
        self.mirror.adopt(self.mirror.look(self.found.repositories))


def survey_owners_folder(
    changes: TaskChanges, ledger: Ledger, expected: Iterable[str] = (), *, can_layer: bool = True
) -> Survey:
    """Surveys the owner's folder as it is now, with the credential files this task may have.

    `expected` is a guess at its files, which only makes this quicker.
    """
    top, installation = changes.folder.top, changes.installation
    places = installation.places(top)
    readable = [places.forms(each, changes.path)[0] for each in changes.project.readable]
    lent = [*readable, *(top / each for each in ledger.lent)]

    def is_lent(path: str) -> bool:
        if found := any(map((top / path).is_relative_to, lent)):
            installation.lent.add(top / path)
        return found

    only = f"{changes.path.relative_to(top)}/" if changes.is_limited and changes.path != top else ""
    own = ledger.applied.files
    with stamping(top, expected) as stamps_of:
        return survey(
            changes.folder,
            places,
            is_lent,
            stamps_of,
            can_layer=can_layer,
            own=own,
            only=only,
            is_shared=is_shared(changes),
        )


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    """Lets the block write in a copy's folder, even a read-only one. No link is followed."""
    with ExitStack() as stack:
        reached = stack.enter_context(guarded_files.folder_at(folder, makes=True))
        stack.callback(os.close, opened := os.open(".", os.O_RDONLY, dir_fd=reached))
        if not (mode := os.fstat(opened).st_mode) & S_IWUSR:
            os.fchmod(opened, mode | S_IWUSR)
            stack.callback(os.fchmod, opened, mode)
        yield


def is_shared(changes: TaskChanges) -> bool:
    """Returns whether a group or the API has had a say in the task, even if it is private now."""
    return changes.is_groups or audience_of(changes.task) is not None

"""The life of one copy: made from the owner's folder, shown to a run, and read back."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from ringback_local.changes.apply import Conflict
from ringback_local.changes.diff import some_of
from ringback_local.changes.folder import Folder
from ringback_local.changes.git import Git
from ringback_local.changes.ledger import Ledger, load
from ringback_local.changes.records import Delta, Differences
from ringback_local.changes.task_changes import TaskChanges, require_safe_git
from ringback_local.copies import git_folders, ignored
from ringback_local.copies.commits import Commits
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.git_folders import Standing
from ringback_local.copies.git_proxy import GitProxy
from ringback_local.copies.mirror import IGNORED, Changed, Mirror, repoint
from ringback_local.copies.remotes import Remotes
from ringback_local.copies.resumption import resume
from ringback_local.copies.slots import RUN, abilities, slots_in, take_slot
from ringback_local.copies.stamper import stamping
from ringback_local.copies.stamps import stamp
from ringback_local.copies.survey import Survey, git_for, survey
from ringback_local.copies.trees import make_way, remove
from ringback_local.copies.view import View, holding
from ringback_local.machine import guarded_files as guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import locking, make_directory, replace_file

Approve = Callable[[str, str], None]
"""Puts a command to the owner, with a remark, and raises unless they say yes."""


@dataclass
class Beginning:
    """What is needed to read a copy back, even after a kill."""

    task: str
    at: float = field(default_factory=time.time)
    digest: int | None = None
    is_moved: bool = False
    layers: list[str] = field(default_factory=list)
    repositories: dict[str, Standing] = field(default_factory=dict)


BEGINNING = TypeAdapter(Beginning)


class Copy:
    def __init__(self, account: TaskChanges, slot: Path, began: Beginning) -> None:
        self.account, self.slot, self.began = account, slot, began
        self.mirror = Mirror(slot, account.store)
        self.tree = self.mirror.tree
        self.found = Survey()
        self.news: list[str] = []
        """For the agent, on how its earlier work fitted into this copy."""
        self.conflicts: list[str] = []
        """The files in which that work and the owner's have yet to be reconciled."""
        self.notes: list[str] = []
        """For the owner, once it has been read back."""
        installation, self._top = account.installation, account.folder.top
        self._places = installation.places(self._top)
        self._bubblewrap, self._can_layer = (
            abilities(installation.copies, account.folder.environment["PATH"])
            if installation.context().settings.mount_copies
            else (None, False)
        )

    def make(self, ledger: Ledger, layer: Path, change: Delta) -> None:
        """A copy of the owner's folder as it is now, with `change` and the task's ignored files."""
        account = self.account
        with locking(account.store.folder, is_shared=True):  # No change is half in the folder.
            self.found = look_at(account, ledger, self.mirror.files, can_layer=self._can_layer)
            self.mirror.match(self._top, self.found, is_moved=not self._bubblewrap)
            for name in ("borrowed", "remotes", "indexes"):
                remove(self.slot / name)
            for inside in self.found.repositories:
                self._add_repository(inside)
        self.began.layers, self.began.digest = self.found.layers, self.found.digest
        self.began.is_moved = not self._bubblewrap
        fresh = replace(account.folder, top=self.tree)
        if account.project.worktrees:
            self._go_back_to_last_commit(fresh)
        for inside in self.found.repositories:
            own = self.tree / inside / ".git"
            if (own / "index").exists():
                shutil.copyfile(own / "index", self._first_index(inside))
            if standing := git_folders.read(own):
                self.began.repositories[inside] = standing
            self._lend_objects(inside, is_mounted=False)  # Reading it removed the list.
        self.news, self.conflicts = resume(account, fresh, ledger, change)
        for inside in self.found.repositories:
            self._lend_objects(inside, is_mounted=bool(self._bubblewrap))
        restored = ignored.restore(layer, ledger.removed, self.tree, self.began.layers)
        for path in restored if self.began.is_moved else ():
            repoint(self.tree / path, self._top, self.tree)

    @contextmanager
    def shown(self, layer: Path, approve: Approve) -> Iterator[View]:
        account, top = self.account, self._top if self._bubblewrap else self.tree
        remotes = {inside: self._remotes(inside) for inside in self.began.repositories}

        def approve_push(command: str, inside: str, tips: list[str]) -> None:
            commits = Commits(account, account.ledger(), Delta(), remotes[inside], self.mirror)
            names = account.named(commits.owners_edits_in(tips, self.began.repositories[inside]))
            approve(
                command,
                f"It holds your own uncommitted edits to {some_of(names)}." if names else "",
            )

        door = GitProxy(account.installation, self.tree, remotes, approve_push)
        borrowed = [make_directory(self.slot / "borrowed")]
        for each in remotes.values():
            objects = each.history.folders[1] / "objects"
            borrowed += (
                [] if self._bubblewrap else filter(Path.exists, (objects, objects.with_name("lfs")))
            )
            if (listed := objects / "info/alternates").exists():
                borrowed += [objects / line for line in listed.read_text().splitlines()]
        mounted = self._mounted_folders()
        try:
            with ExitStack() as stack:
                holder = self._bubblewrap and holding(self._bubblewrap, [*self._mounts(layer)])
                yield View(
                    project=top / account.path.relative_to(self._top),
                    top=top,
                    original=self._top,
                    holder=stack.enter_context(holder) if holder else None,
                    caches=make_directory(self.slot / "caches"),
                    borrowed=borrowed,
                    programs=stack.enter_context(door.opened(account.folder.environment["PATH"])),
                    withheld=[top / path for path in self.found.withheld],
                )
        finally:
            self.notes += door.notes
            if names := account.named(sorted(dict(mounted - self._mounted_folders()))):
                self.notes.append(
                    f"You replaced {some_of(names)} while it ran, so it and its check may have"
                    " found nothing there."
                )

    def lend(self, path: str) -> None:
        """Puts a withheld file into the copy. Its task may be running, so no link is followed."""
        if os.path.lexists(self.tree / path):  # It has been lent, or the task has made its own.
            return
        self.account.installation.lent.add(source := self._top / path)
        try:
            guarded_files.write(self.tree / path, source.read_bytes(), like=self.slot / RUN)
        except (OSError, ToolError):
            return  # The agent finds that out when it opens the file.
        self.mirror.files[path] = (0, stamp((self.tree / path).lstat()), IGNORED)
        self.mirror.save()
        with self.account.opened() as ledger:
            ledger.lent.append(path)

    @property
    def git(self) -> Git:
        """Reads the copy's files with the owner's settings, and none of the task's."""
        git = git_for(self.account.folder, "").within(self.tree)
        return replace(git, folder=self.tree / self.account.path.relative_to(self._top))

    def changed_files(self) -> Differences:
        """So far. It writes nothing down, so the run may be going on."""
        return self._compare().files

    def read_back(self) -> None:
        """Puts all that the task did into its ledger, as waiting, and clears the slot of it."""
        account, layer = self.account, ignored.layer_of(self.account)
        found = self._compare()
        with account.opened() as ledger:
            delta, ledger.is_midway = Delta(found.files, permissions=found.private), False
            ledger.started_from = self.began.digest
            for inside, began in self.began.repositories.items():
                if account.folder.history(inside):
                    commits = Commits(account, ledger, delta, self._remotes(inside), self.mirror)
                    commits.collect(self.tree / inside / ".git", began, self._first_index(inside))
                    self.notes += commits.notes
                    ledger.is_midway |= commits.is_unfinished
            for path in found.ignored_written if self.began.is_moved else ():
                repoint(self.tree / path, self.tree, self._top)
            ignored.set_apart(layer, self.tree, found.ignored_written, self.began.layers)
            ledger.removed = ignored.without_caches(found.ignored_gone, self._top)
            left = [*ignored.tidy(layer, self._top), *ledger.removed]
            ledger.ignored_since = ledger.ignored_since if ledger.ignored else self.began.at
            ledger.ignored = found.outermost(left)
            ledger.waiting = delta
        (self.slot / RUN).unlink()
        self.clear(found.changed)

    def clear(self, changed: Changed | None = None) -> None:
        for inside in self.began.repositories:
            if (own := self.tree / inside / ".git").parent.resolve() == own.parent:
                remove(own)
        self.mirror.sweep(changed or self.mirror.look(()))
        for name in ("borrowed", "remotes", "indexes", "work", "layer"):
            remove(self.slot / name)

    def _mounted_folders(self) -> set[tuple[str, int]]:
        """The owner's, each with its inode. A mount does not follow one that is made afresh."""
        folders = (each for each in self.began.layers if (self._top / each).exists())
        return {(each, (self._top / each).stat().st_ino) for each in folders}

    def _compare(self) -> Comparison:
        return Comparison(self.account.folder, self.mirror, self.began.repositories)

    def _remotes(self, inside: str) -> Remotes:
        history, name = self.account.folder.history(inside), name_for(Path(inside))
        if history is None:
            raise RingbackError(f"{self._top / inside} is no longer a repository")
        fetched = make_directory(self.slot / "borrowed" / name / "fetched/pack").parent
        return Remotes(history, inside, self.slot / "remotes" / name, fetched)

    def _first_index(self, inside: str) -> Path:
        return make_directory(self.slot / "indexes") / name_for(Path(inside))

    def _add_repository(self, inside: str) -> None:
        own = self.tree / inside / ".git"
        git_folders.build(self._remotes(inside).history, own, inside)
        self._lend_objects(inside, is_mounted=False)
        for hook in () if self._bubblewrap else own.glob("hooks/*"):
            repoint(hook, self._top, self.tree)

    def _lend_objects(self, inside: str, *, is_mounted: bool) -> None:
        """A mounted copy covers the owner's repository, whose objects are then shown beside it."""
        remotes = self._remotes(inside)
        owners = remotes.objects.parent if is_mounted else remotes.history.folders[1]
        listed = os.fsencode(f"{owners}/objects\n{remotes.objects}\n")
        (make_directory(self.tree / inside / ".git/objects/info") / "alternates").write_bytes(
            listed
        )

    def _mounts(self, layer: Path) -> Iterator[str]:
        top = self._top
        for inside in self.began.repositories:
            remotes = self._remotes(inside)
            for name in ("objects", "lfs"):
                shown = remotes.objects.with_name(name)
                yield from ("--ro-bind-try", f"{remotes.history.folders[1]}/{name}", str(shown))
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
        for inside in self.found.repositories:
            if (history := fresh.history(inside)) and "HEAD" in history.refs():
                require_safe_git(self.account.installation, self._top / inside)
                history.git("reset", "--hard", "--quiet")
                for path in history.git.names("ls-files", "--others", "--exclude-standard"):
                    if path[-1] != "/" and inside + path not in self.found.ignored:
                        remove(self.tree / inside / path)
        self.mirror.adopt(self.mirror.look(self.found.repositories))


def look_at(
    account: TaskChanges, ledger: Ledger, expected: Iterable[str], *, can_layer: bool = True
) -> Survey:
    """The owner's folder as it is now, with the credential files that this task may have.

    `expected` is a guess at its files, which only makes this quicker.
    """
    top, installation = account.folder.top, account.installation
    places = installation.places(top)
    readable = [places.forms(each, account.path)[0] for each in account.project.readable]
    lent = [*readable, *(top / each for each in ledger.lent)]

    def is_lent(path: str) -> bool:
        if found := any(map((top / path).is_relative_to, lent)):
            installation.lent.add(top / path)
        return found

    with stamping(top, expected) as stamps_of:
        return survey(account.folder, places, is_lent, stamps_of, can_layer=can_layer)


@contextmanager
def copy_for_run(account: TaskChanges, approve: Approve) -> Iterator[tuple[Copy, View]]:
    """However the block ends, what the task did is then waiting in its ledger."""
    recover(account)
    with ExitStack() as stack:
        copy, layer = _blank(account, stack), ignored.layer_of(account)
        with account.opened() as ledger:
            waiting = ledger.waiting
        copy.make(ledger, layer, waiting)
        if copy.conflicts:
            with account.opened() as ledger:
                ledger.marked = sorted({*ledger.marked, *copy.conflicts})
        replace_file(copy.slot / RUN, json.dumps(asdict(copy.began)))
        stack.callback(copy.read_back)
        yield copy, stack.enter_context(copy.shown(layer, approve))


@contextmanager
def copy_for_trial(account: TaskChanges, *, is_before: bool = False) -> Iterator[tuple[Copy, View]]:
    """One that is thrown away: with the task's changes, or as things were before them."""

    def refuse(command: str, remark: str) -> None:
        raise RingbackError("a check cannot push")

    with ExitStack() as stack:
        copy, ledger = _blank(account, stack), account.ledger()
        stack.callback(copy.clear)
        remove(layer := copy.slot / "layer")
        if is_before:
            copy.make(
                Ledger(ledger.top, lent=ledger.lent), layer, Delta(ledger.applied.reversed().files)
            )
        else:
            if ignored.layer_of(account).exists():  # Only cp keeps an overlay's marks.
                subprocess.run(["/bin/cp", "-a", ignored.layer_of(account), layer], check=True)
            copy.make(ledger, layer, ledger.waiting)
        if names := account.named(copy.conflicts):
            raise Conflict(names)
        yield copy, stack.enter_context(copy.shown(layer, refuse))


def copy_in_use(account: TaskChanges) -> Copy | None:
    """The one whose changes are not yet in the task's ledger, because it runs or was killed."""
    for slot in slots_in(account.installation.copies / name_for(account.path)):
        if (began := load(slot / RUN, BEGINNING)) and began.task == account.files.name:
            return Copy(account, slot, began)
    return None


def recover(account: TaskChanges) -> None:
    """Reads back what a killed run left. One that has just been stopped is waited for."""
    if copy := copy_in_use(account):
        with locking(copy.slot):
            if copy := copy_in_use(account):
                copy.read_back()


def _blank(account: TaskChanges, stack: ExitStack) -> Copy:
    slot = take_slot(account.installation.copies / name_for(account.path), stack)
    return Copy(account, slot, Beginning(account.files.name))

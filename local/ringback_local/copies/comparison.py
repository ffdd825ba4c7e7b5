"""Sorts what a task did to its copy's files into the changes that count, and the ignored ones."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from stat import S_IROTH, S_IRUSR, S_ISREG, S_IWOTH

from ringback_local.changes.folder import Folder
from ringback_local.changes.permissions import is_usual, permissions_of, runnable_like
from ringback_local.changes.records import GONE, MADE, Delta, between, folders_above
from ringback_local.copies.credential_files import holds_credentials
from ringback_local.copies.mirror import Changed, Mirror
from ringback_local.copies.stamps import stamp
from ringback_local.copies.survey import ignored_among, is_cache
from ringback_local.copies.trees import paths_in
from ringback_runtime.policy.places import has_credential_name


class Comparison:
    """The differences between a copy's files now and at the start of its run.

    Making one records nothing in the ledger or the mirror, so the run may still be going on.
    """

    def __init__(
        self,
        folder: Folder,
        mirror: Mirror,
        repositories: Collection[str],
        since: float,
        private: Collection[Path],
        changed: Changed | None = None,
    ) -> None:
        """`changed` is a look at the mirror, if one has just been taken."""
        self._folder, self._mirror, self._repositories = folder, mirror, repositories
        self.changed = changed or mirror.look(repositories)
        # A private file is not in the copy. What is there is only the sandbox's cover for it.
        written = [path for path in self.changed.written if folder.top / path not in private]
        gone = self.changed.gone
        own = {f"{each}.git" for each in repositories}
        ignored = self._ignored([path for path in written if path not in own], gone)
        counted = [path for path in (*written, *gone) if path not in ignored and path not in own]
        after = folder.store.take(mirror.tree, counted)
        ignored |= {p for p in counted if p in written and p not in after}  # git refuses its name.
        self.delta = Delta(between(self._at_start(counted), after))
        """The changes that count, which are those to what is not ignored."""
        self.still_private: list[str] = []
        """Private files that were written afresh for all to read, which is seldom meant."""
        self._compare_modes(after, since)
        if self.changed.folders != mirror.folders:
            self._compare_folders()
        self.ignored_written = [path for path in written if path in ignored]
        self.ignored_gone = [path for path in gone if path in ignored]

    def outermost(self, ignored: Collection[str]) -> list[str]:
        """Shortens ignored paths to the outermost folders that hold only ignored files.

        The owner knows them by those names, such as `node_modules`.
        """
        mixed = set(map(Path, self._counted_folders())) if ignored else set()
        steps = ((*reversed(Path(path).parents[:-1]), Path(path)) for path in ignored)
        return sorted({str(next((e for e in each if e not in mixed), each[-1])) for each in steps})

    def _counted_folders(self) -> set[str]:
        """Returns the folders that hold, or held, a file that is not ignored."""
        seen = (path for path in self._mirror.files if not self._mirror.is_ignored(path))
        return folders_above([*seen, *self.delta.files])

    def _compare_modes(self, counted: Iterable[str], since: float) -> None:
        """Adds the files' permissions to the delta, where they are more than git would record.

        Git and many editors replace a file, and so reset them. That does not count as a change,
        unless anyone could write the file before.
        """
        for path in counted:
            if not (status := self.changed.written.get(path)) or not S_ISREG(status.st_mode):
                continue
            was = self._mirror.files[path][3] if path in self._mirror.files else 0
            old, new = was & 0o777, status.st_mode & 0o777 | S_IRUSR
            if not S_ISREG(was):
                if not is_usual(new):
                    self.delta.permissions[path] = new
            elif is_usual(new) and status.st_mtime >= since and not old & S_IWOTH:
                if new & ~old & S_IROTH:
                    self.still_private.append(path)
            elif old != new and (runnable_like(old, new) != new or runnable_like(new, old) != old):
                self.delta.modes[path] = (old, new)

    def _compare_folders(self) -> None:
        """Adds to the delta the folders that were made, removed or given other permissions.

        An empty one counts even if git ignores it, unless it lies among ignored files, as a tool's
        own folders do.
        """
        top, before, after = self._folder.top, self._mirror.folders, self.changed.folders
        counted = self._counted_folders()
        filled = folders_above([*self._mirror.files, *self.changed.written])
        for path in sorted({path for path, _ in before.items() ^ after.items()}):
            is_a_tools = (folders_above([path]) & filled) - counted
            if is_a_tools or is_cache(path) or ".git" in path.casefold().split("/"):
                continue
            if path in before and path in after:
                self.delta.modes[path] = (before[path], after[path])
            elif path in filled and path not in counted:
                continue
            elif path in before:  # What was withheld or mounted makes a folder look empty.
                if path in counted or not paths_in(top, start=path).files:
                    self.delta.folders[path] = GONE
            elif permissions_of(top, path) is None:
                self.delta.folders[path] = MADE
                if not is_usual(after[path]):
                    self.delta.permissions[path] = after[path]

    def _ignored(self, written: list[str], gone: list[str]) -> set[str]:
        """Returns the written and removed paths that count as ignored, as new credentials do."""
        mirror = self._mirror
        new = [path for path in written if path not in mirror.files]
        found = ignored_among(self._folder, mirror.tree, new)
        found |= {path for path in new if has_credential_name(mirror.tree / path)}
        found |= {path for path in new if holds_credentials(self._folder.top, path)}  # Withheld.
        found |= set(filter(mirror.is_ignored, (*written, *gone)))
        return found - self._added_by_force(found.intersection(written))

    def _added_by_force(self, paths: set[str]) -> set[str]:
        """Returns those of these ignored paths that the copy's index tracks anyway."""
        if all(map(is_cache, paths)):
            return set()
        tracked = set()
        for inside in self._repositories:
            history, index = self._folder.history(inside), self._mirror.tree / inside / ".git/index"
            if history and index.is_file() and index.resolve() == index:
                said = history.wide.with_variables(GIT_INDEX_FILE=index).attempt("ls-files", "-z")
                tracked |= {inside + name for name in os.fsdecode(said.stdout).split("\0")}
        return paths & tracked

    def _at_start(self, paths: Iterable[str]) -> dict[str, str]:
        """Returns the entries that these files had at the start of the run.

        A large one was not stored, so it is read from the owner's folder. If the owner has changed
        it too, it is taken for a new file, which conflicts with theirs.
        """
        top, files = self._folder.top, self._mirror.files
        entries = {path: self._mirror.entry(path) for path in paths if path in files}
        unstored = (p for p, entry in entries.items() if not entry and os.path.lexists(top / p))
        same = [path for path in unstored if stamp((top / path).lstat()) == files[path][0]]
        stored = {path: entry for path, entry in entries.items() if entry}
        return stored | self._folder.store.take(top, same)

"""Sorts what a task did to its copy's files into the changes that count, and the ignored ones."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from stat import S_IROTH

from ringback_local.changes.folder import Folder
from ringback_local.changes.records import Differences, between
from ringback_local.copies.credential_files import holds_credentials
from ringback_local.copies.mirror import Mirror
from ringback_local.copies.stamps import stamp
from ringback_local.copies.survey import ignored_among, is_cache
from ringback_runtime.policy.places import has_credential_name


class Comparison:
    """The differences between a copy's files now and at the start of its run.

    Making one records nothing in the ledger or the mirror, so the run may still be going on.
    """

    def __init__(self, folder: Folder, mirror: Mirror, repositories: Collection[str]) -> None:
        self._folder, self._mirror, self._repositories = folder, mirror, repositories
        self.changed = mirror.look(repositories)
        written, gone = self.changed.written, self.changed.gone
        own = {f"{each}.git" for each in repositories}
        ignored = self._ignored([path for path in written if path not in own], gone)
        counted = [path for path in (*written, *gone) if path not in ignored and path not in own]
        after = folder.store.take(mirror.tree, counted)
        ignored |= {p for p in counted if p in written and p not in after}  # git refuses its name.
        self.files: Differences = between(self._at_start(counted), after)
        """The changes that count, which are those to files that are not ignored."""
        added = {path: written[path].st_mode for path, (old, _) in self.files.items() if not old}
        self.private = {path: mode & 0o777 for path, mode in added.items() if not mode & S_IROTH}
        """The permissions of new files that not everyone may read."""
        self.ignored_written = [path for path in written if path in ignored]
        self.ignored_gone = [path for path in gone if path in ignored]

    def outermost(self, ignored: Collection[str]) -> list[str]:
        """Shortens ignored paths to the outermost folders that hold only ignored files.

        The owner knows them by those names, such as `node_modules`.
        """
        seen = (path for path in self._mirror.files if not self._mirror.is_ignored(path))
        folders = {path.rpartition("/")[0] for path in (*seen, *self.files)} if ignored else set()
        mixed = {each for folder in folders for each in (Path(folder), *Path(folder).parents)}
        steps = ((*reversed(Path(path).parents[:-1]), Path(path)) for path in ignored)
        return sorted({str(next((e for e in each if e not in mixed), each[-1])) for each in steps})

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

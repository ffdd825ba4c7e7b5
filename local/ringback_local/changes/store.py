"""Stores the contents of a project's files in a git repository of Ringback's own.

A task cannot reach it to falsify it, and it has no filters or line-ending rules, so a file comes
back byte for byte.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ringback_local.changes.git import Entries, Git
from ringback_local.changes.records import Differences, side
from ringback_runtime.settings.private_files import make_directory

_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !diff\n"


class Store:
    """A bare git repository that holds versions of one project's files. It is made if missing."""

    def __init__(self, folder: Path, search_path: str) -> None:
        self.folder = folder
        alone = {"GIT_CONFIG_NOSYSTEM": "1", "PATH": search_path}
        if not folder.exists():
            _create(folder, alone)
        self.git = Git(folder, alone).with_variables(GIT_DIR=folder)

    def take(self, top: Path, paths: Iterable[str]) -> Entries:
        """Stores the files and links at these paths under `top`, and returns their entries.

        A path is skipped if it is missing, is anything else, or lies behind a linked folder.
        """
        is_direct = cache(lambda parent: os.path.realpath(parent) == parent)
        files = ((path, f"{top}/{path}") for path in paths)
        present = [p for p, file in files if is_direct(file.rpartition("/")[0]) and is_file(file)]
        if not present:
            return {}
        with self.git.within(top).apart() as own:
            own.stage_files(present)
            return own.staged()

    def take_from(self, repository: Git, entry: str, path: str = "") -> str:
        """Copies a file from another repository into the store, and returns its entry here.

        With a `path`, it is copied as git would check it out there, after any filters.
        """
        mode, blob = entry.split()
        form = ("--filters", f"--path={path}") if path else ("blob",)
        with TemporaryFile() as content:
            repository.output("cat-file", *form, blob, into=content)
            content.seek(0)
            return (
                f"{mode} {self.git.output('hash-object', '-w', '--stdin', given=content).strip()}"
            )

    @contextmanager
    def laid_out(self, entries: Entries) -> Iterator[Path]:
        """Yields a temporary folder that holds just these stored files."""
        with TemporaryDirectory(dir=self.folder) as folder:
            if entries:
                with self.git.within(Path(folder)).apart() as own:
                    own.stage(entries)
                    own("checkout-index", "--all")
            yield Path(folder)

    def diff(self, differences: Differences, *options: str) -> str:
        """Returns git's diff of these changes to stored files, formatted by `options`."""
        return self.git("diff-tree", "-r", "-M", *options, *self.trees(differences))

    def trees(self, differences: Differences) -> list[str]:
        """Returns two trees, of just these files before and after."""
        trees = []
        for which in (0, 1):
            with self.git.apart() as own:
                own.stage(side(differences, which))
                trees.append(own("write-tree"))
        return trees

    @contextmanager
    def scratch(self) -> Iterator["Store"]:
        """Yields a store that reads this one, and whose new contents go when the block ends."""
        with TemporaryDirectory(dir=self.folder) as folder:
            (make_directory(Path(folder, "info")) / "alternates").write_text("../objects\n")
            other = copy(self)
            other.git = self.git.with_variables(GIT_OBJECT_DIRECTORY=folder)
            yield other

    def pack(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Packs the `wanted` (path, entry) pairs into one file, and deletes all other objects.

        Nothing else may be using the store meanwhile.
        """
        objects = self.folder / "objects"
        earlier = [each for each in objects.glob("*/*") if each.parent.name != "info"]
        pack = self.git(
            "pack-objects", "-q", str(objects / "pack/pack"), given=self._listed(wanted)
        )
        for each in earlier:
            if pack not in each.name:
                each.unlink()

    def packed(self, wanted: Iterable[tuple[str, str]]) -> bytes:
        """Returns a pack of the `wanted` (path, entry) pairs, for another store to `absorb`."""
        with TemporaryFile() as pack:
            self.git.output("pack-objects", "-q", "--stdout", given=self._listed(wanted), into=pack)
            pack.seek(0)
            return pack.read()

    def absorb(self, pack: Path) -> None:
        """Moves the contents of a pack into the store, if the pack exists."""
        with suppress(FileNotFoundError), pack.open("rb") as content:
            self.git.output("index-pack", "--stdin", given=content)
            pack.unlink()

    def _listed(self, wanted: Iterable[tuple[str, str]]) -> str:
        """Lists for `pack-objects` those of the `wanted` pairs that the store holds."""
        named = {entry.split()[1]: path.replace("\n", " ") for path, entry in wanted}
        found = self.git("cat-file", "--batch-check", given="".join(f"{b}\n" for b in named))
        held = (line.split()[0] for line in found.splitlines() if not line.endswith(" missing"))
        # A name lets git store one version of a file as a difference from another.
        return "".join(f"{blob} {named[blob]}\n" for blob in held)


def is_file(path: str | Path) -> bool:
    """Returns whether a path is a regular file or a link. A link is not followed."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return False
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def _create(store: Path, environment: dict[str, str]) -> None:
    """Creates an empty store in one rename, so that two tasks can safely try at once."""
    with TemporaryDirectory(dir=make_directory(store.parent)) as folder:
        draft = Path(folder, "draft")
        Git(Path(folder), environment)("init", "--bare", "--template=", "--shared=0600", str(draft))
        (make_directory(draft / "info") / "attributes").write_text(_AS_THEY_ARE)
        with suppress(OSError):  # Another task of the project's has just made it.
            draft.rename(store)

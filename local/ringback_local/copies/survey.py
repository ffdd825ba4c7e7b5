"""Looks at the owner's folder, to find what a copy of it needs. It writes nothing there."""

import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ringback_local.changes.folder import Folder
from ringback_local.changes.git import Git, listing
from ringback_local.copies.credential_files import (
    INSTALLED,
    MADE_BY_TOOLS,
    has_likely_name,
    holds_credentials,
    may_be_secret,
)
from ringback_local.copies.stamper import Stamps, stamping
from ringback_local.copies.stamps import stamp_at
from ringback_local.copies.trees import paths_in, walk
from ringback_runtime.policy.places import WORKSPACE, Places

_CACHE = re.compile(
    r"(?:^|/)(?:__pycache__|\.(?:pytest|mypy|ruff)_cache|\.hypothesis|\.DS_Store"
    rf"|node_modules/\.(?:cache|vite|vite-temp)|{re.escape(WORKSPACE)}/data)(?:/|$)"
)
_PERSONAL = ("CLAUDE.local.md", "AGENTS.override.md", ".claude/settings.local.json")
_BIG_ENTRIES = 300
_BIG_BYTES = 20 << 20
_MOST_LAYERS = 200
_MOST_NAMED = 1000


@dataclass
class Survey:
    """The files, folders and repositories of the owner's folder that a copy needs."""

    files: Stamps = field(default_factory=dict)
    folders: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)
    """Those of `files` that git ignores."""
    layers: list[str] = field(default_factory=list)
    """Big ignored folders, to be mounted rather than copied."""
    repositories: list[str] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    """Untracked credential files, which are left out of the copy."""
    listed_folders: Stamps = field(default_factory=dict)
    """Each folder that is not ignored, as it was just before it was listed."""

    def still_holds(self, top: Path) -> bool:
        """Returns True if nothing has changed since, in about half the time of a new survey.

        No folder need be listed again, since adding or removing a name changes its stamp.
        """
        known = self.files | self.listed_folders
        with stamping(top, known) as stamps_of:
            return stamps_of(known) == known

    @property
    def digest(self) -> int:
        """Returns a number that changes when a file is written, added, removed or moved.

        Ignored files and Ringback's own drafts do not count. Names are summed in too, since
        renaming a folder changes no stamp of the files in it.
        """
        paths = [path for path in self.files if path not in self.ignored and WORKSPACE not in path]
        names = zlib.crc32(os.fsencode("\0".join(sorted(paths))))
        return names + sum(map(self.files.__getitem__, paths))


def survey(
    folder: Folder,
    places: Places,
    is_lent: Callable[[str], bool],
    stamps_of: Callable[[Iterable[str]], Stamps],
    *,
    can_layer: bool,
    own: Collection[str] = (),
    only: str = "",
    is_shared: bool = False,
) -> Survey:
    """Walks the owner's folder, and sorts its contents into what to copy, mount and withhold.

    `is_lent` says whether the task may have a credential file. `own` are the files that the task
    itself put in the folder. Outside the sub-folder `only`, other untracked work is left out.
    A copy that `is_shared` lacks the `.git` of an ignored clone, which has stashes like any other.
    It also lacks the owner's own instructions and settings for their agents.
    """
    top, found = folder.top, Survey()
    private = {str(each.relative_to(top)) for each in places.private if top in each.parents}
    private |= _untracked_beside(folder, "", only, own)
    roots = _ignored_in(folder, "")

    def enters(path: str) -> bool:
        """Returns whether to list a folder in the first walk, and notes nested repositories."""
        if path[:-1] in private or path == ".git/" or path.endswith("/.git/"):
            return False
        if path not in roots and os.path.lexists(f"{top}/{path}.git"):
            if not _is_sound(folder, path):
                return True
            found.repositories.append(path)
            private.update(_untracked_beside(folder, path, only, own))
            roots.update(_ignored_in(folder, path))
        return path not in roots

    def stamps_and_enters(path: str) -> bool:
        if is_entered := enters(path):
            found.listed_folders[path] = stamp_at(None, f"{top}/{path}")
        return is_entered

    if folder.history(""):
        found.repositories.append("")
    found.listed_folders["./"] = stamp_at(None, str(top))
    listed = paths_in(top, stamps_and_enters)
    found.folders, found.ignored = listed.folders, roots.intersection(listed.files)

    def copies_ignored(path: str) -> bool:
        """Returns whether to copy an ignored folder, and notes a big one for mounting instead.

        A mount would show all that a folder holds, so one with a secret is never mounted.
        """
        if not private.isdisjoint(map(str, (PurePosixPath(path), *PurePosixPath(path).parents))):
            return False
        hides_git = is_shared and set(INSTALLED).isdisjoint(path.split("/"))
        if hides_git and path.endswith("/.git/"):
            return False
        found.folders.add(path)
        may_layer = can_layer and len(found.layers) < _MOST_LAYERS and _is_big(top / path)
        if may_layer and not _holds_secret(top, path, places, counts_git=hides_git):
            found.layers.append(path)
            return False
        return True

    for root in filter(copies_ignored, sorted(each for each in roots if each.endswith("/"))):
        inside = paths_in(top, copies_ignored, root)
        listed.files += inside.files
        listed.special += inside.special
        found.ignored.update(inside.files)
    for path in _secrets(folder, places, listed.files + listed.special, own):
        if is_lent(path):
            found.ignored.add(path)
        else:
            found.withheld.append(path)
    if is_shared:
        personal = (path for path in listed.files if path.endswith(_PERSONAL) and path not in own)
        private |= _untracked(folder, personal)
    found.files = stamps_of(listed.files)
    for path in (*private, *(f"{each}.git" for each in found.repositories), *found.withheld):
        found.files.pop(path, None)
    return found


def is_cache(path: str) -> bool:
    """Returns whether a path is in a well-known cache, such as `__pycache__`.

    Such files are made again when they are wanted, so changes to them are never mentioned.
    """
    return bool(_CACHE.search(path))


def ignored_among(folder: Folder, tree: Path, paths: Collection[str]) -> set[str]:
    """Returns those of these paths in the copy `tree` that count as ignored.

    It uses the copy's ignore files with the owner's git settings, never the copy's settings.
    """
    found = {path for path in paths if is_cache(path) or ".git" in path.split("/")}
    for inside, names in _by_repository(folder, set(paths) - found).items():
        git = git_for(folder, inside).within(tree / inside)
        asked = listing(f"./{name}" for name in names)
        said = git.attempt("check-ignore", "--no-index", "-z", "--stdin", given=asked).stdout
        found |= {inside + name[2:] for name in os.fsdecode(said).split("\0")[:-1]}
        if folder.history(inside) is None:
            found |= {name for name in names if not set(INSTALLED).isdisjoint(name.split("/"))}
    return found


def git_for(folder: Folder, inside: str) -> Git:
    """Returns a `Git` for the owner's repository at `inside`, or the store's if there is none.

    The first has the owner's settings, and the second has none.
    """
    history = folder.history(inside)
    if history is None:
        return folder.store.git.within(folder.top)
    return history.git.with_variables(GIT_DIR=history.folders[0]).within(history.git.folder)


def _ignored_in(folder: Folder, inside: str) -> set[str]:
    """Returns the outermost ignored files and folders of the owner's repository at `inside`."""
    also = [] if folder.history(inside) else INSTALLED
    patterns = (f"--exclude={name}" for name in ("__pycache__", *also))
    options = ("--others", "--ignored", "--exclude-standard", "--directory", *patterns)
    listed = {inside + each for each in git_for(folder, inside).names("ls-files", *options)}
    # git also lists a folder that merely holds nothing but ignored files, so far.
    return listed - {f"{parent}/" for each in listed for parent in PurePosixPath(each).parents}


def _untracked_beside(folder: Folder, inside: str, only: str, own: Collection[str]) -> set[str]:
    """Returns what the repository at `inside` does not track outside the sub-folder `only`.

    Installed packages are not counted, nor the task's `own` files.
    """
    if inside.startswith(only):
        return set()
    listed = git_for(folder, inside).names("ls-files", "--others", "--directory")
    return {
        path.removesuffix("/")
        for path in (inside + each for each in listed)
        if not (path.startswith(only) or PurePosixPath(path).name in INSTALLED)
        and not any(PurePosixPath(each).is_relative_to(path) for each in own)
    }


def _is_sound(folder: Folder, inside: str) -> bool:
    """Returns whether git can open the `.git` at `inside` as a repository.

    If it cannot, git would answer for the repository around it.
    """
    history = folder.history(inside)
    return bool(history and history.git.answer("rev-parse", "--show-prefix") == "")


def _is_big(root: Path) -> bool:
    """Returns whether a folder has enough entries or bytes to be mounted rather than copied."""
    entries = size = 0
    for parent, folders, files in os.walk(root):
        entries += len(folders) + len(files)
        if entries > _BIG_ENTRIES:
            return True
        size += sum(each.st_size for each in walk(Path(parent), lambda _: False).values())
    return size > _BIG_BYTES


def _holds_secret(top: Path, inside: str, places: Places, *, counts_git: bool) -> bool:
    """Returns whether the folder `inside` holds a credential or a private file of Ringback's.

    It looks at any depth, as a worktree needs, but not inside installed packages and caches. With
    `counts_git`, a repository's git folder is a secret too.
    """
    folder = top / inside
    if places.is_credential(folder) or any(folder in each.parents for each in places.private):
        return True
    for parent, folders, files in os.walk(folder):
        if counts_git and ".git" in folders:
            return True
        here = parent.removeprefix(f"{top}/")
        for path in filter(may_be_secret, (f"{here}/{name}" for name in (*folders, *files))):
            if _is_named_by_policy(top, path, places) or holds_credentials(top, path):
                return True
        if Path(parent).name in INSTALLED or not MADE_BY_TOOLS.isdisjoint(files):
            folders.clear()
    return False


def _is_named_by_policy(top: Path, path: str, places: Places) -> bool:
    """Returns whether the policy counts a path as a credential. Its names start with . or id_."""
    folded = f"/{path.lower()}"
    return ("/." in folded or "/id_" in folded) and places.is_credential(top / path)


def _secrets(
    folder: Folder, places: Places, files: Iterable[str], own: Collection[str]
) -> list[str]:
    """Lists the credential files among these that git does not track.

    Withholding a file that git tracks would break git, and leave its readable copy anyway.
    """
    top, named = folder.top, list(filter(may_be_secret, files))
    sure = {path for path in named if _is_named_by_policy(top, path, places)}
    likely = (path for path in named if has_likely_name(path) and path not in own)
    secret = sure | {path for path in likely if holds_credentials(top, path)}
    return sorted(_untracked(folder, secret))


def _untracked(folder: Folder, paths: Iterable[str]) -> set[str]:
    """Returns those of these files that git does not track."""
    left = set(paths)
    for inside, names in _by_repository(folder, left).items():
        if history := folder.history(inside):
            only = [f":(literal){name}" for name in names if len(names) <= _MOST_NAMED]
            left -= {inside + name for name in history.git.names("ls-files", "--", *only)}
    return left


def _by_repository(folder: Folder, paths: Iterable[str]) -> dict[str, list[str]]:
    """Groups paths by the repository that holds them, making each relative to it."""
    groups: dict[str, list[str]] = {}
    for path in paths:
        inside = folder.repository_of(path)
        groups.setdefault(inside, []).append(path.removeprefix(inside))
    return groups

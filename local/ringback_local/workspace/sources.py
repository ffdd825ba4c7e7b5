"""The files of a repository that git does not ignore, and what git knows of their past."""

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ringback_local.changes.git import Git
from ringback_local.workspace.plain_files import LARGEST_FILE, read_plain
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE, has_credential_name

_DEPENDENCIES = re.compile(r"(?:^|/)(?:node_modules|site-packages|__pycache__)/")
_CHURN_COMMITS = 500
_AS_TEXT = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative")
_WITHOUT_WORKSPACE = ("--", ".", f":(exclude){WORKSPACE}")


class Sources:
    """One look at them. Make another to see later changes."""

    def __init__(self, git: Git) -> None:
        self.git, self.root = git, git.folder

    @cached_property
    def everything(self) -> dict[str, os.stat_result]:
        """Ordinary files only: a link could lead anywhere."""
        root, found = str(self.root), {}
        is_direct = cache(lambda folder: os.path.realpath(folder) == folder)
        for path in sorted(
            self.git.names("ls-files", "--cached", "--others", "--exclude-standard")
        ):
            file = f"{root}/{path}"
            try:
                status = os.lstat(file)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode) and is_direct(file.rpartition("/")[0]):
                found[path] = status
        return found

    @cached_property
    def files(self) -> dict[str, os.stat_result]:
        """The project's own."""
        return {path: status for path, status in self.everything.items() if _is_own(path)}

    def read(self, path: str, largest: int = LARGEST_FILE) -> bytes:
        return read_plain(f"{self.root}/{path}", largest)

    def fingerprint(self) -> str:
        """Of their names and contents, so committing does not change it."""
        whole = hashlib.sha256()
        for path in self.files:
            with suppress(OSError), open(self.root / path, "rb", opener=_never_waiting) as file:
                whole.update(os.fsencode(path) + hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:20]

    def commit(self, name: str = "HEAD") -> str:
        asked = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if (found := self.git.answer(*asked)) is None:
            raise RingbackError(f"{name} is not a commit here; make one, or name another")
        return found

    def changed_since(self, name: str) -> list[str]:
        """Committed or not, deleted files included."""
        if name == "HEAD" and self.git.answer("rev-parse", "--verify", name) is None:
            return list(self.files)
        changed = self.git.names("diff", "--name-only", *_AS_TEXT, self.commit(name), "--")
        return sorted(filter(_is_own, {*changed, *self.untracked()}))

    def untracked(self) -> list[str]:
        listed = self.git.names("ls-files", "--others", "--exclude-standard")
        return [path for path in listed if path in self.everything]

    def diff_since(self, name: str) -> str:
        """Of tracked files, but for those that hold credentials."""
        hidden = (path for path in self.changed_since(name) if has_credential_name(Path(path)))
        without = (f":(exclude,literal){path}" for path in hidden)
        return self.git("diff", *_AS_TEXT, self.commit(name), *_WITHOUT_WORKSPACE, *without)

    def added_by_commits(self, since: str) -> dict[str, dict[str, str]]:
        """For each commit and file, the lines added. A push publishes even those since removed."""
        options = ("--no-show-signature", "--format=%x00%h", "--patch", "--text", "--unified=0")
        forms = (*_AS_TEXT, "--no-prefix", "--diff-merges=first-parent")
        log = self.git("log", *options, *forms, f"{self.commit(since)}..HEAD", "--")
        commits = (each.partition("\n") for each in re.split(r"(?m)^\0", log)[1:])
        return {name: _added_by(patch) for name, _, patch in commits}

    def churn(self) -> Counter[str]:
        options = ("--no-show-signature", "--format=", "--name-only", "-z", *_AS_TEXT)
        return Counter((self.git.answer("log", f"-{_CHURN_COMMITS}", *options) or "").split("\0"))

    def meant_by(self, typed: str, here: Path) -> list[str]:
        """A path from `here` or from the root, a folder, or a file that has been deleted."""
        spellings = dict.fromkeys((typed, typed.strip().replace("\\", "/")))
        tries = [os.path.realpath(each / s) for s in spellings for each in (here, self.root)]
        inside = [Path(each) for each in tries if Path(each).is_relative_to(self.root)]
        paths = [each.relative_to(self.root).as_posix() for each in inside]
        for path in paths:
            if found := _at_or_under(path, self.everything):
                return found
        last = self.git.answer("ls-tree", "-r", "-z", "--name-only", "HEAD") or ""
        for path in paths:
            if found := _at_or_under(path, filter(None, last.split("\0"))):
                return found
        raise RingbackError(f"{typed} is not in this repository, or git ignores it")


def _is_own(path: str) -> bool:
    return not (path.startswith(f"{WORKSPACE}/") or _DEPENDENCIES.search(path))


def _added_by(patch: str) -> dict[str, str]:
    files = (re.findall(r"(?m)^\+(.*)", each) for each in re.split(r"(?m)^diff --git ", patch))
    return {lines[0][3:].rstrip("\t"): "\n".join(lines[1:]) for lines in files if lines}


def _at_or_under(path: str, among: Iterable[str]) -> list[str]:
    return [each for each in among if path in (".", each) or each.startswith(f"{path}/")]


def _never_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)

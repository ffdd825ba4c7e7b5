"""The files of a repository that git does not ignore, and what git knows of their past."""

import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.changes.git import Git
from ringback_local.workspace.plain_files import LARGEST_FILE, Unreadable, read_plain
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
    def _listed(self) -> dict[str, os.stat_result]:
        root, found = str(self.root), {}
        is_direct = cache(lambda folder: os.path.realpath(folder) == folder)
        for path in sorted(
            self.git.names("ls-files", "--cached", "--others", "--exclude-standard")
        ):
            if is_direct((file := f"{root}/{path}").rpartition("/")[0]):
                with suppress(OSError):
                    found[path] = os.lstat(file)
        return found

    @cached_property
    def everything(self) -> dict[str, os.stat_result]:
        """Ordinary files only: a link could lead anywhere."""
        return {path: each for path, each in self._listed.items() if stat.S_ISREG(each.st_mode)}

    @cached_property
    def files(self) -> dict[str, os.stat_result]:
        """The project's own."""
        return {path: status for path, status in self.everything.items() if _is_own(path)}

    def read(self, path: str, largest: int = LARGEST_FILE) -> bytes:
        return read_plain(f"{self.root}/{path}", largest)

    def text(self, path: str) -> str:
        """Of a file of settings, which need not be there."""
        with suppress(Unreadable):
            return self.read(path).decode("utf-8-sig", "replace")
        return ""

    def fingerprint(self) -> str:
        """Of what a commit of them would hold, so committing does not change it."""
        whole = hashlib.sha256()
        for path in filter(_is_own, self._listed):
            with suppress(OSError):
                whole.update(os.fsencode(path) + _state(self.root / path, self._listed[path]))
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
        with self._as_of(name) as git:
            changed = git.names("diff", "--name-only", *_AS_TEXT)
        return sorted(filter(_is_own, {*changed, *self.new_since(name)}))

    def new_since(self, name: str) -> list[str]:
        old = set(self.git.names("ls-tree", "-r", "--name-only", self.commit(name)))
        return [path for path in self.files if path not in old]

    def diff_since(self, name: str) -> str:
        """Of the files that were there then, but for those that hold credentials."""
        hidden = (path for path in self.changed_since(name) if has_credential_name(Path(path)))
        without = (f":(exclude,literal){path}" for path in hidden)
        with self._as_of(name) as git:
            return git("diff", "--text", *_AS_TEXT, *_WITHOUT_WORKSPACE, *without).replace("\0", "")

    def messages_since(self, name: str) -> str:
        return self.git("log", "--no-show-signature", "--format=%B", f"{self.commit(name)}..", "--")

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

    @contextmanager
    def _as_of(self, name: str) -> Iterator[Git]:
        """With an index of its own, since a task can mark a file as unchanged in the real one."""
        with TemporaryDirectory() as folder:
            apart = self.git.with_variables(GIT_INDEX_FILE=Path(folder, "index"))
            apart("-c", "core.splitIndex=false", "read-tree", self.commit(name))
            yield apart


def _state(file: Path, status: os.stat_result) -> bytes:
    if not stat.S_ISREG(status.st_mode):
        return b">" + os.fsencode(file.readlink())
    with open(file, "rb", opener=_never_waiting) as content:
        return b"%d" % (status.st_mode & 0o100) + hashlib.file_digest(content, "sha256").digest()


def _is_own(path: str) -> bool:
    return not (path.startswith(f"{WORKSPACE}/") or _DEPENDENCIES.search(path))


def _added_by(patch: str) -> dict[str, str]:
    files = (re.findall(r"(?m)^\+(.*)", each) for each in re.split(r"(?m)^diff --git ", patch))
    return {lines[0][3:].rstrip("\t"): "\n".join(lines[1:]) for lines in files if lines}


def _at_or_under(path: str, among: Iterable[str]) -> list[str]:
    return [each for each in among if path in (".", each) or each.startswith(f"{path}/")]


def _never_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)

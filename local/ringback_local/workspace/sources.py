"""Lists and reads the files of a repository that git does not ignore, and their history."""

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
    """A repository's files and history. The list of files is read once and cached.

    Make a new instance to see later changes.
    """

    def __init__(self, git: Git) -> None:
        self.git, self.root = git, git.folder

    @cached_property
    def _listed(self) -> dict[str, os.stat_result]:
        """Returns the `lstat` of each path that git does not ignore, unless it is under a link."""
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
        """Returns the status of every ordinary file, and of no link, which could lead anywhere."""
        return {path: each for path, each in self._listed.items() if stat.S_ISREG(each.st_mode)}

    @cached_property
    def files(self) -> dict[str, os.stat_result]:
        """Returns the status of the project's own files: no dependencies and no `.metaproject`."""
        return {path: status for path, status in self.everything.items() if _is_own(path)}

    def read(self, path: str, largest: int = LARGEST_FILE) -> bytes:
        """Returns the bytes of an ordinary file in the repository, or raises `Unreadable`."""
        return read_plain(f"{self.root}/{path}", largest)

    def text(self, path: str) -> str:
        """Returns the text of an optional file, such as a config, or "" if it is unreadable."""
        with suppress(Unreadable):
            return self.read(path).decode("utf-8-sig", "replace")
        return ""

    def fingerprint(self) -> str:
        """Returns a hash of the project's own files as they are now.

        It covers what a commit of them would hold, so committing does not change it.
        """
        whole = hashlib.sha256()
        for path in filter(_is_own, self._listed):
            with suppress(OSError):
                whole.update(os.fsencode(path) + _state(self.root / path, self._listed[path]))
        return whole.hexdigest()[:20]

    def commit(self, name: str = "HEAD") -> str:
        """Returns the hash of the commit that `name` refers to, or raises if there is none."""
        asked = ("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if (found := self.git.answer(*asked)) is None:
            raise RingbackError(f"{name} is not a commit here; make one, or name another")
        return found

    def changed_since(self, name: str) -> list[str]:
        """Lists the files added, changed or deleted since commit `name`, committed or not."""
        if name == "HEAD" and self.git.answer("rev-parse", "--verify", name) is None:
            return list(self.files)
        with self._as_of(name) as git:
            changed = git.names("diff", "--name-only", *_AS_TEXT)
        return sorted(filter(_is_own, {*changed, *self.new_since(name)}))

    def new_since(self, name: str) -> list[str]:
        """Lists the files that exist now but were not in commit `name`."""
        old = set(self.git.names("ls-tree", "-r", "--name-only", self.commit(name)))
        return [path for path in self.files if path not in old]

    def diff_since(self, name: str) -> str:
        """Returns the diff since commit `name`, leaving out new files and files of credentials."""
        hidden = (path for path in self.changed_since(name) if has_credential_name(Path(path)))
        without = (f":(exclude,literal){path}" for path in hidden)
        with self._as_of(name) as git:
            return git("diff", "--text", *_AS_TEXT, *_WITHOUT_WORKSPACE, *without).replace("\0", "")

    def messages_since(self, name: str) -> str:
        """Returns the messages of the commits made since commit `name`, as one text."""
        return self.git("log", "--no-show-signature", "--format=%B", f"{self.commit(name)}..", "--")

    def added_by_commits(self, since: str) -> dict[str, dict[str, str]]:
        """Returns the lines that each commit after `since` added, by commit and then by file.

        Lines that were later removed are included, because a push publishes those too.
        """
        options = ("--no-show-signature", "--format=%x00%h", "--patch", "--text", "--unified=0")
        forms = (*_AS_TEXT, "--no-prefix", "--diff-merges=first-parent")
        log = self.git("log", *options, *forms, f"{self.commit(since)}..HEAD", "--")
        commits = (each.partition("\n") for each in re.split(r"(?m)^\0", log)[1:])
        return {name: _added_by(patch) for name, _, patch in commits}

    def churn(self) -> Counter[str]:
        """Counts how many of the recent commits changed each file."""
        options = ("--no-show-signature", "--format=", "--name-only", "-z", *_AS_TEXT)
        return Counter((self.git.answer("log", f"-{_CHURN_COMMITS}", *options) or "").split("\0"))

    def meant_by(self, typed: str, here: Path) -> list[str]:
        """Returns the files that a typed path refers to, or raises if there are none.

        The path may be relative to `here` or to the root, and may name a folder or a deleted file.
        """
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
        """Yields a `Git` whose temporary index holds commit `name`, for diffing against.

        The real index is not trusted, since a task can mark a file as unchanged in it.
        """
        with TemporaryDirectory() as folder:
            apart = self.git.with_variables(GIT_INDEX_FILE=Path(folder, "index"))
            apart("-c", "core.splitIndex=false", "read-tree", self.commit(name))
            yield apart


def _state(file: Path, status: os.stat_result) -> bytes:
    """Returns bytes that identify a file's content and executable bit, or a link's target."""
    if not stat.S_ISREG(status.st_mode):
        return b">" + os.fsencode(file.readlink())
    with open(file, "rb", opener=_open_without_blocking) as content:
        return b"%d" % (status.st_mode & 0o100) + hashlib.file_digest(content, "sha256").digest()


def _is_own(path: str) -> bool:
    """Whether a path is the project's own, and not in `.metaproject` or a dependency's folder."""
    return not (path.startswith(f"{WORKSPACE}/") or _DEPENDENCIES.search(path))


def _added_by(patch: str) -> dict[str, str]:
    """Returns the lines that a patch adds, by file."""
    files = (re.findall(r"(?m)^\+(.*)", each) for each in re.split(r"(?m)^diff --git ", patch))
    return {lines[0][3:].rstrip("\t"): "\n".join(lines[1:]) for lines in files if lines}


def _at_or_under(path: str, among: Iterable[str]) -> list[str]:
    """Returns the paths in `among` that are `path` itself or are inside that folder."""
    return [each for each in among if path in (".", each) or each.startswith(f"{path}/")]


def _open_without_blocking(path: str, flags: int) -> int:
    """Opens a file for `open` without following a link or blocking on a pipe."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)

"""Tells an ordinary push or commit from one that could destroy work or run the task's files."""

import os
import re
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

from ringback_runtime.policy.places import Places
from ringback_runtime.policy.shell import Words

_PUSH_FLAGS = {
    *("-u", "--set-upstream", "-q", "--quiet", "-v", "--verbose"),
    *("-n", "--dry-run", "--porcelain", "--progress", "--atomic"),
}
_COMMIT_FLAGS = {"-a", "--all", "-q", "--quiet", "-s", "--signoff", "--allow-empty", "--"}
_MESSAGE_FLAGS = {"-m", "-am", "-qm", "--message"}
_REMOTE = re.compile(r"\w[\w.-]*")
_BRANCH = re.compile(r"(?:refs/heads/)?(?!refs/|tags/|remotes/)\w[\w./-]*")

_GLOBAL_OPTIONS_WITH_VALUES = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}
_CONFIG_OPTIONS_WITH_VALUES = {"-f", "--file", "--type", "--default", "--blob"}
_CONFIG_READS = {"--get", "--get-all", "--get-regexp", "--get-urlmatch", "--list", "-l"}
_CONFIG_EDITS = {"--unset", "--unset-all", "--edit", "-e", "edit", "--remove-section"}
_REMOTE_EDITS = {"add", "set-url", "rename", "remove", "rm"}

# Settings that make a push do more than its words say.
_WIDENING_KEYS = ("remote.*.mirror", "remote.*.push", "push.followtags")
_PROGRAM_KEYS = (
    *("core.*command", "core.askpass", "core.editor", "core.fsmonitor", "core.gitproxy"),
    *("core.pager", "credential*.helper", "filter.*", "gpg*.program", "gpg.*command"),
    *("merge.*.driver", "remote.*pack"),
)
# A repository that is pushed to by path runs its own hooks on this machine.
_LOCATION_KEYS = ("remote.*url", "branch.*remote", "remote.pushdefault")
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|node|perl|ruby|env")
_HOOKS = {
    "push": ("pre-push", "reference-transaction"),
    "commit": (
        *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
        *("post-index-change", "pre-auto-gc", "reference-transaction"),
    ),
}


def subcommand(words: Words) -> Words:
    """Returns a git command's words from its subcommand on, or none for any other program.

    For example, `git -C x push origin` gives `push origin`.
    """
    if words[0] != "git":
        return ()
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _GLOBAL_OPTIONS_WITH_VALUES else 1
    return words[at:]


def edits_config(words: Words) -> bool:
    """Returns whether a command changes git's settings, by `git config` or `git remote`."""
    match subcommand(words):
        case ("config", *rest):
            operands = [
                word
                for before, word in pairwise(["", *rest])
                if not word.startswith("-") and before not in _CONFIG_OPTIONS_WITH_VALUES
            ]
            reads = operands[:1] in (["get"], ["list"]) or not _CONFIG_READS.isdisjoint(rest)
            return not reads and (len(operands) > 1 or not _CONFIG_EDITS.isdisjoint(rest))
        case ("remote", action, *_):
            return action in _REMOTE_EDITS
    return False


def is_plain_commit(words: Words) -> bool:
    """Returns whether a command is `git commit` with only harmless options, such as -a and -m."""
    if words[:2] != ("git", "commit"):
        return False
    rest = iter(words[2:])
    for word in rest:
        if word in _MESSAGE_FLAGS:
            next(rest, None)
        elif word.startswith("-") and word not in _COMMIT_FLAGS and word[:10] != "--message=":
            return False
    return True


def _files_run(command: str) -> list[str]:
    """Returns the words of a command from git's settings that may name a file which it runs.

    A word with no slash is found on PATH or is a mere argument, unless an interpreter is given it.
    """
    words = command.removeprefix("!").split()
    is_interpreted = any(_INTERPRETER.fullmatch(PurePath(word).name) for word in words)
    return [word for word in words if "/" in word or is_interpreted]


class Repository:
    """Looks at the project's git settings without running any hook or helper."""

    def __init__(self, places: Places) -> None:
        self._places = places

    def is_plain_push(self, words: Words) -> bool:
        """Returns whether a command only pushes branches to a named remote.

        Force, deletion and tags all rule that out.
        """
        if words[:2] != ("git", "push"):
            return False
        operands = [word for word in words[2:] if word not in _PUSH_FLAGS]
        names = [name for refspec in operands[1:] for name in refspec.split(":")]
        return (
            all(map(self._is_remote_name, operands[:1]))
            and all(_BRANCH.fullmatch(name) and name != "tag" for name in names)
            and not (
                names and set(names) & set(self._git("tag", "--list", "--no-column").splitlines())
            )
            and not any(value != "false" for value in self._values(*_WIDENING_KEYS))
        )

    def may_run_project_files(self, action: str) -> bool:
        """Returns whether a "push" or "commit" could run a file that the task can change.

        Any hook counts, wherever it is kept, since most hooks run files in the working tree.
        """
        hooks = self._places.project / self._git("rev-parse", "--git-path", "hooks").strip()
        return (
            self._is_writable(str(hooks))
            or any(os.path.lexists(hooks / name) for name in _HOOKS[action])
            or self.has_settings_that_run_project_files()
            or self._enters_submodules(action)
        )

    def has_settings_that_run_project_files(self) -> bool:
        """Returns whether git's settings could make it run something that the task can change.

        If so, switching hooks off is not enough to make git safe outside the sandbox.
        """
        programs = (word for value in self._values(*_PROGRAM_KEYS) for word in _files_run(value))
        locations = (value for value in self._values(*_LOCATION_KEYS) if value != ".")
        # This file swaps the repository's settings and hooks for another folder's.
        swap = self._places.project / ".git/commondir"
        return (
            (os.path.lexists(swap) and not (swap.is_file() and swap.read_bytes() == b".\n"))
            or any(self._values("hook.*.command"))
            or any(map(self._is_writable, set(self._settings_files())))
            or any(map(self._names_project_file, [*programs, *locations, *self._url_rewrites()]))
        )

    def _is_remote_name(self, name: str) -> bool:
        """Returns whether git would take a push's destination as a remote, not a folder or URL."""
        if not _REMOTE.fullmatch(name):
            return False
        # git takes an unknown name for a folder, which the task could have made, hooks and all.
        folders = (name, f"{name}.git", f".git/remotes/{name}", f".git/branches/{name}")
        is_folder = any(os.path.lexists(self._places.project / each) for each in folders)
        return any(self._values(f"remote.{name}.url")) or not is_folder

    def _settings_files(self) -> Iterator[str]:
        """Yields git's settings files, and the files that they include even if those are absent."""
        for origin, key, value in self._config:
            yield origin
            if fnmatchcase(key, "include*.path"):
                yield value if value.startswith("~") else str(PurePath(origin).parent / value)

    def _url_rewrites(self) -> Iterator[str]:
        """Yields the addresses that `insteadOf` and `pushInsteadOf` settings redirect to."""
        for _, key, _ in self._config:
            if fnmatchcase(key, "url.*.*insteadof"):
                yield key.removeprefix("url.").rpartition(".")[0]

    def _enters_submodules(self, action: str) -> bool:
        """Returns whether a "push" or "commit" would also run git in a submodule.

        A nested repository has settings of its own, which the task can write.
        """
        if action == "commit":
            return bool(re.search(r"^160000 ", self._git("ls-files", "--stage"), re.MULTILINE))
        recursion = self._values("push.recursesubmodules", "submodule.recurse")
        return any(value not in ("false", "no") for value in recursion)

    def _names_project_file(self, word: str) -> bool:
        """Returns whether a word from git's settings is a path that the task can write.

        An `ext::` address counts too, since it runs a command.
        """
        word = word.strip("!'\"").removeprefix("file://")
        if ":" in word:
            return word.startswith("ext::")
        exists = os.path.lexists(self._places.project / word)
        return bool(word) and ("/" in word or exists) and self._is_writable(word)

    def _is_writable(self, written: str) -> bool:
        """Returns whether the task can write a path, either as written or through its links."""
        project = self._places.project
        guarded = (
            project / ".git/hooks",
            project / ".git/config",
            project / ".git/config.worktree",
        )
        return any(
            self._places.is_tasks_own(path) and not any(map(path.is_relative_to, guarded))
            for path in self._places.forms(written)
        )

    def _values(self, *patterns: str) -> Iterator[str]:
        """Yields the value of each git setting whose key matches one of the glob patterns."""
        for _, key, value in self._config:
            if any(fnmatchcase(key, pattern) for pattern in patterns):
                yield value

    @cached_property
    def _config(self) -> list[tuple[str, str, str]]:
        """Every git setting that comes from a file, as (file, key, value)."""
        fields = self._git("config", "--list", "--show-origin", "-z").split("\0")
        entries = []
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, newline, value = entry.partition("\n")
            if origin.startswith("file:"):
                entries.append((origin.removeprefix("file:"), key, value if newline else "true"))
        return entries

    @cached_property
    def _environment(self) -> dict[str, str]:
        """A minimal environment for running git, whose PATH has no folder that a task can write."""
        inherited = ("PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
        environment = {name: os.environ[name] for name in inherited if name in os.environ}
        environment["PATH"] = self._places.trusted_path(environment.get("PATH", os.defpath))
        return environment | {"HOME": str(self._places.home), "LC_ALL": "C"}

    def _git(self, *arguments: str) -> str:
        """Runs git in the project and returns its output. Having no repository is not an error."""
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-C", str(self._places.project), *arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=10,
        )
        if done.returncode and "not a git repository" not in done.stderr:
            raise OSError(f"git {arguments[0]} failed")
        # Outside a repository the only answer that matters is where hooks would be.
        return ".git/hooks" if done.returncode and arguments[0] == "rev-parse" else done.stdout

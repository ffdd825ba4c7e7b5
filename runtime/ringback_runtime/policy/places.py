"""Classifies the paths that a task may touch, both as written and through their symlinks."""

import os
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

# Under the home directory. The sandbox hides these from commands as well.
HOME_CREDENTIALS = (
    *(".aws", ".azure", ".config/gcloud", ".docker/config.json", ".kube"),
    *(".gnupg", ".local/share/keyrings", ".password-store", ".ssh", "Library/Keychains"),
    *(".config/gh", ".config/git/credentials", ".git-credentials", ".netrc"),
    *(".cargo/credentials.toml", ".npmrc", ".pgpass", ".pypirc"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json"),
    *(".gemini/oauth_creds.json", ".local/share/opencode/auth.json"),
)
CREDENTIAL_NAMES = (
    *(".env", ".env.*", ".envrc", ".git-credentials", ".netrc", ".credentials.json"),
    *("id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"),
)
NOT_CREDENTIALS = (".example", ".sample", ".template", ".dist")
_CREDENTIAL_FOLDERS = {".aws", ".gnupg", ".ssh"}
_SYSTEM_CREDENTIALS = ("/etc/shadow", "/proc/*/environ", "/proc/*/mem")
_GIT_CONTROLS = (
    *("*/.git/hooks", "*/.git/hooks/*", "*/.git/config*", "*/.git/commondir"),
    *("*/.git/*/hooks/*", "*/.git/*/config", "*/.gitconfig", "*/.config/git/*", "/etc/gitconfig"),
)
_AGENT_SETTINGS = (
    *("*/.claude/settings*.json", "*/.claude.json", "*/.mcp.json", "*/managed-settings.json"),
    *("*/.codex/config.toml", "*/.codex/hooks.json", "*/.gemini/settings.json"),
    "*/opencode.json*",
)
AGENT_FOLDERS = {".claude", ".codex", ".gemini", ".opencode"}
WORKSPACE = ".metaproject"


_MOST_LINKS = 40


@dataclass(frozen=True)
class Copy:
    """A task's copy of the owner's folder, in which it may do anything."""

    top: Path
    """The top folder of the copy."""
    original: Path
    """The owner's folder. It is the same path as `top` when the copy is mounted over it."""
    root: Path | None = None
    """Where a process outside the copy's mount namespace finds that namespace's `/`."""
    withheld: tuple[Path, ...] = ()
    """The owner's credential files that were left out of the copy."""
    listed: tuple[Path, ...] = ()
    """What commands can read outside the copy: the system, toolchains, the project's `readable`."""
    unlisted: tuple[Path, ...] = ()
    """What commands cannot read, although it is inside one of the `listed` folders."""


@dataclass(frozen=True)
class Places:
    """The folders that matter to a task's policy, with tests for what kind of path a path is.

    Every path in its fields is already resolved.
    """

    project: Path
    home: Path
    private: tuple[Path, ...]
    """The paths of Ringback's settings and data."""
    installed: tuple[Path, ...] = ()
    """The paths of Ringback's code, which runs outside the sandbox."""
    scratch: tuple[Path, ...] = ()
    """The agent's own folders, which it may use like the project."""
    readable: tuple[str, ...] = ()
    """Patterns for further files that the agent may only read."""
    copy: Copy | None = None
    """The task's copy, or None when the work is in the owner's own folder, as at their desk."""

    def forms(self, written: str, directory: Path | None = None) -> tuple[Path, Path]:
        """Returns a path made absolute in two forms: as written, and with its links resolved.

        `~` and `$HOME` are expanded. A relative path starts from `directory`, or else the project.
        """
        for alias in ("~", "$HOME", "${HOME}"):
            if written == alias or written.startswith(f"{alias}/"):
                written = str(self.home) + written.removeprefix(alias)
        path = (directory or self.project) / written.replace("\0", "")
        return Path(os.path.normpath(path)), self.resolved(path)

    def resolved(self, path: Path) -> Path:
        """Resolves a path's links as the task would see them.

        For the task, an absolute link leads into its copy.
        """
        if not (self.copy and self.copy.root):
            return Path(os.path.realpath(path))
        self.reach(Path("/")).stat()  # Or every link would pass for a plain name.
        return followed(path, str(self.copy.root))[0]

    def reach(self, path: Path) -> Path:
        """Returns the path by which any process can open a resolved path as the task sees it."""
        return Path(f"{self.copy.root}{path}") if self.copy and self.copy.root else path

    @property
    def top(self) -> Path:
        """The top folder of the task's copy, or the project's folder if there is no copy."""
        return self.copy.top if self.copy else self.project

    @property
    def owners(self) -> "Places":
        """These places with the owner's own folder as the project, seen from outside any copy."""
        return replace(self, project=self.copy.original, copy=None) if self.copy else self

    def trusted_path(self, search_path: str) -> str:
        """Returns a PATH without the folders where a task could plant its own `git`."""
        views = [self, self.owners] if self.copy else [self]
        return os.pathsep.join(
            folder
            for folder in search_path.split(os.pathsep)
            if not any(each.is_tasks_own(path) for each in views for path in each.forms(folder))
        )

    def is_tasks_own(self, path: Path) -> bool:
        """Returns whether a path is in the task's working folder or one of its scratch folders."""
        return is_within(path, self.top, *self.scratch)

    def is_free(self, path: Path) -> bool:
        """Returns whether a path is in a task's copy or scratch, where no name is guarded.

        The built-in rules ignore such paths, because a change there reaches the owner only when the
        task's changes are applied. Ringback's private files are never exempt.
        """
        inner = (each for each in self.private if each.is_relative_to(self.top))
        return bool(self.copy) and self.is_tasks_own(path) and not _is_under(path, *inner)

    def is_readable(self, path: Path) -> bool:
        """Returns whether a path is one of those outside the project that the task may read."""
        return self.is_listed(path) or any(fnmatchcase(str(path), each) for each in self.readable)

    def is_listed(self, path: Path) -> bool:
        """Returns whether the sandbox lets commands read a path outside the copy.

        The most specific folder decides, as it does among the sandbox's mounts.
        """
        if not self.copy:
            return False
        for folder in (path, *path.parents):
            if folder in self.copy.unlisted or folder in self.copy.listed:
                return folder not in self.copy.unlisted
        return False

    def is_withheld(self, path: Path) -> bool:
        """Returns whether a path is a credential file that was left out of the task's copy."""
        return bool(self.copy and path in self.copy.withheld)

    def is_credential(self, path: Path) -> bool:
        """Returns whether a path is named like a credential file, or is in a store of them."""
        return has_credential_name(self.reach(path)) or self.is_credential_store(path)

    def is_credential_store(self, path: Path) -> bool:
        """Returns whether a path is in a known place for credentials, such as ~/.ssh."""
        return (
            not _CREDENTIAL_FOLDERS.isdisjoint(_folded(path).parts)
            or _is_under(path, *self._home_credentials)
            or _matches(path, _SYSTEM_CREDENTIALS)
        )

    @cached_property
    def _home_credentials(self) -> list[Path]:
        return [self.home / name for name in HOME_CREDENTIALS]

    def is_private(self, path: Path) -> bool:
        """Returns whether a path is among Ringback's own settings and data."""
        return _is_under(path, *self.private)

    def is_installed(self, path: Path) -> bool:
        """Returns whether a path is part of Ringback's installed code."""
        return _is_under(path, *self.installed)

    def is_git_control(self, path: Path) -> bool:
        """Returns whether a path is one of git's hooks or settings files."""
        return _matches(path, _GIT_CONTROLS)

    def is_inside_git(self, path: Path) -> bool:
        return ".git" in _folded(path).parts

    def is_inside_workspace(self, path: Path) -> bool:
        """Returns whether a path is in a project's `.metaproject` folder."""
        return WORKSPACE in _folded(path).parts

    def is_agent_settings(self, path: Path) -> bool:
        return _matches(path, _AGENT_SETTINGS)

    def is_inside_agent_folder(self, path: Path) -> bool:
        """Returns whether a path is in an agent's folder, such as `.claude`.

        Folders above the project or a scratch folder do not count.
        """
        for root in (*self.scratch, self.project):
            if path.is_relative_to(root):
                path = path.relative_to(root)
                break
        return not AGENT_FOLDERS.isdisjoint(_folded(path).parts)


def is_within(path: Path, *folders: Path) -> bool:
    """Returns whether a path is one of the folders or inside one.

    A run's start asks this thousands of times, and `is_relative_to` is twenty times as slow.
    """
    return (str(path) + "/").startswith(tuple(str(each).rstrip("/") + "/" for each in folders))


def followed(path: Path, root: str = "") -> tuple[Path, dict[Path, Path]]:
    """Resolves a path as if `root` were `/`, and returns it with the links on the way."""
    done, left, passed = "/", list(path.parts[1:]), 0
    links: dict[Path, Path] = {}
    while left:
        step = os.path.normpath(os.path.join(done, left.pop(0)))  # noqa: PTH118 - for speed
        try:
            target = Path(os.readlink(root + step))  # noqa: PTH115
        except OSError:
            done = step
            continue
        if (passed := passed + 1) > _MOST_LINKS:
            return Path(step, *left), links  # The kernel gives up too, so nothing can be opened.
        links[Path(step)] = target
        done, left = "/", [*Path(done, target).parts[1:], *left]
    return Path(done), links


def has_credential_name(path: Path) -> bool:
    """Returns whether a file is named like a credential, such as `.env` but not `.env.example`."""
    name = path.name.casefold()
    return (
        any(fnmatchcase(name, pattern) for pattern in CREDENTIAL_NAMES)
        and not name.endswith(NOT_CREDENTIALS)
        and not os.path.isdir(path)  # noqa: PTH112 - a virtual environment; never raises
    )


def _folded(path: Path) -> Path:
    """Returns a path in lower case for comparing, since macOS opens `.SSH` as `.ssh`."""
    return Path(str(path).casefold())


def _is_under(path: Path, *roots: Path) -> bool:
    """Returns whether a path is one of the roots or inside one, ignoring case."""
    folded = f"{path}/".casefold()
    return any(folded.startswith(f"{root}/".casefold()) for root in roots)


def _matches(path: Path, patterns: tuple[str, ...]) -> bool:
    """Returns whether a path, in lower case, fits any of the glob patterns."""
    return any(fnmatchcase(str(path).casefold(), pattern) for pattern in patterns)

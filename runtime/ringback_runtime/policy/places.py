"""Which paths a task may touch. A path is judged both as written and through its symlinks."""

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
_NOT_CREDENTIALS = (".example", ".sample", ".template", ".dist")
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
    original: Path
    """The owner's folder. It is the same path as `top` when the copy is mounted over it."""
    root: Path | None = None
    """Where a process outside the copy's mount namespace finds that namespace's `/`."""
    withheld: tuple[Path, ...] = ()
    """The owner's credential files that it was made without."""
    listed: tuple[Path, ...] = ()
    """What commands can read outside it: the system, toolchains and the project's `readable`."""
    unlisted: tuple[Path, ...] = ()
    """What they cannot, although it is inside one of those."""


@dataclass(frozen=True)
class Places:
    """Every path here is already resolved."""

    project: Path
    home: Path
    private: tuple[Path, ...]
    """Ringback's settings and data."""
    installed: tuple[Path, ...] = ()
    """Ringback's code, which runs outside the sandbox."""
    scratch: tuple[Path, ...] = ()
    """The agent's own folders, which it may use like the project."""
    readable: tuple[str, ...] = ()
    """Patterns for further files that it may only read."""
    copy: Copy | None = None
    """None when the work is in the owner's own folder, as at their desk."""

    def forms(self, written: str, directory: Path | None = None) -> tuple[Path, Path]:
        """The path as written, then as the kernel would resolve it."""
        for alias in ("~", "$HOME", "${HOME}"):
            if written == alias or written.startswith(f"{alias}/"):
                written = str(self.home) + written.removeprefix(alias)
        path = (directory or self.project) / written.replace("\0", "")
        return Path(os.path.normpath(path)), self.resolved(path)

    def resolved(self, path: Path) -> Path:
        """Follows links as the task would, for whom an absolute one leads into its copy."""
        if not (self.copy and self.copy.root):
            return Path(os.path.realpath(path))
        self.reach(Path("/")).stat()  # Or every link would pass for a plain name.
        done, left, links = Path("/"), list(path.parts[1:]), 0
        while left:
            step = Path(os.path.normpath(done / left.pop(0)))
            try:
                target = self.reach(step).readlink()
            except OSError:
                done = step
                continue
            if (links := links + 1) > _MOST_LINKS:
                return step.joinpath(*left)  # The kernel gives up too, so nothing can be opened.
            done, left = Path("/"), [*(done / target).parts[1:], *left]
        return done

    def reach(self, path: Path) -> Path:
        """The way to open a resolved path of the task's, from any process."""
        return Path(f"{self.copy.root}{path}") if self.copy and self.copy.root else path

    @property
    def top(self) -> Path:
        return self.copy.top if self.copy else self.project

    @property
    def owners(self) -> "Places":
        """The same for the owner's own folder, as Ringback sees it from outside any copy."""
        return replace(self, project=self.copy.original, copy=None) if self.copy else self

    def trusted_path(self, search_path: str) -> str:
        """PATH without the folders where a task could plant its own `git`."""
        return os.pathsep.join(
            folder
            for folder in search_path.split(os.pathsep)
            if not any(map(self.is_tasks_own, self.forms(folder)))
            and not any(map(self.owners.is_tasks_own, self.owners.forms(folder)))
        )

    def is_tasks_own(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in (self.top, *self.scratch))

    def is_free(self, path: Path) -> bool:
        """Whether no name is guarded there, because it reaches the owner only by coming home."""
        inner = (each for each in self.private if each.is_relative_to(self.top))
        return bool(self.copy) and self.is_tasks_own(path) and not _is_under(path, *inner)

    def is_readable(self, path: Path) -> bool:
        return self.is_listed(path) or any(fnmatchcase(str(path), each) for each in self.readable)

    def is_listed(self, path: Path) -> bool:
        """The most specific folder has the last word, as it has among the sandbox's mounts."""
        for folder in (path, *path.parents) if self.copy else ():
            assert self.copy
            if folder in self.copy.unlisted or folder in self.copy.listed:
                return folder not in self.copy.unlisted
        return False

    def is_withheld(self, path: Path) -> bool:
        return bool(self.copy and path in self.copy.withheld)

    def is_credential(self, path: Path) -> bool:
        return has_credential_name(self.reach(path)) or self.is_credential_store(path)

    def is_credential_store(self, path: Path) -> bool:
        return (
            not _CREDENTIAL_FOLDERS.isdisjoint(_folded(path).parts)
            or _is_under(path, *self._home_credentials)
            or _matches(path, _SYSTEM_CREDENTIALS)
        )

    @cached_property
    def _home_credentials(self) -> list[Path]:
        return [self.home / name for name in HOME_CREDENTIALS]

    def is_private(self, path: Path) -> bool:
        return _is_under(path, *self.private)

    def is_installed(self, path: Path) -> bool:
        return _is_under(path, *self.installed)

    def is_git_control(self, path: Path) -> bool:
        return _matches(path, _GIT_CONTROLS)

    def is_inside_git(self, path: Path) -> bool:
        return ".git" in _folded(path).parts

    def is_inside_workspace(self, path: Path) -> bool:
        return WORKSPACE in _folded(path).parts

    def is_agent_settings(self, path: Path) -> bool:
        return _matches(path, _AGENT_SETTINGS)

    def is_inside_agent_folder(self, path: Path) -> bool:
        for root in (*self.scratch, self.project):
            if path.is_relative_to(root):
                path = path.relative_to(root)
                break
        return not AGENT_FOLDERS.isdisjoint(_folded(path).parts)


def has_credential_name(path: Path) -> bool:
    name = path.name.casefold()
    return (
        any(fnmatchcase(name, pattern) for pattern in CREDENTIAL_NAMES)
        and not name.endswith(_NOT_CREDENTIALS)
        and not os.path.isdir(path)  # noqa: PTH112 - a virtual environment; never raises
    )


def _folded(path: Path) -> Path:
    """macOS opens `.SSH` as `.ssh`."""
    return Path(str(path).casefold())


def _is_under(path: Path, *roots: Path) -> bool:
    folded = f"{path}/".casefold()
    return any(folded.startswith(f"{root}/".casefold()) for root in roots)


def _matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(str(path).casefold(), pattern) for pattern in patterns)

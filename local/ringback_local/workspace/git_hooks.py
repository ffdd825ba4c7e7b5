"""Installs and removes the workspace's optional git hooks, never touching the owner's own."""

import shlex
import shutil
import sys
from pathlib import Path

from ringback_local.machine.releases import ringback_on
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.plain_files import put
from ringback_runtime.errors import RingbackError

_MARK = "# Written by ringback workspace.install-git-hooks."
_HOOKS = {
    "pre-commit": "workspace.scan --staged --secrets",
    "post-merge": "workspace.changed >/dev/null 2>&1 || true",  # It brings the index up to date.
}


def install(workspace: Workspace) -> list[Path]:
    """Writes the pre-commit and post-merge hooks, and returns their paths.

    It refuses if the owner has hooks of those names, or has set `core.hooksPath`.
    """
    workspace.require()
    program = "ringback" if shutil.which("ringback") else own_command()
    hooks = {_folder(workspace) / name: f"{program} {rest}" for name, rest in _HOOKS.items()}
    chosen = workspace.git.answer("config", "--show-scope", "--get-all", "core.hooksPath") or ""
    # Ringback's own calls to git set it too.
    is_moved = any(not line.startswith("command") for line in chosen.splitlines())
    if is_moved or any(_is_foreign(hook) for hook in hooks):
        line = f"{program} {_HOOKS['pre-commit']}"
        raise RingbackError(f"this repository has hooks of its own; add to its pre-commit: {line}")
    for hook, line in hooks.items():
        put(hook, f"#!/bin/sh\n{_MARK}\n{line}\n".encode())
        hook.chmod(0o755)
    return list(hooks)


def uninstall(workspace: Workspace) -> list[Path]:
    """Deletes the git hooks that Ringback wrote, and returns their paths."""
    hooks = [_folder(workspace) / name for name in _HOOKS]
    ours = [hook for hook in hooks if hook.exists() and not _is_foreign(hook)]
    for hook in ours:
        hook.unlink()
    return ours


def own_command() -> str:
    """Returns a shell command that runs this Ringback even where `ringback` is not on PATH."""
    return shlex.join(ringback_on(sys.executable, ()))


def _folder(workspace: Workspace) -> Path:
    """Returns the repository's folder of git hooks."""
    return workspace.root / workspace.git("rev-parse", "--git-common-dir") / "hooks"


def _is_foreign(hook: Path) -> bool:
    """Whether a hook is the owner's. One of Ringback's counts once they have added to it."""
    if hook.is_symlink() or not hook.exists():
        return hook.is_symlink()
    lines = hook.read_text("utf-8", "replace").splitlines()
    return len(lines) != 3 or lines[1] != _MARK

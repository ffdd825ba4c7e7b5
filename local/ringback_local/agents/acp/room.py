"""Confines an ACP program apart from its commands, so that no command sees its sign-in.

A *room* is the sandbox of an agent's own program. This one has the task's copy, and the program's
home, sign-in, keys and domains. Its shells, git and search tools are stubs, which have the real
program run in the commands' sandbox.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

from ringback_local.agents.relay import RelayedCommand, RelayServer
from ringback_local.sandbox.launch import Handler, RunningSandbox
from ringback_local.sandbox.proxy import Allows
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.settings.private_files import make_directory

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "fish")
_RELAYED = (*_SHELLS, "git", "rg", "grep")
_REAL_SHELLS = Path("/.shells")
_NOT_A_REPOSITORY = 128
# A program may put its sign-in into any variable, so only these go with a command. Without the
# last three, what it means for a repository of its own would be done to the project's.
_PASSED_ON = (
    *("TERM", "NO_COLOR", "CI", "PAGER", "GIT_PAGER", "GIT_EDITOR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"),
)


def room_sandbox(commands: Sandbox, root: Path, copy: Path) -> Sandbox:
    """Returns the room's sandbox, derived from the commands' sandbox but with its own root.

    Of all that commands can write, it shares only the copy and TMPDIR. The copy is inert even if it
    is read-only, since another task may have left a link in it.
    """
    room = commands.beside(root)
    shared = [mount.path for mount in room.mounts if mount.kind == "writable" and not mount.source]
    return room.model_copy(update={"inert": list(dict.fromkeys([copy, *shared]))})


def with_hidden(sandbox: Sandbox, paths: Sequence[Path]) -> Sandbox:
    """Returns the sandbox with these paths of the copy hidden.

    Call it where the copy is seen, before any command runs. On Linux only what exists can be
    covered, and a link there is not followed anyway.
    """
    if sys.platform == "linux":
        paths = [path for path in paths if not path.is_symlink() and path.exists()]
    return sandbox.adding(*(Mount(path=path, kind="hidden") for path in paths))


def leads_into(path: Path, places: Sequence[Path]) -> bool:
    """Returns whether a path passes through one of the places, or through /proc.

    What lies beyond /proc depends on who asks, so Ringback cannot tell where the program would end.
    """
    steps = (Path(os.path.realpath(each)) for each in (path, *path.parents))
    return any(step.is_relative_to(each) for step in steps for each in (*places, Path("/proc")))


class Room:
    """Runs an ACP program in its own sandbox, and relays its commands to the commands' sandbox."""

    def __init__(
        self,
        sandbox: Sandbox,
        commands: RunningSandbox,
        allows: Allows,
        served: Mapping[int, Handler],
    ) -> None:
        self._commands = commands
        folder = sandbox.root.with_suffix(".relay")
        relay = RelayServer(folder, self._run_relayed).relay
        self._programs = make_directory(folder / "bin")
        self._shells = {name: real for name in _SHELLS for real in _installed(name)[:1]}
        sandbox = sandbox.showing([folder]).model_copy(update={"sockets": [folder]})
        if sys.platform == "linux":
            sandbox = sandbox.adding(*self._stub_mounts(sandbox))
            self._shells = {name: _REAL_SHELLS / name for name in self._shells}
        for name in filter(_installed, _RELAYED):
            text = f'#!{self._shells["sh"]}\nexec {relay} {shlex.quote(name)} "$@"\n'
            (self._programs / name).write_bytes(os.fsencode(text))
            (self._programs / name).chmod(0o700)
        self._sandbox, self._running_sandbox = sandbox, RunningSandbox(sandbox, allows, served)

    async def run(
        self, words: Sequence[str], streams: Sequence[int], folder: Path, env: Mapping[str, str]
    ) -> int:
        """Runs the ACP program itself in the room, and returns its exit status."""
        own = {
            "PATH": f"{self._programs}{os.pathsep}{env.get('PATH', os.environ['PATH'])}",
            "SHELL": str(self._programs / "bash"),
            # Both would otherwise load code from TMPDIR, which commands can write.
            "BUN_TMPDIR": "/tmp" if sys.platform == "linux" else str(self._sandbox.root),
            "NODE_DISABLE_COMPILE_CACHE": "1",
        }
        return await self._running_sandbox.run(words, streams, folder, {**env, **own})

    def _stub_mounts(self, sandbox: Sandbox) -> Iterator[Mount]:
        """Yields mounts that put a relay stub over each real shell, git and search program.

        Some are started by their full path, so PATH is not enough. The real shells move to
        /.shells.
        """
        for name, real in self._shells.items():
            yield Mount(path=_REAL_SHELLS / name, kind="readable", source=real)
        covered = {real: name for name in _RELAYED for real in _installed(name)}
        for real, name in covered.items():
            # A file by another name, such as busybox, is many other programs too.
            if real.name in _RELAYED and _is_read_only(real, sandbox):
                yield Mount(path=real, kind="readable", source=self._programs / name)

    async def _run_relayed(self, command: RelayedCommand) -> int | Path:
        """Runs a relayed command in the commands' sandbox, and returns its exit status.

        For an installed script it instead returns the real shell's path, to be run in the room.
        """
        name, *arguments = command.words
        if name in self._shells and self._is_installed_script(arguments):
            return self._shells[name]
        if name == "git" and arguments[-2:] == ["rev-parse", "--show-toplevel"]:
            return self._say_top(command)
        variables = {k: v for k, v in command.variables.items() if k in _PASSED_ON}
        return await self._commands.run(command.words, command.streams, command.folder, variables)

    def _say_top(self, command: RelayedCommand) -> int:
        """Tells the program where its repository begins, in git's place, and returns the status.

        A program trusts whatever lies below that, and a task's `core.worktree` can name any folder.
        """
        for folder in (command.folder, *command.folder.parents):
            is_shared = any(map(folder.is_relative_to, self._sandbox.inert))
            if is_shared and os.path.lexists(folder / ".git"):
                os.write(command.streams[1], bytes(folder) + b"\n")
                return 0
        return _NOT_A_REPOSITORY

    def _is_installed_script(self, arguments: list[str]) -> bool:
        """Returns whether a shell's arguments name a script that no task can change.

        A program's launcher is one such script.
        """
        rest = dropwhile(lambda word: word in ("-", "--", "-e", "-u", "-eu"), arguments)
        script = Path(next(rest, ""))
        writable = [mount.path for mount in self._sandbox.mounts if mount.kind == "writable"]
        return (
            script.is_absolute()
            and _is_read_only(Path(os.path.realpath(script)), self._sandbox)
            and not leads_into(script, [each for each in writable if each != self._sandbox.home])
        )


def _installed(name: str) -> list[Path]:
    """Lists the real programs of this name in /bin, /usr/bin and PATH's absolute folders."""
    folders = ("/bin", "/usr/bin", *os.environ["PATH"].split(os.pathsep))
    found = (shutil.which(name, path=each) for each in folders if each.startswith("/"))
    return [Path(each).resolve() for each in found if each]


def _is_read_only(path: Path, sandbox: Sandbox) -> bool:
    mount = sandbox.mount_at(path)
    return mount is not None and mount.kind == "readable"

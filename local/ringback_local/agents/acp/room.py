"""Keeps an ACP program in a sandbox of its own, its room, so that no command sees its sign-in.

The room has the task's copy, and the program's home, sign-in, keys and domains. Its shells, git
and search tools are stand-ins, which have the real one run in the commands' sandbox.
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
# A program may put its sign-in into any variable, so only these go with a command. Without the
# last three, what it means for a repository of its own would be done to the project's.
_PASSED_ON = (
    *("TERM", "NO_COLOR", "CI", "PAGER", "GIT_PAGER", "GIT_EDITOR"),
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"),
)


def walls_beside(commands: Sandbox, root: Path) -> Sandbox:
    """Gives a sandbox that shares only the copy and TMPDIR, of all that commands can write."""
    shared = [mount for mount in commands.mounts if not mount.source]
    inert = [mount.path for mount in shared if mount.kind == "writable"]
    walls = commands.model_copy(update={"root": root, "mounts": shared, "inert": inert})
    if walls.mount_at(home := walls.home):
        walls = walls.adding(Mount(path=home, kind="writable", source=walls.in_root(home)))
    return walls


def without(walls: Sandbox, paths: Sequence[Path]) -> Sandbox:
    """Hides these paths of the copy. Call it where the copy is seen, before any command runs.

    On Linux only what exists can be covered, and a link there is not followed anyway.
    """
    if sys.platform == "linux":
        paths = [path for path in paths if not path.is_symlink() and path.exists()]
    return walls.adding(*(Mount(path=path, kind="hidden") for path in paths))


def leads_into(path: Path, places: Sequence[Path]) -> bool:
    """Says whether a path passes through one of the places, or through /proc.

    What lies beyond /proc depends on who asks, so Ringback cannot tell where the program would end.
    """
    steps = (Path(os.path.realpath(each)) for each in (path, *path.parents))
    return any(step.is_relative_to(each) for step in steps for each in (*places, Path("/proc")))


class Room:
    def __init__(
        self,
        walls: Sandbox,
        commands: RunningSandbox,
        allows: Allows,
        served: Mapping[int, Handler],
    ) -> None:
        self._commands = commands
        folder = walls.root.with_suffix(".relay")
        relay = RelayServer(folder, self._carry_out).relay
        self._programs = make_directory(folder / "bin")
        self._shells = {name: real for name in _SHELLS for real in _installed(name)[:1]}
        walls = walls.showing([folder]).model_copy(update={"sockets": [folder]})
        if sys.platform == "linux":
            walls = walls.adding(*self._covers(walls))
            self._shells = {name: _REAL_SHELLS / name for name in self._shells}
        for name in filter(_installed, _RELAYED):
            text = f'#!{self._shells["sh"]}\nexec {relay} {shlex.quote(name)} "$@"\n'
            (self._programs / name).write_bytes(os.fsencode(text))
            (self._programs / name).chmod(0o700)
        self._walls, self._enclosure = walls, RunningSandbox(walls, allows, served)

    async def run(
        self, words: Sequence[str], streams: Sequence[int], folder: Path, env: Mapping[str, str]
    ) -> int:
        """Runs the program itself, and gives its exit status."""
        own = {
            "PATH": f"{self._programs}{os.pathsep}{env.get('PATH', os.environ['PATH'])}",
            "SHELL": str(self._programs / "bash"),
            # Both would otherwise load code from TMPDIR, which commands can write.
            "BUN_TMPDIR": "/tmp" if sys.platform == "linux" else str(self._walls.root),
            "NODE_DISABLE_COMPILE_CACHE": "1",
        }
        return await self._enclosure.run(words, streams, folder, {**env, **own})

    def _covers(self, walls: Sandbox) -> Iterator[Mount]:
        """Puts a stand-in over each real program, since some are started by their full path."""
        for name, real in self._shells.items():
            yield Mount(path=_REAL_SHELLS / name, kind="readable", source=real)
        covered = {real: name for name in _RELAYED for real in _installed(name)}
        for real, name in covered.items():
            # A file by another name, such as busybox, is many other programs too.
            if real.name in _RELAYED and _is_read_only(real, walls):
                yield Mount(path=real, kind="readable", source=self._programs / name)

    async def _carry_out(self, order: RelayedCommand) -> int | Path:
        name, *arguments = order.words
        if name in self._shells and self._is_installed_script(arguments):
            return self._shells[name]
        variables = {k: v for k, v in order.variables.items() if k in _PASSED_ON}
        return await self._commands.run(order.words, order.streams, order.folder, variables)

    def _is_installed_script(self, arguments: list[str]) -> bool:
        """Says whether a shell is to read a file that no task can change, as a launcher is."""
        rest = dropwhile(lambda word: word in ("-", "--", "-e", "-u", "-eu"), arguments)
        script = Path(next(rest, ""))
        writable = [mount.path for mount in self._walls.mounts if mount.kind == "writable"]
        return (
            script.is_absolute()
            and _is_read_only(Path(os.path.realpath(script)), self._walls)
            and not leads_into(script, [each for each in writable if each != self._walls.home])
        )


def _installed(name: str) -> list[Path]:
    """Lists the real files that have this name in /bin, /usr/bin or a folder on PATH."""
    folders = ("/bin", "/usr/bin", *os.environ["PATH"].split(os.pathsep))
    found = (shutil.which(name, path=each) for each in folders if each.startswith("/"))
    return [Path(each).resolve() for each in found if each]


def _is_read_only(path: Path, walls: Sandbox) -> bool:
    mount = walls.mount_at(path)
    return mount is not None and mount.kind == "readable"

"""Confines Claude Code itself, whose file tools open paths while commands may still be running.

One of those could swap a file for a link between a verdict and its use. So the program runs in a
room: a sandbox beside the commands' own, with this machine's network and, of the owner's files,
only this project's conversations and any sign-in. Another file is lent to it once allowed.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import sandbox_of
from ringback_local.agents.toolkit.loans import lend
from ringback_local.machine import guarded_files
from ringback_local.machine.environment import script_at
from ringback_local.sandbox import bubblewrap, seatbelt, toolchains
from ringback_local.sandbox.spec import Mount, Sandbox


class Options(BaseModel):
    """What `launch` tells the driver."""

    api_url: str
    environment: dict[str, str]
    config: Path
    conversations: Path
    """The folder in `config` that holds this task's conversation."""
    seen_as: Path
    """Where Claude Code will look for that, which depends on the path of the copy."""


class Room:
    def __init__(self, start: Start, options: Options) -> None:
        assert start.program
        self._walls = sandbox = sandbox_of(start)
        self._commands_walls, self._options = start.sandbox, options
        self._shared: set[Path] = set()
        self.program, self.session = start.program, ""
        if sandbox:
            self._walls = walls = _walls(sandbox, start, options)
            if sys.platform == "darwin":
                words = [seatbelt.SANDBOX_EXEC, *seatbelt.options(walls, None)]
            else:
                words = ["bwrap", *bubblewrap.options(walls), "--share-net"]
                words += ["--chdir", str(start.project)]
            text = f'exec {shlex.join([*words, str(start.program)])} "$@"'
            self.program = script_at(start.run_folder / "claude-in-room", text)

    def share_long_outputs(self) -> None:
        """Claude Code saves each in a file and names that, which a command may then search."""
        folder = Path(self.session, "tool-results")
        for file in set((self._options.conversations / folder).glob("*")) - self._shared:
            self._shared.add(file)
            lend(file, self._commands_walls, self._options.seen_as / folder / file.name)

    def admit(self, path: Path, *, writes: bool) -> tuple[Path, Path | None]:
        """The name by which Claude Code can open a file, and where that is if it is a copy."""
        if not (walls := self._walls):
            return path, None
        mount = walls.mount_at(path)
        if mount and mount.source == walls.in_root(mount.path):  # The room's own home.
            mount = None
        if mount and (mount.kind == "writable" or (mount.kind == "readable" and not writes)):
            return path, None
        seen = Path("/lent", *path.parts[1:]) if mount else path
        copy = walls.in_root(seen)
        try:
            content = guarded_files.read(path)
        except FileNotFoundError:
            guarded_files.remove(copy)
        else:  # Claude Code will not change a file that has been touched since it read it.
            if _content_of(copy) != content:
                guarded_files.write(copy, content, like=copy)
        return (copy if sys.platform == "darwin" else seen), copy


def _content_of(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return guarded_files.read(path)
    return None


def _walls(sandbox: Sandbox, start: Start, options: Options) -> Sandbox:
    assert start.program
    assert start.places
    config, conversations = options.config, options.conversations
    shared = [mount for mount in sandbox.mounts if not mount.source]
    walls = sandbox.model_copy(update={"root": start.run_folder / "room", "mounts": shared})
    if walls.mount_at(home := walls.home):
        walls = walls.adding(Mount(path=home, kind="writable", source=walls.in_root(home)))
    walls = walls.leading_to([Path(os.environ["HOME"], ".claude")])
    own = [start.run_folder / name for name in ("agent", "instructions.md")]
    own += [*toolchains.needed_by(start.program, walls.home), Path("/etc/resolv.conf")]
    mounts = [Mount(path=path, kind="writable") for path in start.places.scratch]
    source = conversations if conversations != options.seen_as else None
    mounts.append(Mount(path=options.seen_as, kind="writable", source=source))
    # Remote work must not plant notes that the owner's own sessions would later trust.
    nothing = start.run_folder / "no-notes"
    if not (conversations / "memory").is_symlink():
        mounts.append(Mount(path=options.seen_as / "memory", kind="readable", source=nothing))
    if not start.key:
        is_moved = "CLAUDE_CONFIG_DIR" in options.environment
        own.append((config if is_moved else walls.home) / ".claude.json")
        if (sign_in := config / ".credentials.json").exists():  # It renews this as it goes.
            mounts.append(Mount(path=sign_in, kind="writable"))
    for folder in (*start.places.scratch, conversations, nothing):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return walls.adding(*mounts).showing(own)

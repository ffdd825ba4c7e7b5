"""Confines Claude Code itself, so that its file tools reach only what the policy has allowed.

They open paths while commands may still be running, and a command could swap a file for a link
between a verdict and its use. So it runs in a *room*, the sandbox of an agent's own program. This
one has the machine's network and, of the owner's files, only this project's conversations and any
sign-in. No link that a command makes is followed there. Any other file is copied in once it is
allowed.
"""

import json
import os
import shlex
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from pydantic import BaseModel

from ringback_local.agents.claude.access import Access
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import sandbox_of
from ringback_local.agents.toolkit.loans import lend
from ringback_local.machine import guarded_files
from ringback_local.machine.claude_desk import MANAGED_SETTINGS
from ringback_local.machine.environment import script_at
from ringback_local.machine.guarded_files import ToolError
from ringback_local.sandbox import bubblewrap, seatbelt, toolchains
from ringback_local.sandbox.mount_flags import CANNOT_MAKE_INERT, make_inert
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.errors import Killed
from ringback_runtime.settings.private_files import FILE_MODE

_LOGINS_FOLDER = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
_WAITS = """\
echo >&4 && read -r why <&5 || exit 137
[ -z "$why" ] && exec "$@" 4>&- 5<&-
echo "$why" >&2; exit 1"""
_WAITING = ("/bin/sh", "-c", _WAITS, "sh")


class Options(BaseModel):
    """The options that Claude Code's `launch` module passes to its driver."""

    access: Access
    login_seen_as: Path
    """Where the room shows the folder that holds the login: a name that no task can guess."""
    environment: dict[str, str]
    config: Path
    conversations: Path
    """The folder in `config` that holds this task's conversation."""
    seen_as: Path
    """Where Claude Code will look for `conversations`, which depends on the path of the copy."""
    snapshot_top: Path
    """The folder from which it loads the set-up that it would find in the copy."""
    snapshot_project: Path
    plugins: list[Path] = []


class Room:
    """Claude Code's own sandbox. `program` starts Claude Code, inside it if the machine has one."""

    def __init__(self, start: Start, options: Options) -> None:
        assert start.program
        assert start.places
        self._sandbox = base = sandbox_of(start)
        self._commands_sandbox, self._options = start.sandbox, options
        self._is_kept_apart = start.kept_apart is not None
        self._shared: set[Path] = set()
        self._own_plans: set[Path] = set()
        self.session, self.snapshot = "", options.snapshot_top
        words = [start.program, "--checkout-stand-in", start.places.top, options.snapshot_top]
        program = [*map(str, words), "--project-config-root", str(options.snapshot_project)]
        text = f'exec {shlex.join(program)} "$@"'
        self.variables: dict[str, str] = {}
        if base:
            self._sandbox = sandbox = _room_sandbox(base, start, options)
            if sandbox.mount_at(options.login_seen_as):
                self.variables[_LOGINS_FOLDER] = str(options.login_seen_as)
            if sys.platform == "darwin":
                confined = [seatbelt.SANDBOX_EXEC, *seatbelt.options(sandbox, None), *program]
                text = f'exec {shlex.join(confined)} "$@"'
            else:
                text = _script_for_linux(sandbox, start, program)
        self.program = script_at(start.run_folder / "claude-in-room", text)

    def share_long_outputs(self) -> None:
        """Copies the long tool outputs that Claude Code has saved into the commands' sandbox.

        Claude Code tells the model each file's name, and a command may then search it.
        """
        folder = Path(self.session, "tool-results")
        for file in set((self._options.conversations / folder).glob("*")) - self._shared:
            self._shared.add(file)
            lend(file, self._commands_sandbox, self._options.seen_as / folder / file.name)

    def admit(self, path: Path, *, writes: bool) -> tuple[Path, Path | None]:
        """Makes an allowed file available to Claude Code, copying it into the room if necessary.

        Returns the path by which Claude Code can open it, and where the copy is if one was needed.
        """
        if path.is_relative_to(self._options.login_seen_as):
            raise ToolError("That holds Claude Code's own sign-in.")
        self.refuse_anothers(path)
        if not (sandbox := self._sandbox):
            return path, None
        mount = sandbox.mount_at(path)
        if mount and mount.source == sandbox.in_root(mount.path):  # The room's own home.
            mount = None
        if mount and (mount.kind == "writable" or (mount.kind == "readable" and not writes)):
            return path, None
        seen = Path("/lent", *path.parts[1:]) if mount else path
        copy = sandbox.in_root(seen)
        try:
            content = guarded_files.read(path)
        except FileNotFoundError:
            guarded_files.remove(copy)
        else:  # Claude Code will not change a file that has been touched since it read it.
            if _content_of(copy) != content:
                guarded_files.write(copy, content, like=copy)
        return (copy if sys.platform == "darwin" else seen), copy

    def refuse_anothers(self, path: Path) -> None:
        """Raises for another conversation's file or folder, which no tool may open or search."""
        outputs = self._options.seen_as
        is_anothers = path.is_relative_to(outputs) and not path.is_relative_to(
            outputs / self.session
        )
        if self._is_kept_apart and is_anothers:
            raise ToolError("That belongs to another conversation.")
        self._refuse_owners_plan(path)

    def _refuse_owners_plan(self, path: Path) -> None:
        """Raises for a plan that is older than this run, where no mount covers the owner's."""
        plans = self._options.config / "plans"
        mount = self._sandbox.mount_at(plans) if self._sandbox else None
        if path.is_relative_to(plans) and not (mount and mount.source):
            if path not in self._own_plans and os.path.lexists(path):
                raise ToolError("That plan belongs to another conversation.")
            self._own_plans.add(path)


def _script_for_linux(sandbox: Sandbox, start: Start, program: list[str]) -> str:
    """Returns the script that starts Claude Code in the room, once no link there is followed.

    Those flags can only be set from outside, so the script waits on a pipe while a thread does it.
    The thread answers with an empty line, or with the reason not to start. With no answer, the
    script ends as if killed.
    """
    folder = Path(mkdtemp(dir=start.run_folder))
    info, ready, go = (folder / name for name in ("info", "ready", "go"))
    for pipe in (ready, go):
        os.mkfifo(pipe, FILE_MODE)

    def mark() -> None:
        with suppress(Killed, OSError), ready.open() as hears, go.open("w") as tells:
            if hears.readline():
                first = json.loads(info.read_bytes())["child-pid"]
                with Path(f"/proc/{first}/ns/mnt").open("rb") as namespace:
                    # Claude Code itself may be installed in the project.
                    is_safe = make_inert(namespace.fileno(), sandbox.inert, may_run=True)
                print("" if is_safe else CANNOT_MAKE_INERT, file=tells)

    threading.Thread(target=mark, daemon=True).start()
    words = ["bwrap", *bubblewrap.options(sandbox), "--share-net", "--info-fd", "3"]
    words += ["--chdir", str(start.project), *_WAITING, *program]
    streams = (f"{n}{shlex.quote(str(f))}" for n, f in (("3>", info), ("4>", ready), ("5<", go)))
    return f'exec {shlex.join(words)} "$@" {" ".join(streams)}'


def _login_mounts(options: Options) -> list[Mount]:
    """Returns the mount through which Claude Code shares its login with the owner's own.

    Either may renew it, by taking a lock beside the file and then replacing it. A mount of the file
    alone would not survive that, so on Linux its whole folder is shown.
    """
    file = Path(options.environment.get(_LOGINS_FOLDER) or options.config, ".credentials.json")
    if not file.exists():
        return []
    if sys.platform == "darwin" or file.is_symlink():
        return [Mount(path=file, kind="writable")]
    return [Mount(path=options.login_seen_as, kind="writable", source=file.parent)]


def _content_of(path: Path) -> bytes | None:
    """Returns a file's content, or None if it does not exist."""
    with suppress(FileNotFoundError):
        return guarded_files.read(path)
    return None


def _room_sandbox(base: Sandbox, start: Start, options: Options) -> Sandbox:
    """Returns the room's sandbox: the commands' mounts, less caches, plus Claude Code's files."""
    assert start.program
    assert start.places
    config, conversations = options.config, options.conversations
    sandbox = base.beside(start.run_folder / "room")
    # Commands are kept from an administrator's secrets, but Claude Code must have their rules.
    sandbox.mounts = [each for each in sandbox.mounts if each.path != MANAGED_SETTINGS.resolve()]
    sandbox.inert = [start.places.top, *start.places.scratch]
    sandbox = sandbox.leading_to([Path(os.environ["HOME"], ".claude")])
    own = [start.run_folder / name for name in ("agent", "instructions.md", "settings.json")]
    own += [*toolchains.needed_by(start.program, sandbox.home), Path("/etc/resolv.conf")]
    mounts = [Mount(path=path, kind="writable") for path in start.places.scratch]
    if sys.platform == "linux":  # The owner's plans are all in one folder.
        mounts.remove(Mount(path=config / "plans", kind="writable"))
        own_plans = start.run_folder / "plans"
        mounts.append(Mount(path=config / "plans", kind="writable", source=own_plans))
    source = conversations if conversations != options.seen_as else None
    mounts.append(Mount(path=options.seen_as, kind="writable", source=source))
    # Remote work must not plant notes that the owner's own sessions would later trust.
    nothing = start.run_folder / "no-notes"
    if not (conversations / "memory").is_symlink():
        mounts.append(Mount(path=options.seen_as / "memory", kind="readable", source=nothing))
    if options.access.uses_login:
        is_moved = "CLAUDE_CONFIG_DIR" in options.environment
        own.append((config if is_moved else sandbox.home) / ".claude.json")
        mounts += _login_mounts(options)
    for folder in (*start.places.scratch, conversations, nothing):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return sandbox.adding(*mounts).showing(own)

"""Prepares a run of an ACP program: its command, sandbox, sign-in and home folder.

The program keeps its conversations and settings in a home folder of its own. A task can write
anything there, so it is never the owner's, and each repository has its own.
"""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from ringback_local.agents.acp.keys import SERVICES
from ringback_local.agents.acp.options import Options
from ringback_local.agents.acp.room import room_sandbox
from ringback_local.agents.adapter import Setup, version_of
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.agents.shell import sandbox_of
from ringback_local.machine.environment import passed_on
from ringback_local.path_names import name_for
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_local.sandbox.toolchains import needed_by
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import HOME_CREDENTIALS, Places
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS, AcpAgent
from ringback_runtime.settings.private_files import DIRECTORY_MODE, make_directory

_OWN_HOME = "{home}"
_LOCAL = "localhost:"
# On Linux a room hides only what exists as it starts, and OpenCode looks for plugins again after an
# idle hour. So no program with something to hide lives that long.
_LONGEST_SECONDS = 55 * 60


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` unchanged, since an ACP program has no folder that its model may use."""
    return places  # The program uses its home without asking, but its model must not.


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Prepares the program's home and sandbox, and returns what is needed to start its driver."""
    agent, owners_home = _agent(setup), _owners_home(setup)
    command = _command(setup, environment["PATH"])
    state = start.kept_apart or setup.state
    home = _home_for(state, start.view.original if start.view else start.project)
    private = start.places.private if start.places else ()
    sign_in = [path for name in agent.files if (path := owners_home / name).exists()]
    room = None
    if sandbox := sandbox_of(start):
        _check_shareable(sign_in, [*private, *(sandbox.home / name for name in HOME_CREDENTIALS)])
        copy = start.places.top if start.places else start.project
        room = room_sandbox(sandbox, start.run_folder / "room", copy)
        room = _with_program(room, agent, command, home).showing(sign_in)
    _link_sign_in(agent.files, owners_home, home)
    keys = passed_on(setup.inherited, agent.keys)
    is_hiding_by_mounts = room and agent.hidden and sys.platform == "linux"
    options = Options(
        name=setup.name.capitalize(),
        command=command,
        environment=_variables_for_home(home, agent)
        | {k: v for k, v in keys.items() if k not in SERVICES},
        keys={name: key for name, key in keys.items() if name in SERVICES},
        domains=[each for each in agent.domains if not each.startswith(_LOCAL)],
        blocked=list(agent.blocked),
        room=room,
        hidden=[folder / name for folder in _up_to_top(start) for name in agent.hidden],
        longest_seconds=_LONGEST_SECONDS if is_hiding_by_mounts else None,
        private=[home, *(path.resolve() for path in sign_in)],
    )
    changes = {
        "options": options.model_dump(),
        "instructions": full_instructions(start, text_of("acp")),
        "sandbox": start.sandbox and start.sandbox.hiding(sign_in),  # It may be in a toolchain.
    }
    return Launch(f"{__package__}.driver", environment, start.model_copy(update=changes))


def deny_rules(setup: Setup, start: Start, environment: dict[str, str]) -> list[str]:
    """Lists no rules, since Ringback reads no settings of this agent's."""
    return []


def terminal_command(setup: Setup, session: str) -> list[str]:
    """Always raises, since an ACP program's sessions are unsafe to open outside the sandbox."""
    raise RingbackError(
        f"{setup.name} keeps its conversations beside settings that a task can change, so they"
        " are not opened outside the sandbox; use task.export"
    )


def erase(setup: Setup, session: str) -> None:
    """Always raises, since only the program knows where in its home a session is."""
    raise RingbackError(
        f"it cannot be told from the others in {setup.state}, which go with the last of their tasks"
    )


def describe(setup: Setup) -> str:
    """Returns the agent's name and its program's version, for `doctor`."""
    program, *_ = _command(setup, setup.inherited.get("PATH", os.defpath))
    return f"{setup.name} {version_of(setup, program)}"


def _agent(setup: Setup) -> AcpAgent:
    """Returns the agent's settings: any built-in ones, extended by the owner's."""
    known = KNOWN_ACP_AGENTS.get(setup.name, AcpAgent())
    return known.extended_by(setup.settings.acp_agents.get(setup.name, AcpAgent()))


def _owners_home(setup: Setup) -> Path:
    return Path(setup.inherited.get("HOME") or Path.home()).resolve()


def _command(setup: Setup, search_path: str) -> list[str]:
    """Returns the command that starts the program, with `~/` expanded and the program found."""
    fix = f"set command under [acp_agents.{setup.name}] in config.toml"
    words = [
        f"{_owners_home(setup)}{word[1:]}" if word.startswith("~/") else word
        for word in _agent(setup).command
    ]
    if not words:
        raise RingbackError(f"the agent {setup.name} has no program; {fix}")
    if not (program := shutil.which(words[0], path=search_path)):
        raise RingbackError(f"the program {words[0]} was not found; install it, or {fix}")
    return [program, *words[1:]]


def _variables_for_home(home: Path, agent: AcpAgent) -> dict[str, str]:
    """Returns the agent's variables, set so that the program uses `home` as its home folder.

    HOME is changed only if no other variable names the folder, as launchers find toolchains by it.
    """
    own = {name: value.replace(_OWN_HOME, str(home)) for name, value in agent.environment.items()}
    return own if own != agent.environment else {"HOME": str(home)} | own


def _up_to_top(start: Start) -> list[Path]:
    """Lists the project's folder, and those above it in the copy."""
    top = start.view.top if start.view else start.project
    return [each for each in (start.project, *start.project.parents) if each.is_relative_to(top)]


def _check_shareable(sign_in: list[Path], stores: list[Path]) -> None:
    """Raises if a sign-in path is inside, or contains, a folder that is hidden from all tasks."""
    for path in sign_in:
        real = path.resolve()
        if any(real in s.parents or s in real.parents for s in map(Path.resolve, stores)):
            raise RingbackError(
                f"{path} is in a folder that is hidden from every task, or holds one"
            )


def _with_program(room: Sandbox, agent: AcpAgent, command: list[str], home: Path) -> Sandbox:
    """Returns the room with the program, its command's files, its home and its model's ports."""
    named = (Path(word) for word in command if word.startswith("/") and Path(word).is_file())
    needed = [path for each in named for path in needed_by(each, room.home)]
    ports = {int(each.removeprefix(_LOCAL)) for each in agent.domains if each.startswith(_LOCAL)}
    room = room.model_copy(update={"ports": sorted(ports)})
    return room.showing(needed).adding(Mount(path=home, kind="writable"))


def _home_for(state: Path, owners_folder: Path) -> Path:
    """Returns the program's home folder for one repository, creating it if necessary.

    All copies of the repository share it, so that a fork finds its conversation.
    """
    return make_directory(state / name_for(owners_folder / ".git")).resolve()


def _link_sign_in(files: Iterable[str], owners_home: Path, home: Path) -> None:
    """Links the owner's sign-in files into the program's home folder.

    With links, Ringback never reads a sign-in, and the sandbox keeps it unchanged.
    """
    for name in files:
        if (owners_home / name).is_file():
            try:
                _link(home, Path(name), owners_home / name)
            except OSError as error:
                problem = f"{name} cannot be linked into {home} ({error.strerror})"
                raise RingbackError(f"{problem}; delete that folder") from None


def _link(home: Path, name: Path, target: Path) -> None:
    """Creates or replaces the symbolic link `name` under `home`, pointing at `target`.

    It follows no link on the way, since an earlier task may have left one to anywhere.
    """
    with ExitStack() as opened:
        folder = os.open(home, os.O_RDONLY)
        opened.callback(os.close, folder)
        for part in name.parent.parts:
            with suppress(FileExistsError):
                os.mkdir(part, DIRECTORY_MODE, dir_fd=folder)
            folder = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            opened.callback(os.close, folder)
        # Another task may be using it, so it is replaced in one step.
        draft = f".{os.urandom(8).hex()}"
        os.symlink(target, draft, dir_fd=folder)
        os.replace(draft, name.name, src_dir_fd=folder, dst_dir_fd=folder)

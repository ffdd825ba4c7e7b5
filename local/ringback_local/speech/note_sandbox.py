"""Confines the process that decodes a voice note, whose file anyone may have made.

It gets the system, Ringback's code and one speech model, all read-only. It has no network, and
nothing of the owner's home, projects, settings or data.
"""

import shutil
import sys
from pathlib import Path

from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.machine.releases import installed_paths
from ringback_local.sandbox import bubblewrap, seatbelt, toolchains
from ringback_local.sandbox.availability import sandbox_problem
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.errors import RingbackError

_MEMORY_BESIDE_MODEL = 1 << 30
_MODEL_COPIES = 3  # Loading one holds it as it was read, and again as it is converted.


def require_sandbox(installation: Installation) -> None:
    """Raises, saying what to do, if this machine has no working sandbox."""
    if problem := sandbox_problem(outside_projects(installation)["PATH"]):
        raise RingbackError(f"I decode voice notes only in a sandbox, and have none; {problem}")


def note_sandbox(installation: Installation, model: Path, root: Path) -> Sandbox:
    """Returns the sandbox for hearing one note with the model in this folder."""
    home, files = installation.owners_home, list(model.iterdir())  # Each may be a link.
    weight = sum(file.stat().st_size for file in files if file.is_file())
    sandbox = Sandbox(
        root=root,
        home=home,
        memory_bytes=_MEMORY_BESIDE_MODEL + _MODEL_COPIES * weight,
        processes=installation.context().settings.task_process_limit,
    )
    private = [*installation.places(root).private, *installation.tasks_folders, home]
    code = [*installed_paths(), *toolchains.needed_by(Path(sys.executable), home)]
    libraries = (Path(each) for each in sys.path if each.endswith("-packages"))
    return (
        sandbox.showing(map(Path, toolchains.SYSTEM))
        .hiding([*private, *map(Path, toolchains.SYSTEM_SECRETS)])
        .showing([*code, *libraries, model, *files])
    )


def wrapper_for(installation: Installation, sandbox: Sandbox) -> list[str]:
    """Prepares the sandbox's root folder, and returns the words that run a command in it."""
    if sys.platform == "darwin":
        return [seatbelt.SANDBOX_EXEC, *seatbelt.options(sandbox, [])]
    if (program := shutil.which("bwrap", path=outside_projects(installation)["PATH"])) is None:
        raise RingbackError("I decode voice notes only in a sandbox, and bubblewrap has gone")
    unwritable = ("--remount-ro", "/", "--remount-ro", "/dev/shm")
    return [program, *bubblewrap.options(sandbox), *unwritable, "--"]

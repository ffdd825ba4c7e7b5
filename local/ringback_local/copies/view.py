"""Shows a task's copy at the project's own path, to the processes of that task alone.

Environments and build folders hold that path, so there they work unchanged, and none of them can
lead back to the owner's code. Without a mount namespace the copy is seen where it is: it is moved.
"""

import ctypes
import fcntl
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError

NS_GET_USERNS = 0xB701
_CAPABILITY_VERSION = 0x20080522


class View(BaseModel):
    """The paths at which a task sees its copy, and the means for a process to enter it."""

    project: Path
    """The project's folder in the copy, where commands start."""
    top: Path
    """The whole copy, which is more than the project if that is a sub-folder of a repository."""
    original: Path
    """The owner's folder that `top` is a copy of. The two are the same path unless it is moved."""
    holder: int | None = None
    """The id of the process whose mount namespace shows the copy. None if the copy is moved."""
    owners: Path | None = None
    """Where a driver can read `original`, which the copy covers. No command is shown it."""
    caches: Path
    """A cache folder that lasts to the project's next task, and that no other run uses now."""
    has_downloads: bool = True
    """Whether the caches start with the owner's downloads, which hold their private packages."""
    borrowed: list[Path] = []
    """What the copy needs to read outside itself, such as git's objects."""
    programs: Path | None = None
    """The folder of the git proxy's programs, which goes first on a command's PATH."""
    withheld: list[Path] = []
    """The owner's credential files that the copy was made without, as the task would see them."""
    agent_files: dict[str, Path] = {}
    """The project's set-up for agents, by its path from `top`, and the owner's file for each.

    Only a process outside the view can read those.
    """

    @property
    def owners_project(self) -> Path:
        """The project's folder among the owner's own files."""
        return self.original / self.project.relative_to(self.top)

    @property
    def is_gone(self) -> bool:
        """Whether the process that holds the copy's mounts has been killed."""
        return not self.reach(Path("/")).exists()

    def reach(self, path: Path) -> Path:
        """Returns the path by which a process outside the view can open a path of the task's."""
        return Path(f"/proc/{self.holder}/root{path}") if self.holder else path

    def enter(self) -> None:
        """Moves this process into the copy's mount namespace, so it and its children see the copy.

        The process must have only one thread.
        """
        if self.holder is None:
            return
        libc = ctypes.CDLL(None, use_errno=True)
        mounts = os.open(f"/proc/{self.holder}/ns/mnt", os.O_RDONLY)
        for namespace in (fcntl.ioctl(mounts, NS_GET_USERNS), mounts):
            if libc.setns(namespace, 0):
                raise OSError(ctypes.get_errno(), "the task's copy cannot be entered")
            os.close(namespace)
        # Joining a user namespace grants every capability in it.
        if libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()):
            raise OSError(ctypes.get_errno(), "capabilities cannot be dropped")


@contextmanager
def holding(bubblewrap: str, mounts: Sequence[str]) -> Iterator[int]:
    """Starts a process that keeps a mount namespace alive for the block, and yields its id.

    That process outlives neither the calling thread nor bubblewrap.
    """
    waiting = ("/bin/sh", "-c", "echo $$; read _")
    options = ("--die-with-parent", "--unshare-user", "--dev-bind", "/", "/")
    with subprocess.Popen(
        [bubblewrap, *options, *mounts, *waiting],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={},
        cwd="/",
        start_new_session=True,
        text=True,
    ) as process:
        assert process.stdout
        if not (holder := process.stdout.readline()):
            cause = " ".join(process.communicate()[1].split())
            raise RingbackError(f"its copy could not be mounted ({cause})")
        yield int(holder)

"""Lets a commit in any process wake those that wait for it, over owner-only Unix sockets.

A wake-up carries nothing: whoever is woken reads the store. Waiters also look by themselves now
and then, so a lost one costs only time.
"""

import os
import secrets
import socket
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ringback_local.path_names import name_for
from ringback_local.processes.readiness import is_readable
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import FILE_MODE, make_directory
from ringback_runtime.store.records import Topic

# A socket's whole path must fit in about 100 bytes.
_LONGEST_DIRECTORY = 80


def owners_socket(path: Path, kind: socket.SocketKind) -> socket.socket:
    bound = socket.socket(socket.AF_UNIX, kind)
    with suppress(OSError):  # Linux takes the file's mode from the socket; macOS refuses.
        os.fchmod(bound.fileno(), FILE_MODE)
    bound.bind(str(path))
    path.chmod(FILE_MODE)
    return bound


class Waiter:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._socket = owners_socket(path, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def wait(self, seconds: float) -> bool:
        """True if woken. All the wake-ups so far count as one."""
        woken = is_readable(self._socket, seconds)
        with suppress(BlockingIOError):
            while woken:
                self._socket.recv(1)
        return woken

    def fileno(self) -> int:
        """Gives the descriptor, so that several waiters can be polled at once."""
        return self._socket.fileno()

    def wake(self) -> None:
        with suppress(OSError):
            _knock_at([str(self._path)])

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._socket.close()


class Wakeups:
    def __init__(self, data_dir: Path) -> None:
        self.directory = data_dir / "run"
        if len(os.fsencode(self.directory)) > _LONGEST_DIRECTORY:
            digest = name_for(data_dir.resolve())
            # Not $TMPDIR, which a service and a terminal may disagree on.
            self.directory = Path(f"/tmp/ringback-{os.getuid()}-{digest}")

    def prepare_directory(self) -> None:
        status = make_directory(self.directory).lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
            raise RingbackError(f"{self.directory} belongs to someone else; remove it")

    def listen(self, topic: Topic | None) -> Waiter:
        """With no topic, only its own `wake` wakes it."""
        self.prepare_directory()
        return Waiter(self.directory / f"{topic or 'own'}.{secrets.token_hex(4)}")

    def wake_all(self, topics: Collection[Topic]) -> None:
        with suppress(OSError), os.scandir(self.directory) as entries:
            _knock_at([each.path for each in entries if each.name.partition(".")[0] in topics])

    def wake(self, topic: Topic) -> None:
        self.wake_all([topic])


def _knock_at(paths: list[str]) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        for path in paths:
            try:
                sender.sendto(b"!", path)
            except ConnectionRefusedError:
                Path(path).unlink(missing_ok=True)  # Its process was killed.
            except OSError:
                continue  # Gone, or with wake-ups already waiting.

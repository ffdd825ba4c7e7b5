"""Lets a commit in any process wake those that wait for it, over owner-only Unix sockets.

A wake-up carries nothing: whoever is woken reads the store. Waiters also look by themselves now
and then, so a lost one costs only time.
"""

import errno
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
    """Returns a Unix socket bound at `path`, which only this user can connect to."""
    bound = socket.socket(socket.AF_UNIX, kind)
    with suppress(OSError):  # Linux takes the file's mode from the socket; macOS refuses.
        os.fchmod(bound.fileno(), FILE_MODE)
    bound.bind(str(path))
    path.chmod(FILE_MODE)
    return bound


class Waiter:
    """A socket on which one thread sleeps until it is sent a wake-up."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._socket = owners_socket(path, socket.SOCK_DGRAM)
        self._socket.setblocking(False)

    def wait(self, seconds: float) -> bool:
        """Waits up to `seconds`, and returns whether it was woken. Queued wake-ups count as one."""
        woken = is_readable(self._socket, seconds)
        with suppress(BlockingIOError):
            while woken:
                self._socket.recv(1)
        return woken

    def fileno(self) -> int:
        """Returns the socket's descriptor, so that several waiters can be polled at once."""
        return self._socket.fileno()

    def wake(self) -> None:
        with suppress(OSError):
            _send_wakeups([str(self._path)])

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._socket.close()


class Wakeups:
    """Makes waiters, and wakes them by topic, through a folder of sockets that processes share."""

    def __init__(self, data_dir: Path) -> None:
        self.directory = data_dir / "run"
        if len(os.fsencode(self.directory)) > _LONGEST_DIRECTORY:
            digest = name_for(data_dir.resolve())
            # Not $TMPDIR, which a service and a terminal may disagree on.
            self.directory = Path(f"/tmp/ringback-{os.getuid()}-{digest}")

    def prepare_directory(self) -> None:
        """Creates the sockets' folder, and raises unless it is a real folder of this user's."""
        status = make_directory(self.directory).lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
            raise RingbackError(f"{self.directory} belongs to someone else; remove it")

    def listen(self, topic: Topic | None) -> Waiter:
        """Returns a new waiter for a topic. With no topic, only its own `wake` wakes it."""
        self.prepare_directory()
        return Waiter(self.directory / f"{topic or 'own'}.{secrets.token_hex(4)}")

    def wake_all(self, topics: Collection[Topic]) -> None:
        """Wakes every waiter for any of these topics, in any process."""
        with suppress(OSError), os.scandir(self.directory) as entries:
            _send_wakeups([each.path for each in entries if each.name.partition(".")[0] in topics])

    def wake(self, topic: Topic) -> None:
        self.wake_all([topic])

    def delete_dead(self) -> None:
        """Deletes the sockets that killed processes left, and that no topic would ever wake."""
        for path in self.directory.glob("own.*"):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as prober:
                if prober.connect_ex(str(path)) == errno.ECONNREFUSED:
                    path.unlink(missing_ok=True)


def _send_wakeups(paths: list[str]) -> None:
    """Sends one byte to each socket, and deletes those whose process has died."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        sender.setblocking(False)
        for path in paths:
            try:
                sender.sendto(b"!", path)
            except ConnectionRefusedError:
                Path(path).unlink(missing_ok=True)  # Its process was killed.
            except OSError:
                continue  # Gone, or with wake-ups already waiting.

"""Keeps a fuzzed value from becoming an address, a command, or a path outside the test's folder.

An audit hook stops the call before it is made. Only the thread that runs the target is watched.
"""

import os
import sys
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_NETWORK = {
    *("socket.connect", "socket.sendto", "socket.sendmsg", "socket.bind"),
    *("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"),
}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.kill"}
# For each, how many of its first arguments are paths that it changes.
_CHANGES = {
    **dict.fromkeys(("open", "sqlite3.connect", "os.mkdir", "os.remove", "os.rmdir"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.truncate", "os.utime", "shutil.rmtree"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 2),
}
_WATCHED = {*_NETWORK, *_PROGRAMS, *_CHANGES}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

_this_thread = threading.local()


class Escape(BaseException):
    """Not an Exception, so that the code under test cannot catch it."""


class Fence:
    def __init__(self, folder):
        self._folder = folder.resolve()
        self._commands = set()

    def closed(self):
        return _watching(self._refuse)

    def learning(self):
        """For the seeds, which are fixed. Rating a push, for one, asks git about the project."""
        return _watching(self._learn)

    def _learn(self, event, arguments):
        if event == "subprocess.Popen":
            self._commands.add(repr(arguments))
        self._refuse(event, arguments)

    def _refuse(self, event, arguments):
        if event == "subprocess.Popen" and repr(arguments) in self._commands:
            return
        if event == "open" and not arguments[2] & _WRITING:
            return
        if event not in _CHANGES or not all(map(self._holds, arguments[: _CHANGES[event]])):
            raise Escape(event, arguments[:2])

    def _holds(self, path):
        if isinstance(path, int) or path in (os.devnull, ":memory:"):
            return True
        return Path(os.path.realpath(os.fsdecode(path))).is_relative_to(self._folder)


@contextmanager
def _watching(watcher):
    _add_hook()
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # A first use may import.
    _this_thread.watcher = watcher
    try:
        yield
    finally:
        _this_thread.watcher, sys.dont_write_bytecode = None, before


@cache
def _add_hook():
    def hook(event, arguments):
        if event in _WATCHED and (watcher := getattr(_this_thread, "watcher", None)):
            watcher(event, arguments)

    sys.addaudithook(hook)

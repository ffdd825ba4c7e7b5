"""Keeps one sandbox running for as long as its driver, and runs commands in it.

A server that one command starts is therefore still there for the next. The only ways out are the
proxy and the named ports, which are served from here.
"""

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ringback_local.processes.children import BARE_PYTHON
from ringback_local.processes.readiness import is_readable
from ringback_local.sandbox import bubblewrap, seatbelt
from ringback_local.sandbox.limits import Watchdog
from ringback_local.sandbox.mount_flags import CANNOT_MAKE_INERT, make_inert
from ringback_local.sandbox.ports import Refusals
from ringback_local.sandbox.proxy import Allows, proxy_variables, serve_port, serve_proxy
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.errors import Killed, RingbackError

Handler = Callable[[StreamReader, StreamWriter], Awaitable[None]]


_PROXY_PORT = 47461  # In a network of its own, so it is always free.
_INIT = Path(__file__).with_name("bwrap_init.py").read_text("utf-8")
_KILLED = 137


class RunningSandbox:
    """A sandbox that starts with its first command, and stays up for all later ones."""

    def __init__(self, sandbox: Sandbox, allows: Allows, served: Mapping[int, Handler]) -> None:
        """Sets up the sandbox without starting it.

        `allows` decides which hosts the proxy may reach. `served` gives handlers for further ports
        that Ringback answers itself.
        """
        self._sandbox = sandbox
        self._proxy_port, self._variables = _PROXY_PORT, dict(sandbox.variables)
        self._proxy = partial(serve_proxy, allows, sandbox.route)
        self._handlers = {port: partial(serve_port, port) for port in sandbox.ports} | dict(served)
        self._opening: asyncio.Task[socket.socket] | None = None
        self._servers: list[asyncio.Server] = []
        self.refusals = Refusals()
        self.watchdog = Watchdog(sandbox.memory_bytes, sandbox.processes)

    async def run(
        self, words: Sequence[str], streams: Sequence[int], folder: Path, env: Mapping[str, str]
    ) -> int:
        """Runs a command in the sandbox, and returns its exit status once its own process ends.

        Cancelling kills the command, with its process group.
        """
        self._opening = self._opening or asyncio.create_task(self._open())
        control, loop = await asyncio.shield(self._opening), asyncio.get_running_loop()
        own = self._variables | proxy_variables(f"http://127.0.0.1:{self._proxy_port}")
        kept = {k: v for k, v in os.environ.items() if k not in self._sandbox.hidden_variables}
        ours, theirs = socket.socketpair()
        with ours:
            try:
                with theirs:
                    socket.send_fds(control, [b"+"], [theirs.fileno(), *streams])
                ours.setblocking(False)
                command = (list(words), kept | own | dict(env), str(folder))
                await loop.sock_sendall(ours, marshal.dumps(command))
                status = await loop.sock_recv(ours, 1)
            except OSError as error:
                raise Killed(f"its sandbox has stopped ({error.strerror})") from None
        if not status and is_readable(control, 0.1):  # It says nothing more until it has gone.
            raise Killed("its sandbox has stopped")
        return status[0] if status else _KILLED

    async def _open(self) -> socket.socket:
        """Starts the sandbox with Seatbelt or bubblewrap, and returns its control socket."""
        sandbox = self._sandbox
        if sys.platform == "darwin":
            proxy = await self._serve(self._proxy, socket.create_server(("127.0.0.1", 0)))
            self._proxy_port = proxy
            self._variables["HOME"] = str(seatbelt.own_home(sandbox))
            wrapper = [seatbelt.SANDBOX_EXEC, *seatbelt.options(sandbox, [proxy, *self._handlers])]
            return await self._start(wrapper)
        self._handlers[_PROXY_PORT] = self._proxy
        try:
            return await self._start(_bwrap(sandbox, overlays=True))
        except Killed:
            raise
        except RingbackError:  # An older bubblewrap has no overlays, and nor do some filesystems.
            return await self._start(_bwrap(sandbox, overlays=False))

    async def _start(self, wrapper: list[str]) -> socket.socket:
        """Starts `bwrap_init` under the `wrapper` command, and returns its control socket.

        It also begins serving the sandbox's ports and watching its use of resources.
        """
        ours, theirs = socket.socketpair()
        # Above the watchdog's limit, so that it sees a runaway and says so.
        numbers = (theirs.fileno(), self._sandbox.processes * 5 // 4, *self._handlers)
        with theirs:
            process = subprocess.Popen(
                [*wrapper, *BARE_PYTHON, "-c", _INIT, *map(str, numbers)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env={"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"},
                cwd="/",
            )
        if (handed := await asyncio.to_thread(self._receive_listeners, ours)) is None:
            ours.close()
            cause = " ".join(process.communicate()[1].decode(errors="replace").split())
            is_killed = process.returncode in (-signal.SIGKILL, _KILLED)
            raise (Killed if is_killed else RingbackError)(
                f"its sandbox could not be started ({cause[-300:]})"
            )
        for each in handed:
            await self._serve(self._handlers[each.getsockname()[1]], each)
        self._process = process
        writable = (m.source or m.path for m in self._sandbox.mounts if m.kind == "writable")
        self.watchdog.watch(process.pid, [self._sandbox.root, *writable])
        return ours

    def _receive_listeners(self, control: socket.socket) -> list[socket.socket] | None:
        """Completes the start-up exchange with the sandbox, and returns its listening sockets.

        On the way it sets the mount flags and begins watching for refused ports. It returns None if
        the sandbox ended before it was ready.
        """
        listeners: list[socket.socket] = []
        while True:
            mark, descriptors, _, _ = socket.recv_fds(control, 1, 1)
            if not descriptors:
                return listeners if mark else None
            if mark == b"m":
                inert = self._sandbox.inert
                is_safe = not inert or make_inert(descriptors[0], inert)
                os.close(descriptors[0])
                if not is_safe:
                    control.close()  # That ends the sandbox, in which nothing has run.
                    raise RingbackError(CANNOT_MAKE_INERT)
            elif mark == b"n":
                self.refusals.watch(descriptors[0])
                os.close(descriptors[0])
                control.send(b".")
            else:
                listeners.append(socket.socket(fileno=descriptors[0]))

    async def _serve(self, handler: Handler, listener: socket.socket) -> int:
        """Starts serving a listening socket with `handler`, and returns its port."""
        self._servers.append(await asyncio.start_server(handler, sock=listener))
        return int(listener.getsockname()[1])


def _bwrap(sandbox: Sandbox, *, overlays: bool) -> list[str]:
    """Prepares the sandbox's root folder, and returns the `bwrap` command that creates it."""
    try:
        return ["bwrap", *bubblewrap.options(sandbox, overlays=overlays), "--as-pid-1"]
    except OSError as error:
        raise RingbackError(f"its sandbox could not be laid out ({error})") from None

"""Runs a program in Ringback's own sandbox."""

import asyncio
import os
import socket
import sys
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from ringback_local.descendants import kill_group
from ringback_local.sandbox import bubblewrap, seatbelt
from ringback_local.sandbox.proxy import Allows, serve_port, serve_proxy
from ringback_local.sandbox.walls import Sandbox

_PROXY_PORT = 47461  # In a network of its own, so it is always free.
_DOORWAY = Path(__file__).with_name("doorway.py")


@asynccontextmanager
async def unconfined(command: Sequence[str], **options: Any) -> AsyncIterator[Process]:
    """Leaving the block ends the process and its group."""
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill_group(process.pid)


@asynccontextmanager
async def confined(
    command: Sequence[str],
    sandbox: Sandbox,
    allows: Allows,
    *,
    env: Mapping[str, str],
    ports: Sequence[int] = (),
    **options: Any,
) -> AsyncIterator[Process]:
    """`ports` on this machine's loopback are open to it, and any other host only if allowed."""
    kept = {name: value for name, value in env.items() if name not in sandbox.hidden_variables}
    start = _in_seatbelt if sys.platform == "darwin" else _in_bubblewrap
    async with AsyncExitStack() as stack:
        process, listeners = await start(stack, command, sandbox, kept, ports, options)
        handlers = [partial(serve_proxy, allows), *(partial(serve_port, port) for port in ports)]
        for listener, handler in zip(listeners, handlers, strict=False):
            stack.callback((await asyncio.start_server(handler, sock=listener)).close)
        yield process


async def _in_bubblewrap(
    stack: AsyncExitStack,
    command: Sequence[str],
    sandbox: Sandbox,
    environment: dict[str, str],
    ports: Sequence[int],
    options: dict[str, Any],
) -> tuple[Process, list[socket.socket]]:
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, TemporaryFile() as rules:
            rules.write(bubblewrap.filter_without_unix_sockets())
            rules.seek(0)
            walls = ["bwrap", *bubblewrap.options(sandbox), "--seccomp", str(rules.fileno())]
            doorway = [os.path.realpath(sys.executable), "-I", "-S", "-c", _DOORWAY.read_text()]
            doorway += [str(theirs.fileno()), ",".join(map(str, (_PROXY_PORT, *ports)))]
            starting = unconfined(
                [*walls, *doorway, *command],
                env=environment | _through_proxy(_PROXY_PORT),
                pass_fds=(theirs.fileno(), rules.fileno()),
                **options,
            )
            process = await stack.enter_async_context(starting)
        # None come if bubblewrap failed, and then its status and message say why.
        _, descriptors, _, _ = await asyncio.to_thread(socket.recv_fds, ours, 1, len(ports) + 1)
    return process, [socket.socket(fileno=each) for each in descriptors]


async def _in_seatbelt(
    stack: AsyncExitStack,
    command: Sequence[str],
    sandbox: Sandbox,
    environment: dict[str, str],
    ports: Sequence[int],
    options: dict[str, Any],
) -> tuple[Process, list[socket.socket]]:
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = listener.getsockname()[1]
    walls = [seatbelt.SANDBOX_EXEC, *seatbelt.options(sandbox, (port, *ports))]
    starting = unconfined([*walls, *command], env=environment | _through_proxy(port), **options)
    return await stack.enter_async_context(starting), [listener]


def _through_proxy(port: int) -> dict[str, str]:
    proxy = f"http://127.0.0.1:{port}"
    values = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "localhost,127.0.0.1,::1"}
    return values | {name.upper(): value for name, value in values.items()}

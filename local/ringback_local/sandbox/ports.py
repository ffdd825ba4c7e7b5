"""Detects which of this machine's ports sandboxed commands try to reach and are refused.

Nothing listens on those ports in the sandbox, so the kernel answers each attempt with a reset. A
raw socket there sees the resets go by, and changes nothing.
"""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import suppress
from pathlib import Path

import psutil

from ringback_local.copies.view import NS_GET_USERNS

_SO_ATTACH_FILTER = 26
# A socket filter. It keeps a segment that is a reset with sequence number 0, as a refusal is.
_ONLY_REFUSALS = (
    (0xB1, 0, 0, 0),  # X is the length of the IP header.
    (0x40, 0, 0, 4),
    (0x15, 0, 3, 0),
    (0x50, 0, 0, 13),
    (0x45, 0, 1, 0x04),
    (0x06, 0, 0, 128),
    (0x06, 0, 0, 0),
)


class Refusals:
    """Records the ports at which connections were refused inside one sandbox."""

    def __init__(self) -> None:
        self._raw: socket.socket | None = None

    def watch(self, network: int) -> None:
        """Starts recording refusals in the network namespace with this file descriptor.

        Where the system forbids entering the namespace, nothing is recorded.
        """
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if (child := os.fork()) == 0:  # Only a process with one thread can enter.
                    try:
                        _open_raw_socket(network, theirs)
                    finally:
                        os._exit(0)
            os.waitpid(child, 0)
            if not (descriptors := socket.recv_fds(ours, 1, 1)[1]):
                return
        raw = socket.socket(fileno=descriptors[0])
        program = ctypes.create_string_buffer(
            b"".join(struct.pack("HBBI", *step) for step in _ONLY_REFUSALS)
        )
        where = struct.pack("HP", len(_ONLY_REFUSALS), ctypes.addressof(program))
        raw.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, where)
        raw.setblocking(False)
        self._raw = raw

    def take(self) -> list[int]:
        """Returns the ports refused since the last call on which something outside listens."""
        if not self._raw:
            return []
        tried = set()
        with suppress(BlockingIOError):
            for _ in range(10_000):  # Bounded, since a command may still be trying.
                packet = self._raw.recv(128)
                tried.add(struct.unpack_from("!H", packet, 4 * (packet[0] & 0xF))[0])
        return sorted(tried & _listening()) if tried else []


def _open_raw_socket(network: int, parent: socket.socket) -> None:
    """Enters a network namespace, opens a raw TCP socket there, and sends it to `parent`.

    Whoever made a namespace has every privilege in it, which the commands inside do not.
    """
    libc = ctypes.CDLL(None)
    libc.setns(fcntl.ioctl(network, NS_GET_USERNS), 0)
    if libc.setns(network, 0) == 0:
        with suppress(OSError):  # So that `ports` may name one below 1024.
            Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").write_text("0")
        raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
        socket.send_fds(parent, [b"+"], [raw.fileno()])


def _listening() -> set[int]:
    """Returns the TCP ports on which something on this machine is listening."""
    connections = psutil.net_connections("tcp")
    return {each.laddr.port for each in connections if each.status == "LISTEN" and each.laddr}

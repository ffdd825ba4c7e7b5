"""Notices which of this machine's ports commands try, and are refused.

Nothing listens for them in the sandbox, so the kernel answers each with a reset. A raw socket there
sees those go by, and changes nothing.
"""

import ctypes
import socket
import struct
from contextlib import suppress

import psutil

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
    def __init__(self) -> None:
        self._raw: socket.socket | None = None

    def watch(self, raw: socket.socket) -> None:
        program = ctypes.create_string_buffer(
            b"".join(struct.pack("HBBI", *step) for step in _ONLY_REFUSALS)
        )
        where = struct.pack("HP", len(_ONLY_REFUSALS), ctypes.addressof(program))
        raw.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, where)
        raw.setblocking(False)
        self._raw = raw

    def take(self) -> list[int]:
        """Those tried since last asked, on which something of the owner's really listens."""
        tried = set()
        with suppress(BlockingIOError):
            for _ in range(10_000 if self._raw else 0):  # A command may still be trying.
                assert self._raw
                packet = self._raw.recv(128)
                tried.add(struct.unpack_from("!H", packet, 4 * (packet[0] & 0xF))[0])
        return sorted(tried & _listening()) if tried else []


def _listening() -> set[int]:
    connections = psutil.net_connections("tcp")
    return {each.laddr.port for each in connections if each.status == "LISTEN" and each.laddr}

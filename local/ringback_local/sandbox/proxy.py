"""Serves the only ways out of the sandbox: an HTTP proxy that asks about each host, and ports."""

import asyncio
import ipaddress
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from urllib.parse import urlsplit

import psutil

from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS
from ringback_runtime.policy.rules import is_public_name

Allows = Callable[[str], Awaitable[bool]]

_CHUNK = 65536
_STAND_INS = ipaddress.ip_network("198.18.0.0/15")  # Some VPNs give every public name one of these.
FAULTS = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)


async def serve_proxy(allows: Allows, reader: StreamReader, writer: StreamWriter) -> None:
    """Serves one HTTP or CONNECT proxy request, forwarding it only if `allows` its host."""
    with closing(writer), suppress(*FAULTS):
        first_line, _, headers = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        method, target, version = first_line.decode("ascii").split(" ")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not (url.hostname and await allows(url.hostname)):
            writer.write(b"HTTP/1.1 403 Not allowed by Ringback\r\nContent-Length: 0\r\n\r\n")
            return
        try:
            theirs, onward = await _connect(url.hostname, url.port or 80, allows)
        except OSError:
            writer.write(b"HTTP/1.1 502 Cannot be reached\r\nContent-Length: 0\r\n\r\n")
            return
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        else:
            path = url._replace(scheme="", netloc="").geturl() or "/"
            # A client would otherwise send its next request here too, whichever host it is for.
            onward.write(f"{method} {path} {version}\r\nConnection: close\r\n".encode() + headers)
        await _join(reader, writer, theirs, onward)


async def serve_port(port: int, reader: StreamReader, writer: StreamWriter) -> None:
    """Passes a connection to the same port on this machine's own loopback."""
    with closing(writer), suppress(*FAULTS):
        await _join(reader, writer, *await _connect_here(port))


async def _connect_here(port: int) -> tuple[StreamReader, StreamWriter]:
    """Connects to a port on this machine's loopback, trying IPv4 and then IPv6."""
    try:
        return await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return await asyncio.open_connection("::1", port)


async def _connect(host: str, port: int, allows: Allows) -> tuple[StreamReader, StreamWriter]:
    """Connects to the first of an allowed host's addresses that may be reached, and answers."""
    for address in sorted(await addresses_of(host), key=_is_private):
        if await may_reach(host, address, allows):
            with suppress(OSError):
                return await asyncio.open_connection(address, port)
    raise ConnectionRefusedError


async def addresses_of(host: str) -> list[str]:
    """Looks up a host's IP addresses."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(each[4][0]) for each in found]


async def may_reach(host: str, address: str, allows: Allows) -> bool:
    """Returns whether an allowed host may be reached at this address, asking if it is private.

    Whoever owns a domain can point it at this machine or its network, which the owner did not agree
    to. They did if it was a literal address, `localhost` or a local name that they allowed.
    """
    if host in (address, "localhost"):
        return True
    if is_this_machine(address):
        return False
    if _is_private(address) and is_public_name(name := host.lower().rstrip(".")):
        return await allows(name + AT_PRIVATE_ADDRESS)
    return True


def _is_private(address: str) -> bool:
    """Returns whether an address is not on the internet, or is on this machine's IPv6 network."""
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    cards = psutil.net_if_addrs().values()
    own = (each.address for card in cards for each in card if each.family == socket.AF_INET6)
    is_near = any(ipaddress.ip_address(each).packed[:8] == parsed.packed[:8] for each in own)
    return is_near or not (parsed.is_global or parsed in _STAND_INS)


def is_this_machine(address: str) -> bool:
    """Returns whether an IP address is this machine's own, loopback, unspecified or link-local.

    A link-local address counts because that is where a cloud serves a machine's credentials.
    """
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    cards = psutil.net_if_addrs().values()
    is_own = any(each.address == str(parsed) for card in cards for each in card)
    return is_own or parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified


async def _join(
    ours: StreamReader, back: StreamWriter, theirs: StreamReader, onward: StreamWriter
) -> None:
    """Copies data both ways between two connections until both have ended."""
    with closing(onward):
        await asyncio.gather(copy_stream(ours, onward), copy_stream(theirs, back))


async def copy_stream(source: StreamReader, sink: StreamWriter) -> None:
    """Copies everything from `source` to `sink`, and then signals the end of the data."""
    while chunk := await source.read(_CHUNK):
        sink.write(chunk)
        await sink.drain()
    if not sink.is_closing():
        sink.write_eof()

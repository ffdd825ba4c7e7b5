"""Serves the only ways out of the sandbox: an HTTP proxy that asks about each host, and ports."""

import asyncio
import ipaddress
import logging
import re
import secrets
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from urllib.parse import SplitResult, urlsplit

import psutil

from ringback_local.machine.route import (
    END_OF_HEAD,
    Connection,
    Route,
    basic_credentials,
    closing_head,
    head_of,
    header_in,
    lines_of,
    status_of,
)
from ringback_runtime.policy.request import AT_PRIVATE_ADDRESS
from ringback_runtime.policy.rules import is_public_name

log = logging.getLogger(__name__)

Allows = Callable[[str], Awaitable[bool]]

_CHUNK = 65536
_STAND_INS = ipaddress.ip_network("198.18.0.0/15")  # Some VPNs give every public name one of these.
FAULTS = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)


async def serve_proxy(
    allows: Allows, route: Route, reader: StreamReader, writer: StreamWriter
) -> None:
    """Serves one HTTP or CONNECT proxy request, forwarding it only if `allows` its host."""
    with closing(writer), suppress(*FAULTS):
        method, url, headers = await _read_request(reader)
        if not (url.hostname and await allows(url.hostname)):
            writer.write(_answer("403 Not allowed by Ringback"))
            return
        host, port = url.hostname, url.port or 80
        try:
            if route.proxy_for(host, port, is_plain=method != "CONNECT"):
                await _require_reachable(host, allows)
            else:  # The address that was judged is the one that is used.
                connection = await _connect(host, port, allows)
                await _pass_on(method, url, headers, (reader, writer), connection)
                return
        except OSError:
            writer.write(_answer("502 Cannot be reached"))
            return
        await _send_by(route, method, url, headers, (reader, writer))


async def lend_proxy(route: Route) -> dict[str, str]:
    """Serves the owner's proxy on a loopback port, and returns the variables that lead there.

    That is for a program outside the sandbox. Their password is one that ends with this process.
    """
    if not route.has_proxy:
        return {}
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"http://ringback:{secrets.token_hex(24)}@127.0.0.1:{listener.getsockname()[1]}"
    expected = f"Basic {basic_credentials(urlsplit(address))}".encode()

    async def serve(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(*FAULTS):
            method, url, headers = await _read_request(reader)
            if secrets.compare_digest(header_in(headers, "proxy-authorization").encode(), expected):
                await _send_by(route, method, url, headers, (reader, writer))
            else:
                writer.write(_answer('407 Sign in\r\nProxy-Authenticate: Basic realm="Ringback"'))

    await asyncio.start_server(serve, sock=listener)
    return proxy_variables(address, route.exceptions)


def proxy_variables(proxy: str, exceptions: Iterable[str] = ()) -> dict[str, str]:
    """Returns the variables that send a program's HTTP traffic to a proxy, but for loopback's."""
    direct = ",".join(["localhost", "127.0.0.1", "::1", *exceptions])
    values = {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": direct}
    return values | {name.upper(): value for name, value in values.items()}


async def _read_request(reader: StreamReader) -> tuple[str, SplitResult, list[str]]:
    """Reads the head of a request to a proxy, and returns its method, address and headers."""
    first_line, *headers = lines_of(await reader.readuntil(END_OF_HEAD))
    method, target, _ = first_line.encode("ascii").decode().split(" ")
    return method, urlsplit(f"//{target}" if method == "CONNECT" else target), headers


async def _pass_on(
    method: str, url: SplitResult, headers: list[str], client: Connection, server: Connection
) -> None:
    """Passes a request to the very server that it is for, and then copies data both ways."""
    if method == "CONNECT":
        client[1].write(b"HTTP/1.1 200 Connected\r\n\r\n")
    else:
        path = url._replace(scheme="", netloc="").geturl() or "/"
        # A client would otherwise send its next request here too, whichever host it is for.
        server[1].write(head_of([f"{method} {path} HTTP/1.1", "Connection: close", *headers]))
    with suppress(OSError):
        await _join(*client, *server)


async def _send_by(
    route: Route, method: str, url: SplitResult, headers: list[str], client: Connection
) -> None:
    """Passes one request on through the owner's proxy, and nothing that the client sends after it.

    That proxy would take the rest for further requests, to any host. It would also show its
    password in answer to TRACE, and may quote it on an error's page, which is therefore left out.
    """
    reader, writer = client
    length = int(header_in(headers, "content-length") or 0)
    if method.upper() == "TRACE" or length < 0 or header_in(headers, "transfer-encoding"):
        writer.write(_answer("501 Not passed to a further proxy"))
        return
    lines = [
        each for each in headers if not re.match(r"(?i)\s|content-length|upgrade|transfer", each)
    ]
    lines += [f"Content-Length: {length}"] if length or method != "GET" else []
    try:
        if method == "CONNECT":
            server = await route.connect(url.hostname or "", url.port or 80)
        else:
            server = await route.request(method, url._replace(scheme="http").geturl(), lines)
    except OSError as error:
        log.warning("%s is out of reach (%s)", url.hostname, error)
        writer.write(_answer("502 Cannot be reached"))
        return
    if method == "CONNECT":
        await _pass_on(method, url, headers, client, server)
        return
    theirs, onward = server
    with closing(onward):
        while length and (chunk := await reader.read(min(length, _CHUNK))):
            length -= len(chunk)
            onward.write(chunk)
            await onward.drain()
        while (status := status_of(head := await theirs.readuntil(END_OF_HEAD))) == 100:
            writer.write(head)
        if status >= 400:
            writer.write(_answer(f"{status} Refused"))
            return
        writer.write(closing_head(lines_of(head)))
        await copy_stream(theirs, writer)


def _answer(status: str) -> bytes:
    return head_of([f"HTTP/1.1 {status}", "Content-Length: 0", "Connection: close"])


async def _require_reachable(host: str, allows: Allows) -> None:
    """Raises unless each of a host's addresses may be reached, since a proxy could choose any.

    Behind some proxies no outside name can be looked up. The proxy alone then knows the address.
    """
    try:
        addresses = await addresses_of(host)
    except socket.gaierror:
        return
    for address in addresses:
        if not await may_reach(host, address, allows):
            raise ConnectionRefusedError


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
    if sink.can_write_eof() and not sink.is_closing():
        sink.write_eof()

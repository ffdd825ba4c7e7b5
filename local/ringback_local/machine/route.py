"""Opens connections as the owner's own programs do: by their company's proxy and certificates.

The proxy's password goes to the proxy alone, and nothing that it says in refusing is passed on.
"""

import asyncio
import ipaddress
import re
import ssl
from asyncio import StreamReader, StreamWriter
from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from io import BytesIO
from pathlib import Path
from socket import socket
from types import SimpleNamespace
from typing import Self, cast
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

import certifi
from pydantic import BaseModel, Field

from ringback_runtime.settings.private_files import replace_file

Connection = tuple[StreamReader, StreamWriter]

END_OF_HEAD = b"\r\n\r\n"
PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY")
_HTTP_FIRST = (*PROXIES[2:], *PROXIES[:2])
_EXCEPTIONS = ("no_proxy", "NO_PROXY")
_AUTHORITIES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")
CLIENT_CERT, CLIENT_KEY = "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY"
PASSPHRASE = "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"
ROUTE_FILES = (*_AUTHORITIES, "SSL_CERT_DIR", CLIENT_CERT, CLIENT_KEY)
ROUTE_VARIABLES = (*PROXIES, *_EXCEPTIONS, *ROUTE_FILES, PASSPHRASE)
_SYSTEMS_AUTHORITIES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_FOR_ONE_HOP = re.compile(r"(host|keep-alive|proxy-[\w-]+)\s*:", re.IGNORECASE)


class Route(BaseModel):
    """The proxy and certificates by which this machine gets out. By default there are none."""

    variables: dict[str, str] = Field({}, repr=False)

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self:
        """Returns the route that these environment variables describe."""
        return cls(variables={n: variables[n] for n in ROUTE_VARIABLES if variables.get(n)})

    @property
    def has_proxy(self) -> bool:
        return self._proxy(PROXIES) is not None

    @property
    def exceptions(self) -> list[str]:
        """The entries of NO_PROXY, in either spelling."""
        listed = ",".join(self.variables.get(name, "") for name in _EXCEPTIONS)
        return list(dict.fromkeys(re.findall(r"[^,\s]+", listed.lower())))

    @property
    def authorities(self) -> dict[str, str]:
        """The variables that name certificate authorities, which are no secret."""
        names = (*_AUTHORITIES, "SSL_CERT_DIR")
        return {name: value for name, value in self.variables.items() if name in names}

    @property
    def proxy_variables(self) -> dict[str, str]:
        """The proxy's variables, password and all, for a program that runs nothing of a task's."""
        found = {"https_proxy": self._proxy(PROXIES), "http_proxy": self._proxy(_HTTP_FIRST)}
        values = {name: proxy.geturl() for name, proxy in found.items() if proxy}
        if values:
            values["no_proxy"] = ",".join(self.exceptions)
        return values | {name.upper(): value for name, value in values.items()}

    def proxy_for(self, host: str, port: int, *, is_plain: bool = False) -> SplitResult | None:
        """Returns the proxy that leads to a host, or None if it is reached directly.

        To a proxy on another machine, this machine's loopback would mean its own.
        """
        proxy = self._proxy(_HTTP_FIRST if is_plain else PROXIES)
        host = host.lower().rstrip(".")
        if not proxy or any(_covers(each, host, port) for each in self.exceptions):
            return None
        return None if _is_loopback(host) and not _is_loopback(proxy.hostname or "") else proxy

    async def connect(self, host: str, port: int) -> Connection:
        """Opens a connection to a host, as a tunnel if it lies beyond the proxy."""
        if not (proxy := self.proxy_for(host, port)):
            return await asyncio.open_connection(host, port)
        reader, writer = await self._connect_to_proxy(proxy)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        writer.write(head_of([f"CONNECT {target} HTTP/1.1", f"Host: {target}", *_sign_in(proxy)]))
        status = "nothing"
        with suppress(EOFError, asyncio.LimitOverrunError):
            status = str(status_of(await reader.readuntil(END_OF_HEAD)))
        if not status.startswith("2"):
            writer.close()
            raise ConnectionRefusedError(f"the proxy at {proxy.hostname} answered {status}")
        return reader, writer

    async def request(self, method: str, url: str, headers: Iterable[str]) -> Connection:
        """Sends a request's head, and returns the connection for its body and the response."""
        parts = urlsplit(url)
        host, is_plain = parts.hostname or "", parts.scheme == "http"
        port = parts.port or (80 if is_plain else 443)
        target = parts._replace(scheme="", netloc="").geturl() or "/"
        authority = parts.netloc.rpartition("@")[2]
        lines = [f"Host: {authority}", *(h for h in headers if not _FOR_ONE_HOP.match(h))]
        if not is_plain:
            reader, writer = await self.connect(host, port)
            await writer.start_tls(self._tls, server_hostname=host)
        elif proxy := self.proxy_for(host, port, is_plain=True):  # Few proxies tunnel to port 80.
            reader, writer = await self._connect_to_proxy(proxy)
            target, lines = f"http://{authority}{target}", [*lines, *_sign_in(proxy)]
        else:
            reader, writer = await asyncio.open_connection(host, port)
        writer.write(closing_head([f"{method} {target} HTTP/1.1", *lines]))
        return reader, writer

    def post_form(self, url: str, form: str) -> tuple[int, bytes]:
        """Posts a small form and waits, and returns the response's status and body."""

        async def post() -> bytes:
            kind = "Content-Type: application/x-www-form-urlencoded"
            reader, writer = await self.request("POST", url, [kind, f"Content-Length: {len(form)}"])
            with closing(writer):
                writer.write(form.encode())
                return await reader.read()

        whole = BytesIO(asyncio.run(asyncio.wait_for(post(), 30)))
        response = HTTPResponse(cast(socket, SimpleNamespace(makefile=lambda _mode: whole)))
        try:
            response.begin()
            return response.status, response.read()
        except HTTPException:
            raise ConnectionError("its answer was cut short") from None

    def bundle(self, file: Path) -> Path | None:
        """Writes the system's and the company's authorities to a file, if there are the latter.

        That is for a program which takes only one such file.
        """
        if not (own := [self.variables[name] for name in _AUTHORITIES if name in self.variables]):
            return None
        files = map(Path, (*_SYSTEMS_AUTHORITIES, certifi.where(), *own))
        replace_file(file, b"\n".join(each.read_bytes() for each in files if each.is_file()))
        return file

    def git_settings(self, bundle: Path) -> list[tuple[str, str]]:
        """Returns git's settings for these certificates, first writing `bundle` if it is needed.

        git can only ask a person for a key's passphrase, so it is given no key that has one.
        """
        given, settings = self.variables, {}
        if self.bundle(bundle):
            settings = dict.fromkeys(("http.sslcainfo", "http.proxysslcainfo"), str(bundle))
        if CLIENT_CERT in given and PASSPHRASE not in given:
            settings["http.sslcert"] = given[CLIENT_CERT]
            settings["http.sslkey"] = given.get(CLIENT_KEY, given[CLIENT_CERT])
        return list(settings.items())

    def _proxy(self, names: Iterable[str]) -> SplitResult | None:
        """Returns the first HTTP proxy that these variables name. Claude Code uses no other."""
        for value in filter(None, map(self.variables.get, names)):
            with suppress(ValueError):
                if (proxy := proxy_address(value)).scheme in ("http", "https"):
                    return proxy
        return None

    async def _connect_to_proxy(self, proxy: SplitResult) -> Connection:
        try:
            port = proxy.port
        except ValueError:  # Its words would quote a part of the password.
            raise OSError("the proxy's address is malformed; percent-encode its password") from None
        if proxy.scheme == "http":
            return await asyncio.open_connection(proxy.hostname, port or 80)
        return await asyncio.open_connection(proxy.hostname, port or 443, ssl=self._tls)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Trusts the system's, certifi's and the company's roots, with any client certificate."""
        context, given = ssl.create_default_context(), self.variables
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Many companies' roots would fail it.
        for file in filter(None, (certifi.where(), *map(given.get, _AUTHORITIES))):
            with suppress(OSError):
                context.load_verify_locations(file)
        if folder := given.get("SSL_CERT_DIR"):
            context.load_verify_locations(capath=folder)
        if certificate := given.get(CLIENT_CERT):
            try:
                context.load_cert_chain(
                    certificate, given.get(CLIENT_KEY), lambda: given.get(PASSPHRASE, "")
                )
            except OSError:
                raise OSError(f"{certificate}, its key or the passphrase cannot be used") from None
        return context


def proxy_address(value: str) -> SplitResult:
    """Parses a proxy's variable, which may leave out `http://`."""
    return urlsplit(value.strip() if "://" in value else f"http://{value.strip()}")


def basic_credentials(address: SplitResult) -> str:
    """Returns the name and password in an address, encoded for HTTP's Basic scheme."""
    return b64encode(unquote_to_bytes(f"{address.username}:{address.password or ''}")).decode()


def lines_of(head: bytes) -> list[str]:
    """Splits an HTTP head into lines, raising ValueError if one holds a bare line break."""
    lines = head.removesuffix(END_OF_HEAD).decode("latin-1").split("\r\n")
    if any("\r" in line or "\n" in line for line in lines):
        raise ValueError("a header holds a line break")
    return lines


def head_of(lines: Iterable[str]) -> bytes:
    return "\r\n".join(lines).encode("latin-1") + END_OF_HEAD


def closing_head(lines: list[str]) -> bytes:
    """Joins lines into an HTTP head that says `Connection: close`.

    A WebSocket upgrade is left as it is. It keeps its connection, which then carries nothing else.
    """
    if any(line.lower().replace(" ", "") == "upgrade:websocket" for line in lines):
        return head_of(lines)
    kept = (line for line in lines if not line.lower().startswith("connection:"))
    return head_of([*kept, "Connection: close"])


def header_in(headers: Iterable[str], name: str) -> str:
    """Returns the value of the first header with this lower-case name, or "" if there is none."""
    pairs = (each.partition(":") for each in headers)
    return next((value.strip() for each, _, value in pairs if each.lower() == name), "")


def status_of(head: bytes) -> int:
    """Returns the status in a response's head, or 0 if it has none."""
    found = re.match(rb"HTTP/\S+ +(\d{3})", head)
    return int(found[1]) if found else 0


def _sign_in(proxy: SplitResult) -> list[str]:
    return [f"Proxy-Authorization: Basic {basic_credentials(proxy)}"] if proxy.username else []


def _covers(entry: str, host: str, port: int) -> bool:
    """Returns whether a NO_PROXY entry (`*`, a domain, an address or a range) covers a host."""
    entry = re.sub(rf"^(\[.*\]|[^:]*):{port}$", r"\1", entry).strip("[]")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    return entry == "*" or f".{host}".endswith(f".{entry.lstrip('*.')}")


def _is_loopback(host: str) -> bool:
    return any(_covers(each, host, 0) for each in ("localhost", "127.0.0.0/8", "::1"))

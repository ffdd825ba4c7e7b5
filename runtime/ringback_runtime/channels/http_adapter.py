"""Adapts `requests` to tell a request that never left from one that may have arrived.

The library's errors do not: a reset or a TLS fault looks the same in the handshake as after it.
"""

import ssl
from functools import cache
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH, select_proxy
from urllib3.util import create_urllib3_context


class NeverConnected(Exception):
    """The connection could not be opened, so the request surely did not arrive."""


def new_session() -> requests.Session:
    """Returns a session that raises `NeverConnected` when it cannot open a connection."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Adapter())
    return session


class _Adapter(HTTPAdapter):
    """A transport that reports failures to connect, and reuses one TLS context."""

    _is_direct = False
    """Whether the request uses no proxy.

    A proxy's own certificate may need checking too, so with one, TLS is left to the library.
    """

    def get_connection_with_tls_context(
        self, request: requests.PreparedRequest, verify: Any, proxies: Any = None, cert: Any = None
    ) -> Any:
        """Returns a pool whose connections raise `NeverConnected` if they fail to open."""
        self._is_direct = not select_proxy(request.url or "", proxies)
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies, cert)

        class Connection(type(pool).ConnectionCls):  # type: ignore[misc]
            def connect(self) -> None:
                try:
                    super().connect()
                except Exception as error:
                    raise NeverConnected from error

        pool.ConnectionCls = Connection
        return pool

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: bool | str, cert: Any = None
    ) -> Any:
        """Gives a direct HTTPS connection the shared TLS context, which requires a certificate."""
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https" or not self._is_direct:
            return host, pool
        authorities = verify if isinstance(verify, str) else DEFAULT_CA_BUNDLE_PATH
        return host, {"cert_reqs": "CERT_REQUIRED", "ssl_context": _trusting(authorities)}

    def cert_verify(self, conn: Any, url: str, verify: bool | str, cert: Any) -> None:
        """Has the library set up certificate checks, but only for a request through a proxy."""
        if not self._is_direct:
            super().cert_verify(conn, url, verify, cert)  # type: ignore[no-untyped-call]


@cache
def _trusting(authorities: str) -> ssl.SSLContext:
    """Returns a TLS context that trusts the certificate authorities in this file or folder.

    It is cached, since reading the certificates would cost each new connection some 30 ms.
    """
    context = create_urllib3_context()
    context.load_verify_locations(
        **{"capath" if Path(authorities).is_dir() else "cafile": authorities}
    )
    return context

"""Makes HTTP requests to providers, and sorts each failure by whether it is safe to try again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import urlsplit

from ringback_runtime.errors import RingbackError
from ringback_runtime.store.files import LARGEST_FILE

if TYPE_CHECKING:
    import requests

REQUEST_SECONDS = 10
FILE_SECONDS = 60

Outcome = Literal["not_sent", "unknown", "refused", "unauthorised", "bad_format"]
"""What became of a failed request. Only after `unknown` may it have taken effect.

`unauthorised` blames the credential, and `bad_format` the message's styling.
"""


class ServiceFailure(RingbackError):
    """A failed request to a provider, with its outcome and the seconds to wait before a retry."""

    def __init__(self, message: str, outcome: Outcome, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.retry_after = retry_after


def request(
    method: str, url: str, *, seconds: float = REQUEST_SECONDS, **options: Any
) -> "requests.Response":
    """Makes one HTTP request on a new connection, following no redirects.

    When a reused connection fails, nobody can tell whether the request arrived.
    """
    from ringback_runtime.channels.http_adapter import new_session

    with reaching(url), new_session() as session:
        return session.request(
            method,
            url,
            timeout=(REQUEST_SECONDS, seconds),
            allow_redirects=False,
            auth=lambda prepared: prepared,  # Otherwise ~/.netrc would replace the credentials.
            **options,
        )


def json_of(reply: "requests.Response") -> Any:
    """Returns the reply's JSON, or None if the body is not JSON, as when a proxy answers."""
    try:
        return reply.json()
    except ValueError:
        return None


def outcome_of(status: int) -> Outcome:
    """Returns the `Outcome` that an HTTP error status implies."""
    if status == 401:
        return "unauthorised"
    if status in (429, 503):
        return "not_sent"
    return "refused" if 300 <= status < 500 else "unknown"


def download(url: str, **options: Any) -> bytes:
    """Returns the content at a URL, or raises `ServiceFailure` if that fails or is too large."""
    with request("GET", url, seconds=FILE_SECONDS, stream=True, **options) as reply, reaching(url):
        if (status := reply.status_code) != 200:
            raise ServiceFailure(f"{urlsplit(url).hostname} answered {status}", outcome_of(status))
        content = bytearray()
        for chunk in reply.iter_content(1 << 16):
            content += chunk
            if len(content) > LARGEST_FILE:
                raise too_large()
    return bytes(content)


def too_large(limit: int = LARGEST_FILE) -> ServiceFailure:
    """Returns the failure to raise for a file that is over `limit` bytes."""
    return ServiceFailure(f"it is over the limit of {limit >> 20} MB", "refused")


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turns network errors in its block into a `ServiceFailure` that names only the host.

    The library's own errors quote the whole URL, which may hold a token.
    """
    import requests

    from ringback_runtime.channels.http_adapter import NeverConnected

    try:
        yield
    except (NeverConnected, requests.RequestException) as error:
        never_connected = isinstance(error, NeverConnected)
        message = f"no answer from {urlsplit(url).netloc}; check the network"
        raise ServiceFailure(message, "not_sent" if never_connected else "unknown") from None

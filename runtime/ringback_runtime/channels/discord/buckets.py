"""Tracks Discord's rate-limit headers, so that a request is held back before it earns a 429."""

import re
import time
from collections.abc import Mapping
from functools import cache

from ringback_runtime.channels.http import ServiceFailure

# Each reaction empties its bucket for a quarter of a second, which is not worth rescheduling.
_LONGEST_PAUSE_SECONDS = 1


class Buckets:
    """Tracks which of one bot's rate limits are used up, and when each resets."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._refills_at: dict[tuple[str, str], float] = {}

    def wait_for_room(self, method: str, path: str) -> None:
        """Sleeps until the request's rate limit resets, or raises if that is over a second away."""
        seconds = self._refills_at.get(self._bucket(method, path), 0) - time.monotonic()
        if seconds > _LONGEST_PAUSE_SECONDS:
            raise ServiceFailure("Discord's rate limit is used up", "not_sent", retry_after=seconds)
        if seconds > 0:
            time.sleep(seconds)

    def note(self, method: str, path: str, headers: Mapping[str, str]) -> None:
        """Records what a reply's headers say about the request's rate limit."""
        if name := headers.get("X-RateLimit-Bucket"):
            self._names[_route(method, path)] = name
        if headers.get("X-RateLimit-Remaining") == "0":
            seconds = to_seconds(headers.get("X-RateLimit-Reset-After"))
            now = time.monotonic()
            waiting = {key: at for key, at in self._refills_at.copy().items() if at > now}
            self._refills_at = waiting | {self._bucket(method, path): now + seconds}

    def _bucket(self, method: str, path: str) -> tuple[str, str]:
        """Returns the key of the rate limit that applies to a request.

        Routes may share a bucket, but each channel has its own copy of each bucket.
        """
        route, channel = _route(method, path), re.match(r"/channels/\d+", path)
        return self._names.get(route, route), channel[0] if channel else ""


@cache
def buckets_of(_api_url: str, _account: str) -> Buckets:
    """Returns the process's one `Buckets` for a bot's account.

    It has to outlive a client, which is made anew for each round of posts.
    """
    return Buckets()


def to_seconds(value: object) -> float:
    """Parses a number of seconds that Discord sent, or returns 0 if it is missing or malformed."""
    return float(str(value)) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", str(value)) else 0


def _route(method: str, path: str) -> str:
    """Returns the method and path with each id replaced by a placeholder."""
    return f"{method} {re.sub('/[0-9]+', '/id', path)}"

"""Holds a request until there is news, if the host has room for it to wait."""

from collections.abc import Callable
from typing import TypeVar

from ringback_handlers.events import Host
from ringback_runtime.context import Context

T = TypeVar("T")

_POLL_SECONDS = 0.2  # For the changes that wake nobody, such as a line of a call.


def await_change(
    context: Context,
    host: Host,
    look: Callable[[], T],
    is_news: Callable[[T], bool],
    seconds: float,
) -> tuple[T, bool]:
    """Calls `look` until `is_news` accepts its result, or until `seconds` have passed.

    Returns the last result, and whether the request could wait. If the host has no free slot for
    waiting, it looks only once.
    """
    if not host.lobby.acquire(blocking=False):
        return look(), False
    try:
        give_up_at = context.clock.time() + seconds
        with host.watch() as sleep:
            while not is_news(seen := look()) and context.clock.time() < give_up_at:
                sleep(_POLL_SECONDS)
        return seen, True
    finally:
        host.lobby.release()

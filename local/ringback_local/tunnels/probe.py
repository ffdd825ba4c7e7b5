"""Tests whether an address leads to this very Ringback, and not merely to some Ringback."""

import requests

from ringback_handlers.probe import PATH, probe
from ringback_runtime.context import Context


def leads_here(context: Context, url: str, *, seconds: float = 5) -> bool:
    """Returns whether `url` reaches a server that shares this store, by setting it a challenge."""
    with probe(context) as asked:
        try:
            reply = requests.get(f"{url}{PATH}/{asked.key}", timeout=seconds)
        except requests.RequestException:
            return False
    return reply.text == asked.answer

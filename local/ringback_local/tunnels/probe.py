"""Whether an address leads to this very Ringback, and not merely to one."""

import requests

from ringback_handlers.probe import PATH, probe
from ringback_runtime.context import Context


def leads_here(context: Context, url: str, *, seconds: float = 5) -> bool:
    with probe(context) as asked:
        try:
            reply = requests.get(f"{url}{PATH}/{asked.key}", timeout=seconds)
        except requests.RequestException:
            return False
    return reply.text == asked.answer

"""Proves that a URL reaches this installation, by serving a random answer from its store.

The answer exists only while the question is being asked.
"""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from ringback_handlers.events import Host, HttpReply, HttpRequest
from ringback_runtime.context import Context
from ringback_runtime.store.records import Record

PATH = "/probes"


class Probe(Record):
    """A random key, and the answer that `/probes/KEY` gives while the probe exists."""

    kind = "probe"

    answer: str
    at: float = 0


@contextmanager
def probe(context: Context) -> Iterator[Probe]:
    """Stores a new probe for the length of the block."""
    asked = Probe(key=secrets.token_hex(16), answer=secrets.token_hex(16), at=context.clock.time())
    context.transact(lambda tx: tx.add(asked))
    try:
        yield asked
    finally:
        context.transact(lambda tx: tx.delete(Probe, asked.key))


def on_request(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Replies with the answer of the probe named in the path, or with a 404."""
    key = request.path.rpartition("/")[2]
    asked = context.read().get(Probe, key) if re.fullmatch("[0-9a-f]{32}", key) else None
    return HttpReply(200, asked.answer) if asked else HttpReply(404, "Not found\n")

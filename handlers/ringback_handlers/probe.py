"""Answers a question that only this store holds the answer to, for the moment that it is asked."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from ringback_handlers.events import Host, HttpReply, HttpRequest
from ringback_runtime.context import Context
from ringback_runtime.store.records import Record

PATH = "/probes"


class Probe(Record):
    kind = "probe"

    answer: str


@contextmanager
def probe(context: Context) -> Iterator[Probe]:
    asked = Probe(key=secrets.token_hex(16), answer=secrets.token_hex(16))
    context.transact(lambda tx: tx.add(asked))
    try:
        yield asked
    finally:
        context.transact(lambda tx: tx.delete(Probe, asked.key))


def on_request(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    key = request.path.rpartition("/")[2]
    asked = context.read().get(Probe, key) if re.fullmatch("[0-9a-f]{32}", key) else None
    return HttpReply(200, asked.answer) if asked else HttpReply(404, "Not found\n")

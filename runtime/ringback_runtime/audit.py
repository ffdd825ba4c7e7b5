"""Keeps the audit trail, which is only ever added to.

An entry is committed together with the event that it records, and no store will change one.
"""

import secrets
import time
from typing import Literal

from ringback_runtime.store.interface import APPEND_ONLY
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.wording import shortened
from ringback_runtime.utterances import FORGOTTEN, Utterance

_LONGEST_ANSWER = 400

Event = Literal[
    "started",
    "followed_up",
    "ended",
    "asked",
    "shown",
    "wrong_code",
    "allowed",
    "denied",
    "expired",
    "withdrawn",
    "outcome",
    "forbidden",
    "unasked",
    "revoked",
    "switched",
    "forgot",
]


class Entry(Record):
    """One entry in the audit trail: what happened, when, and who did it."""

    kind = APPEND_ONLY

    at: float
    event: Event
    who: Prose
    task: int | None
    approval: str | None
    detail: Prose
    quotes: str | None = None
    """The key of a quoted utterance. Its words are kept apart, so that they can be forgotten."""

    def listings(self) -> dict[str, float]:
        return {"all": self.at}


def record(
    tx: Transaction,
    event: Event,
    who: str,
    detail: str = "",
    *,
    task: int | None = None,
    approval: str | None = None,
    quotes: str | None = None,
) -> None:
    """Adds an entry to the audit trail, as part of this transaction."""
    key = f"{time.time_ns()}-{secrets.token_hex(2)}"  # Orders the entries of one commit.
    about = {"task": task, "approval": approval, "quotes": quotes}
    tx.add(Entry(key=key, at=tx.now, event=event, who=who, detail=detail, **about))


def with_quotation(tx: Transaction, entry: Entry) -> Entry:
    """Returns the entry with the words that it quotes, or "(forgotten)", added to its detail."""
    if entry.quotes is None:
        return entry
    words = FORGOTTEN
    if said := tx.get(Utterance, entry.quotes):
        words = shortened(said.text, _LONGEST_ANSWER) if said.speaker == "agent" else said.text
    return entry.model_copy(update={"detail": f"{entry.detail} {words}".strip()})

"""Stores what a task's agents say and do, in pages, for the owner to follow as it happens.

Only the latest page is ever rewritten, and it is kept small, as DynamoDB charges by the kilobyte.
So an entry that changes after its page was closed, such as a call that ends, is stored again. Of
two entries with one id, the later holds. The owner's own words are in the task, and not here.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ringback_runtime.context import Context
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import DamagedRecord, Transaction
from ringback_runtime.tasks.progress import ToDo
from ringback_runtime.tasks.runs import Claim
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.utterances import FORGOTTEN

MOST_BYTES = 2_000_000
"""How much of one task's transcript is kept. Beyond that, its earliest pages are dropped."""

_FULL_PAGE_BYTES = 4000
_DELETED_AT_ONCE = 20


class Entry(BaseModel):
    """A message of the agent's, one of its tool calls, or a gap where some could not be stored.

    A `step` is a command that Ringback ran itself, such as the check, and a `remark` is its words.
    """

    id: str
    run: int
    at: float
    """When it began. Entries are shown in this order."""
    kind: Literal["words", "call", "step", "remark", "gap"]
    state: Literal["running", "done", "failed", "denied", "stopped"] = "done"
    """Words are `running` while they are still arriving."""
    text: Prose = ""
    """The words, or the call's output."""
    tool: Prose = ""
    subject: Prose = ""
    subagent: Prose = ""
    """What the subagent whose work it is was asked to do, or its number."""
    revision: int = 0
    """The transcript's revision in which it was stored."""

    @property
    def is_draft(self) -> bool:
        return self.kind == "words" and self.state == "running"

    @property
    def size(self) -> int:
        return len(self.model_dump_json().encode())


class Transcript(Record):
    """One page of a task's transcript. The latest has the task's key, and speaks for the whole."""

    kind = "transcript"
    wakes = (Topic.NEWS,)

    number: int = 0
    entries: list[Entry] = []
    follows: float = 0
    """The time of the latest entry on earlier pages. An entry from before it is only a change."""

    began_at: float = 0
    first_run: int = 0
    run: int = 0
    revision: int = 0
    is_open: bool = False
    """Whether an agent was at work when this was written, so that more is to come."""
    to_dos: list[ToDo] = []
    first_kept: int = 0
    """The number of the earliest page that has not been dropped."""
    closed_bytes: int = 0
    """The size of a closed page or, on the latest, of all the closed ones that are kept."""


class Change(NamedTuple):
    """A run's new and changed entries, and the present state of its to-do list and its agent."""

    entries: list[Entry]
    to_dos: list[ToDo]
    is_open: bool


def page_of(tx: Transaction, latest: Transcript, number: int) -> Transcript | None:
    """Returns one page of the transcript whose latest page is given, or None if there is none."""
    with suppress(DamagedRecord):
        return latest if number == latest.number else tx.get(Transcript, _key(latest, number))
    return None


def add_entries(tx: Transaction, claim: Claim, change: Change) -> None:
    """Adds a change to a task's transcript. Adding the same one twice does no harm.

    A run that was stopped may still add its last, unless the task has since been forgotten.
    """
    task = tx.require(Task, claim.task)
    is_held = task.state in (State.RUNNING, State.WAITING)
    if task.run != claim.run or (task.description == FORGOTTEN and not is_held):
        return
    latest = tx.get(Transcript, task.key) or Transcript(
        key=task.key, began_at=min((each.at for each in change.entries), default=tx.now)
    )
    latest.first_run, latest.run = latest.first_run or claim.run, claim.run
    latest.revision += 1
    latest.is_open, latest.to_dos = change.is_open, change.to_dos
    stamped = (each.model_copy(update={"revision": latest.revision}) for each in change.entries)
    latest.entries = list({each.id: each for each in (*latest.entries, *stamped)}.values())
    _close_if_full(tx, latest)
    _drop_earliest(tx, latest, down_to=MOST_BYTES)
    tx.put(latest)


def transcript_texts(tx: Transaction, key: str) -> Iterator[str]:
    """Yields every text in a task's transcript."""
    if latest := tx.get(Transcript, key):
        yield from (each.text for each in latest.to_dos)
        for number in range(latest.first_kept, latest.number + 1):
            page = page_of(tx.rehearsal(), latest, number)  # `tx` would hold on to them all.
            for each in page.entries if page else ():
                yield from (each.text, each.subject, each.subagent)


def forget_transcript(context: Context, key: str) -> None:
    """Deletes a task's transcript. Its pages are found by their keys, so a damaged one goes too."""
    while context.transact(partial(_delete_some, key=key)):
        pass


def _close_if_full(tx: Transaction, latest: Transcript) -> None:
    """Moves a full page's entries to a record of their own, but for words that are arriving."""
    drafts = [each for each in latest.entries if each.is_draft and each.run == latest.run]
    whole = [each for each in latest.entries if each not in drafts]
    if (size := sum(each.size for each in whole)) < _FULL_PAGE_BYTES:
        return
    key, number = _key(latest, latest.number), latest.number
    tx.put(
        Transcript(key=key, number=number, entries=whole, follows=latest.follows, closed_bytes=size)
    )
    latest.number, latest.entries = number + 1, drafts
    latest.follows = max(latest.follows, *(each.at for each in whole))
    latest.closed_bytes += size


def _drop_earliest(tx: Transaction, latest: Transcript, *, down_to: int) -> None:
    """Deletes some of the earliest pages, while the closed ones hold more than `down_to` bytes."""
    for number in range(latest.first_kept, latest.number)[:_DELETED_AT_ONCE]:
        if latest.closed_bytes <= down_to:
            return
        page = page_of(tx, latest, number)
        latest.closed_bytes -= page.closed_bytes if page else 0
        latest.first_kept = number + 1
        tx.delete(Transcript, _key(latest, number))


def _delete_some(tx: Transaction, key: str) -> bool:
    """Deletes a few of a transcript's pages, and returns whether any may be left."""
    following = tx.keys(Transcript, limit=_DELETED_AT_ONCE, after=f"{key}/")
    closed = [each for each in following if each.startswith(f"{key}/")]
    for each in (key, *closed):
        tx.delete(Transcript, each)
    return len(closed) == _DELETED_AT_ONCE


def _key(latest: Transcript, number: int) -> str:
    return f"{latest.key}/{number}"

"""Messages that have been acknowledged, and wait to become one turn.

Tells the sender of a file that is late, or left out.
"""

from pydantic import BaseModel

from ringback_runtime.access.origin import Origin
from ringback_runtime.channels.chat import Attachment
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.delivery.posts import post
from ringback_runtime.store.files import file_key, file_name
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction


class Said(BaseModel):
    at: float
    text: Prose
    message: str | None


class Batch(Record):
    kind = "batch"
    wakes = (Topic.BATCHES, Topic.FILES)

    origin: Origin
    task: int | None
    """None starts a new one."""
    project: str | None
    said: list[Said] = []
    due_at: float = 0
    unfetched: list[Attachment] = []
    fetch_at: float = 0
    fetch_failures: int = 0
    awaits_project: bool = False
    is_refused: bool = False
    """It grew too large. The rest of the burst is refused with it, as half could mislead."""
    is_held: bool = False
    """It has gone quiet, but a voice note that belongs with it has yet to be heard."""

    @property
    def text(self) -> str:
        in_order = sorted(self.said, key=lambda each: each.at)
        return "\n".join(each.text for each in in_order if each.text)

    def listings(self) -> dict[str, float]:
        if self.unfetched:
            return {"fetching": self.fetch_at}
        return {} if self.is_held else {"gathering": self.due_at}


def give_up_on(tx: Transaction, batch: Batch, attachment: Attachment, why: ServiceFailure) -> None:
    batch.origin.lost_files += 1
    name = file_name(file_key(attachment.name))
    post(tx, batch.origin.place, f"I left out {name}, because {why}.")


def explain_slow_fetch(tx: Transaction, key: str) -> None:
    if (batch := tx.get(Batch, key)) and batch.unfetched:
        name = file_name(file_key(batch.unfetched[0].name))
        post(tx, batch.origin.place, f"I have not started yet, because I am still fetching {name}.")

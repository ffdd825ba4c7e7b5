"""Defines the batch: acknowledged chat messages that wait to become one request to an agent.

It also tells the sender when one of the batch's files is slow to download, or is left out.
"""

from pydantic import BaseModel

from ringback_runtime.access.origin import Origin
from ringback_runtime.channels.chat import Attachment
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.delivery.posts import post
from ringback_runtime.store.files import file_key, file_name
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.slash_commands import command_in


class Said(BaseModel):
    """The text, time and provider's id of one message in a batch."""

    at: float
    text: Prose
    message: str | None


class Target(BaseModel):
    """Where a message can go: to a task, or else to a new task in a project."""

    task: int | None = None
    project: str | None = None
    """The task's project, or that of the new task. None if the chat has yet to choose one."""


class Batch(Record):
    """One sender's burst of messages and files, which will start a task or follow one up."""

    kind = "batch"
    wakes = (Topic.BATCHES, Topic.FILES)

    origin: Origin
    task: int | None
    """The task to follow up, or None to start a new one."""
    desk_session: str | None = None
    """The id of a desk session to take over instead."""
    project: str | None
    said: list[Said] = []
    due_at: float = 0
    unfetched: list[Attachment] = []
    replied_to: list[str] = []
    """The ids of the messages whose files it has taken, since each part of an album may reply."""
    fetch_at: float = 0
    fetch_failures: int = 0
    is_addressed: bool = False
    """Whether the sender said where it goes, by a name, a reply or an answer."""
    choices: list[Target] = []
    """Where it may be meant to go, if the sender has to be asked."""
    doubt: Prose = ""
    """Why they are asked, if they gave a name that Ringback does not know."""
    awaits_project: bool = False
    """Whether they have been asked."""
    plans: bool = False
    """Whether its task must change nothing until a plan is approved."""
    is_refused: bool = False
    """Whether the batch grew too large.

    The rest of the burst is then refused with it, since half of a request could mislead.
    """
    is_held: bool = False
    """Whether the batch is due, but waits for a voice note to be transcribed."""

    @property
    def text(self) -> str:
        """The messages' text, joined in the order in which they were sent."""
        in_order = sorted(self.said, key=lambda each: each.at)
        return "\n".join(each.text for each in in_order if each.text)

    @property
    def requests(self) -> list[str]:
        """The batch's text, split before each message that is a slash command for the agent."""
        parts: list[list[str]] = [[]]
        for said in sorted(self.said, key=lambda each: each.at):
            if parts[-1] and command_in(said.text):
                parts.append([])
            parts[-1] += filter(None, [said.text])
        return ["\n".join(part) for part in parts]

    def aim_at(self, target: Target) -> None:
        """Settles where the batch goes."""
        self.task, self.project = target.task, target.project
        self.choices, self.doubt, self.awaits_project = [], "", False

    def listings(self) -> dict[str, float]:
        if self.unfetched:
            return {"fetching": self.fetch_at}
        return {} if self.is_held else {"gathering": self.due_at}


def give_up_on(tx: Transaction, batch: Batch, attachment: Attachment, why: ServiceFailure) -> None:
    """Counts an attachment as lost, and tells the sender why it was left out."""
    batch.origin.lost_files += 1
    post(tx, batch.origin.place, f"I left out {_name_of(attachment)}, because {why}.")


def explain_slow_fetch(tx: Transaction, key: str) -> None:
    """Tells the sender that their batch is still waiting for a file to download, if it is."""
    if (batch := tx.get(Batch, key)) and batch.unfetched:
        name = _name_of(batch.unfetched[0])
        post(tx, batch.origin.place, f"I have not started yet, because I am still fetching {name}.")


def _name_of(attachment: Attachment) -> str:
    """Returns what to call an attachment. A name that someone else chose is made safe first."""
    return attachment.name if attachment.is_head else file_name(file_key(attachment.name))

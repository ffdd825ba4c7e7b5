"""Stores the words for a task's commits and pull request, and finds them in the agent's report.

The agent writes them in its last message, so they cost no further call to a model.
"""

import re
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.literal import encodable, is_hidden

Part = Literal["subject", "body", "description"]

LONGEST_SUBJECT = 200
LONGEST_TEXT = 10_000

_MOST_STEPS = 10
_TAGS = "commit-message|pull-request|follow-up-commit"
# A block that was cut off runs to the next one, or to the end.
_BLOCK = re.compile(
    rf"^[ \t]{{0,3}}<({_TAGS})>(.*?)(?:</\1>|(?=^[ \t]{{0,3}}<(?:{_TAGS})>)|\Z)", re.M | re.S
)
_FENCE_AROUND_NOTHING = re.compile(r"^```\w*\n\s*\0[\s\0]*^```[ \t]*$", re.M)


class Step(BaseModel):
    """A commit message for what one turn of a task added to the turns before."""

    run: int
    text: Prose
    is_owners: bool = False


class CommitMessage(Record):
    """What a task's commits and pull request are to say. Its key is the task's."""

    kind = "commit_message"

    subject: Prose = ""
    """The first commit's subject and the pull request's title. It describes the whole change."""
    body: Prose = ""
    description: Prose = ""
    """The pull request's body."""
    owners: list[Part] = []
    """The parts that the owner has altered, which the agent no longer replaces."""
    steps: list[Step] = []
    """The messages for further commits, oldest first."""

    @property
    def texts(self) -> list[str]:
        return [self.subject, self.body, self.description, *(each.text for each in self.steps)]


class Blocks(NamedTuple):
    """The marked blocks of an agent's report. One that is missing is empty."""

    commit: str
    pull_request: str
    follow_up: str


def without_blocks(report: str) -> str:
    """Returns an agent's report without its marked blocks, as the owner is to get it."""
    marked, count = _BLOCK.subn("\0", report)
    if not count:
        return report
    return re.sub(r"\s*\0[\s\0]*", "\n\n", _FENCE_AROUND_NOTHING.sub("\0", marked)).strip()


def blocks_in(report: str) -> Blocks | None:
    """Returns the last marked block of each kind in an agent's report, or None if it has none."""
    found = {tag: _plain(text) for tag, text in _BLOCK.findall(report)}
    return Blocks(*(found.get(tag, "") for tag in _TAGS.split("|"))) if found else None


def split(text: str) -> tuple[str, str]:
    """Returns a commit message's subject and body."""
    subject, _, body = text.strip().partition("\n")
    return subject.strip()[:LONGEST_SUBJECT], body.strip("\n")


def message_of(tx: Transaction, task: str) -> CommitMessage:
    """Returns the stored message of the task with this key, which is empty if it has none."""
    return tx.get(CommitMessage, task) or CommitMessage(key=task)


def note_blocks(tx: Transaction, task: str, run: int, blocks: Blocks) -> None:
    """Stores what the agent wrote in a run, except where the owner has written their own."""
    message = message_of(tx, task)
    commit, description, follow_up = (tx.redact(each)[:LONGEST_TEXT] for each in blocks)
    subject, body = split(commit)
    if step := follow_up or (commit if subject != message.subject else ""):
        message.steps = [*message.steps, Step(run=run, text=step)][-_MOST_STEPS:]
    if subject and "subject" not in message.owners:
        message.subject = subject
    if subject and "body" not in message.owners:
        message.body = body
    if description and "description" not in message.owners:
        message.description = description
    tx.put(message)


def altered(message: CommitMessage, run: int, parts: dict[Part, str]) -> CommitMessage:
    """Returns a message with the owner's own `parts`, given after the task's run `run`.

    A new subject also names whatever that run has left uncommitted.
    """
    new = message.model_copy(update={part: _plain(text) for part, text in parts.items()})
    new.owners = sorted({*message.owners, *parts})
    if "subject" in parts:
        text = f"{new.subject}\n\n{new.body}" if "body" in parts else new.subject
        own = Step(run=run, text=text, is_owners=True)
        new.steps = [*(each for each in message.steps if each.run != run), own]
    return new


def _plain(text: str) -> str:
    """Returns text without the control and hidden characters that a terminal would act on."""
    shown = (each for each in encodable(text) if each in "\n\t\u200c\u200d" or not is_hidden(each))
    return "".join(shown).strip()

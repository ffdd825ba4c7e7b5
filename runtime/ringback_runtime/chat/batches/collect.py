"""Puts a sender's message into a batch, which is due at once unless more of it is surely coming.

The message's own commit only stores the batch, so that the provider is acknowledged quickly.
"""

import re
import secrets

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.batches.batch import Batch, Said
from ringback_runtime.chat.batches.files import MOST_FILES, attach, attach_replied_files
from ringback_runtime.chat.dialogue import Burst, Dialogue
from ringback_runtime.chat.words import as_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, Task
from ringback_runtime.text.spans import utf16_length

_MOST_MESSAGES = 40
_LEEWAY_SECONDS = 10
# The shortest that a part of a split paste can be, but for its last. Telegram's desktop app cuts at
# the best break in the second half of its 4,096 characters. Signal and the page never split.
_SHORTEST_PART = {"telegram": 2048, "slack": 3500, "discord": 1900}


def add_to_batch(dialogue: Dialogue, incoming: Incoming, task: int | None = None) -> None:
    """Adds a message to the sender's open batch, or to a new one, and sets when that is due.

    `task` is the task that the message names or replies to. A message that only answers "Which
    project?" sets the project instead. A reply to news of a desk session will take that over.
    """
    tx, batch = dialogue.tx, open_batch(dialogue)
    if not (incoming.text or incoming.enclosures or incoming.attachments or incoming.replied_files):
        raise RingbackError("I can read only text, photos and files, and hear voice notes")
    if pick_project(dialogue, incoming.text):
        return
    if session := None if task else dialogue.desk_session(incoming.reply_to):
        if batch is None or batch.desk_session != session:
            batch = _start(dialogue, "", None)
            batch.task, batch.desk_session = None, session
    elif batch is None or task not in (None, batch.task):
        batch = _start(dialogue, incoming.text, task)
    elif batch.awaits_project:
        batch.project = _leading_project(dialogue, incoming.text)
    waits = batch.is_refused or _is_incomplete(dialogue, incoming)
    batch.due_at = tx.now + (tx.settings.chat_batch_seconds if waits else 0)
    batch.awaits_project = False
    tx.put(batch)
    _note_burst(dialogue)
    if not batch.is_refused:
        batch.said.append(Said(at=incoming.at, text=incoming.text, message=incoming.message))
        batch.origin.enclosures += incoming.enclosures
        for attachment in incoming.attachments[: MOST_FILES + 1]:
            attach(dialogue.tx, batch, attachment)
        attach_replied_files(dialogue, batch, incoming)
        _refuse_if_too_large(dialogue, batch)


def open_batch(dialogue: Dialogue) -> Batch | None:
    """Returns the batch that the sender's next message would join, unless a lockdown voided it."""
    key = dialogue.focus.batches.get(dialogue.origin.sender)
    batch = dialogue.tx.get(Batch, key) if key else None
    return None if batch is None or is_void(dialogue.tx, batch.origin.at) else batch


def is_mid_burst(dialogue: Dialogue) -> bool:
    """Returns whether the sender's message comes straight after another of theirs for an agent."""
    burst = dialogue.focus.bursts.get(dialogue.origin.sender)
    if burst is None or burst.quiet_at <= dialogue.tx.now:
        return False
    return follows_closely(dialogue, burst.written_at)


def is_mid_paste(dialogue: Dialogue) -> bool:
    """Returns whether the sender's message may be the rest of one that their app has split."""
    batch = open_batch(dialogue)
    if not (batch and batch.said and is_mid_burst(dialogue)):
        return False
    return _may_be_cut(dialogue, batch.said[-1].text)


def follows_closely(dialogue: Dialogue, earlier: float) -> bool:
    """Returns whether the sender's message was written just after the time `earlier`.

    After an absence, messages that were written hours apart arrive together.
    """
    return dialogue.origin.at - earlier <= dialogue.tx.settings.chat_batch_seconds + _LEEWAY_SECONDS


def pick_project(dialogue: Dialogue, text: str) -> bool:
    """Takes the text as the answer to "Which project?", if a batch is waiting for one.

    Returns whether the text chose a project, by name or by number.
    """
    batch = open_batch(dialogue)
    project = _picked_project(dialogue, text) if batch and batch.awaits_project else None
    if project:
        give_project(dialogue, project)
    return project is not None


def is_too_much(length: int, messages: int, files: int) -> bool:
    """Returns whether a burst has too many characters, messages or files for one request."""
    return length > LONGEST_INSTRUCTION or messages > _MOST_MESSAGES or files > MOST_FILES


def refuse_burst(dialogue: Dialogue) -> None:
    """Discards the sender's burst, and any more of it to come, and says that it was too large."""
    batch = open_batch(dialogue) or _start(dialogue, "", None)
    batch.due_at = dialogue.tx.now + dialogue.tx.settings.chat_batch_seconds
    batch.is_refused, batch.said, batch.unfetched = True, [], []
    batch.origin.enclosures, batch.origin.files = [], []
    dialogue.tx.put(batch)
    _note_burst(dialogue)
    dialogue.say(
        "That is too much at once, so I passed none of it on. I can take"
        f" {LONGEST_INSTRUCTION:,} characters in {_MOST_MESSAGES} messages, and"
        f" {MOST_FILES} files. Send long text as a file."
    )


def give_project(dialogue: Dialogue, project: str) -> bool:
    """Ties this chat to a project, and returns whether a batch was waiting for that choice.

    Such a batch is given the project, and becomes due at once.
    """
    batch = open_batch(dialogue)
    dialogue.focus.project = project
    dialogue.save()
    if batch is None or batch.task or not (batch.awaits_project or batch.project is None):
        return False
    batch.project, batch.due_at, batch.awaits_project = project, dialogue.tx.now, False
    dialogue.tx.put(batch)
    return True


def _is_incomplete(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is part of a paste or an album, or a forward or file alone."""
    return incoming.expects_more or not incoming.text or _may_be_cut(dialogue, incoming.text)


def _may_be_cut(dialogue: Dialogue, text: str) -> bool:
    """Returns whether a text is so long that the sender's app may have cut it from a longer one."""
    shortest = _SHORTEST_PART.get(dialogue.tx.settings.chats[dialogue.place.bot].provider)
    return shortest is not None and utf16_length(text) >= shortest


def _note_burst(dialogue: Dialogue) -> None:
    """Records that the sender has just written, and forgets the bursts that are over."""
    tx, focus, origin = dialogue.tx, dialogue.focus, dialogue.origin
    focus.bursts = {who: each for who, each in focus.bursts.items() if each.quiet_at > tx.now}
    quiet_at = tx.now + tx.settings.chat_batch_seconds
    focus.bursts[origin.sender] = Burst(written_at=origin.at, quiet_at=quiet_at)
    dialogue.save()


def _start(dialogue: Dialogue, text: str, task: int | None) -> Batch:
    """Makes an empty batch for the sender, and chooses its task and project.

    With no `task` given, it follows up the chat's current task, unless the text names another
    project.
    """
    tx, focus = dialogue.tx, dialogue.focus
    named = None if task or dialogue.place.is_group else _leading_project(dialogue, text)
    current = tx.get(Task, str(focus.task)) if focus.task and not task else None
    if current and named in (None, current.project):
        task = current.id
    project = named or dialogue.defaults.project
    # Notes heard together can fall due together, and then the key decides which goes first.
    key = f"{dialogue.origin.at:014.3f}-{secrets.token_hex(8)}"
    batch = Batch(key=key, origin=dialogue.origin, task=task, project=project)
    focus.batches[dialogue.origin.sender] = batch.key
    dialogue.save()
    return batch


def _refuse_if_too_large(dialogue: Dialogue, batch: Batch) -> None:
    origin = batch.origin
    length = len(batch.text) + sum(len(each.text) for each in origin.enclosures)
    files = len(origin.files) + len(batch.unfetched)
    if is_too_much(length, len(batch.said), files):
        refuse_burst(dialogue)


def _leading_project(dialogue: Dialogue, text: str) -> str | None:
    """Returns the project named at the start of the text, as in "in orchard, fix the test"."""
    longest_first = sorted(project_names(dialogue.tx), key=len, reverse=True)
    patterns = {name: rf"\s*in\s+{re.escape(name)}(?:[,:]|\.?\s|$)" for name in longest_first}
    return next((name for name, each in patterns.items() if re.match(each, text, re.I)), None)


def _picked_project(dialogue: Dialogue, text: str) -> str | None:
    """Returns the project that the whole text chooses, by name or by its number in the list."""
    typed = text.casefold().rstrip(".")
    for number, name in enumerate(project_names(dialogue.tx), start=1):
        if name.casefold() in (typed, typed.removeprefix("in ")) or as_number(text) == number:
            return name
    return None

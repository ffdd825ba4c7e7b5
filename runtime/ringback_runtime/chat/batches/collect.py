"""Puts a sender's message into a batch, which is due at once unless more of it is surely coming.

The message's own commit only stores the batch, so that the provider is acknowledged quickly.
"""

import re
import secrets
from dataclasses import replace
from typing import Literal

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.batches.batch import Batch, Said, Target
from ringback_runtime.chat.batches.files import MOST_FILES, attach, attach_replied_files
from ringback_runtime.chat.batches.targets import (
    Route,
    await_answer,
    pending_batches,
    route_of,
    settle,
    take_answer,
    target_of,
)
from ringback_runtime.chat.dialogue import Burst, Dialogue
from ringback_runtime.chat.words import is_marked, without_address
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.issue_requests import starts_afresh
from ringback_runtime.tasks.task import LONGEST_INSTRUCTION, Task
from ringback_runtime.text.spans import utf16_length

_MOST_MESSAGES = 40
_LEEWAY_SECONDS = 10
# The shortest that a part of a split paste can be, but for its last. Telegram's desktop app cuts at
# the best break in the second half of its 4,096 characters. Signal and the page never split.
_SHORTEST_PART = {"telegram": 2048, "slack": 3500, "discord": 1900}
# After "in orchard,", these add to the message that was asked about, and start no other.
_AN_ADDITION = re.compile(r"(?i)\W*(?:also|and|but|just|only|please\W*$|the|using|with|without)\b")


def add_to_batch(
    dialogue: Dialogue,
    incoming: Incoming,
    task: int | None = None,
    *,
    reads: Literal["all", "projects", "nothing"] = "all",
) -> None:
    """Adds a message to the sender's batch for the place that it means, and sets when that is due.

    `task` is the task that the message replies to, and `reads` is which names in it win over that.
    A reply to news of a desk session will take that over.
    """
    tx = dialogue.tx
    if not (incoming.text or incoming.enclosures or incoming.attachments or incoming.replied_files):
        raise RingbackError("I can read only text, photos and files, and hear voice notes")
    is_in_burst, batch = is_mid_burst(dialogue), open_batch(dialogue)
    if batch is None or not batch.is_refused:
        batch, incoming = _batch_for(dialogue, incoming, task, batch, reads)
    waits = batch.is_refused or _is_incomplete(dialogue, incoming)
    if batch.awaits_project and is_in_burst:  # They have only just been asked.
        await_answer(dialogue, batch)
    else:
        due_at = tx.now + (tx.settings.chat_batch_seconds if waits else 0)
        held_until = 0 if batch.is_addressed else dialogue.focus.takes_over_until
        batch.due_at, batch.awaits_project = max(due_at, held_until), False
    tx.put(batch)
    dialogue.focus.batches[dialogue.origin.sender] = batch.key
    _note_burst(dialogue)
    if not batch.is_refused:
        batch.said.append(Said(at=incoming.at, text=incoming.text, message=incoming.message))
        batch.origin.enclosures += incoming.enclosures
        for attachment in incoming.attachments[: MOST_FILES + 1]:
            attach(dialogue.tx, batch, attachment)
        attach_replied_files(dialogue, batch, incoming)
        _refuse_if_too_large(dialogue, batch)


def answers_where(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Takes a message as the answer to "Which project?" if that is all it is, and says whether."""
    if incoming.attachments or incoming.has_forward or is_marked(incoming.text):
        return False
    link = dialogue.link(incoming.reply_to)
    if link and (link.task or link.desk_session) and incoming.reply_to != dialogue.place.thread:
        return False
    return take_answer(dialogue, incoming.text, is_spoken=incoming.is_spoken)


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
    return may_be_cut(dialogue, batch.said[-1].text)


def follows_closely(dialogue: Dialogue, earlier: float) -> bool:
    """Returns whether the sender's message was written just after the time `earlier`.

    After an absence, messages that were written hours apart arrive together.
    """
    return dialogue.origin.at - earlier <= dialogue.tx.settings.chat_batch_seconds + _LEEWAY_SECONDS


def turn_to_takeover(dialogue: Dialogue, task: Task) -> None:
    """Turns the chat to the task that took a desk session over, with what has waited for it."""
    batch = open_batch(dialogue)
    if (
        batch
        and batch.origin.at >= dialogue.origin.at
        and not (batch.is_addressed or batch.choices)
    ):
        settle(dialogue, batch, Target(task=task.id, project=task.project))
    dialogue.turn_to(task.id)


def is_too_much(length: int, messages: int, files: int) -> bool:
    """Returns whether a burst has too many characters, messages or files for one request."""
    return length > LONGEST_INSTRUCTION or messages > _MOST_MESSAGES or files > MOST_FILES


def refuse_burst(dialogue: Dialogue) -> None:
    """Discards the sender's burst, and any more of it to come, and says that it was too large."""
    batch = open_batch(dialogue) or _start(dialogue, Target())
    batch.due_at = dialogue.tx.now + dialogue.tx.settings.chat_batch_seconds
    batch.is_refused, batch.said, batch.unfetched = True, [], []
    batch.aim_at(Target(task=batch.task, project=batch.project))
    batch.origin.enclosures, batch.origin.files = [], []
    dialogue.tx.put(batch)
    _note_burst(dialogue)
    dialogue.say(
        "That is too much at once, so I passed none of it on. I can take"
        f" {LONGEST_INSTRUCTION:,} characters in {_MOST_MESSAGES} messages, and"
        f" {MOST_FILES} files. Send long text as a file."
    )


def _batch_for(
    dialogue: Dialogue, incoming: Incoming, task: int | None, latest: Batch | None, reads: str
) -> tuple[Batch, Incoming]:
    """Returns the batch that a message belongs in, and the message less any "task N" before it.

    Only messages for the same place share a batch. `latest` is the sender's open one.
    """
    if session := None if task else dialogue.desk_session(incoming.reply_to):
        if latest is None or latest.desk_session != session:
            latest = _start(dialogue, Target())
            latest.desk_session, latest.is_addressed = session, True
        return latest, incoming
    if task or latest is None or latest.choices:
        here = target_of(dialogue, task or dialogue.focus.task)
        current = None if task or not here.task else dialogue.tx.require(Task, str(here.task))
        if current and starts_afresh(dialogue.tx, incoming.text, current):
            here = Target(project=here.project)
    else:
        here = target_of(dialogue, latest.task, latest.project)
    route = Route()
    if reads != "nothing":
        route = route_of(dialogue, incoming, here, to_tasks=reads == "all")
    if route.target and route.target.task and route.is_leading:
        incoming = replace(incoming, text=without_address(incoming.text))
    if is_only_a_reply := bool(task) and not (route.target or route.choices):
        route = Route(here)
    if latest and _completes(dialogue, latest, route, is_only_a_reply=is_only_a_reply):
        batch = latest
    else:
        batch = _waiting_for(dialogue, route.target, latest) or _start(dialogue, here)
    if route.target or route.choices:
        batch.aim_at(route.target or Target())
        batch.choices, batch.doubt, batch.is_addressed = route.choices, route.doubt, True
    return batch, incoming


def _completes(dialogue: Dialogue, latest: Batch, route: Route, *, is_only_a_reply: bool) -> bool:
    """Returns whether a message is more of the open batch, and so may say where that goes."""
    if not (route.target or route.choices):
        return True
    if latest.awaits_project and route.is_leading and _AN_ADDITION.match(route.rest):
        return True
    if latest.is_addressed:
        return False
    if not latest.text:  # A file or a forward, which these words are about.
        return is_mid_burst(dialogue) or (latest.awaits_project and not is_only_a_reply)
    return is_mid_paste(dialogue) and not (route.is_leading or is_only_a_reply)


def _waiting_for(dialogue: Dialogue, target: Target | None, latest: Batch | None) -> Batch | None:
    """Returns the sender's batch that has yet to reach a target, so that nothing overtakes it."""
    if target and target.task:
        return next((each for each in pending_batches(dialogue) if each.task == target.task), None)
    if target and latest and not (latest.task or latest.choices or latest.desk_session):
        return latest if latest.project == target.project else None
    return None


def _is_incomplete(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Returns whether a message is part of a paste or an album, or a forward or file alone."""
    return incoming.expects_more or not incoming.text or may_be_cut(dialogue, incoming.text)


def may_be_cut(dialogue: Dialogue, text: str) -> bool:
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


def _start(dialogue: Dialogue, target: Target) -> Batch:
    """Makes an empty batch, and has it be the sender's open one."""
    tx, focus = dialogue.tx, dialogue.focus
    # Notes heard together can fall due together, and then the key decides which goes first.
    key = f"{dialogue.origin.at:014.3f}-{secrets.token_hex(8)}"
    focus.pending = [*(each for each in focus.pending if tx.get(Batch, each)), key]
    focus.batches[dialogue.origin.sender] = key
    dialogue.save()
    return Batch(key=key, origin=dialogue.origin, task=target.task, project=target.project)


def _refuse_if_too_large(dialogue: Dialogue, batch: Batch) -> None:
    origin = batch.origin
    length = len(batch.text) + sum(len(each.text) for each in origin.enclosures)
    files = len(origin.files) + len(batch.unfetched)
    if is_too_much(length, len(batch.said), files):
        refuse_burst(dialogue)

"""Turns a finished batch of messages into a task or a follow-up, or says why it cannot."""

import logging
from functools import partial

from ringback_runtime.access.senders import caller_for
from ringback_runtime.access.wordless import stand_in_for
from ringback_runtime.actions.scope import projects_for
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.chat.batches.targets import ask_if_in_doubt
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.verdicts.questions import remind
from ringback_runtime.chat.voice_notes.backlog import hold_for_voice_note
from ringback_runtime.context import Context
from ringback_runtime.delivery.posts import Link, link_key, post
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import as_sentence

log = logging.getLogger(__name__)

_AFTERTHOUGHT_SECONDS = 10


def dispatch_due_batches(context: Context) -> float | None:
    """Turns each due batch into a task or a follow-up, and returns when the next is due."""
    while batch := next(context.read().scan(Batch, "gathering"), None):
        if batch.due_at > context.clock.time():
            return batch.due_at
        try:
            context.transact(partial(_hand_over, key=batch.key))
        except RingbackError as error:
            context.transact(partial(_refuse, key=batch.key, why=as_sentence(error)))
        except Unavailable:  # The batch stays, for the next round.
            raise
        except Exception:
            log.exception("a batch of messages could not be handed over")
            why = "I hit an error of my own, which is in my log."
            context.transact(partial(_refuse, key=batch.key, why=why))
    return None


def _hand_over(tx: Transaction, key: str) -> None:
    """Deletes one batch and starts or follows up its task, if the batch is ready."""
    batch = tx.get(Batch, key)
    if batch is None or batch.unfetched or batch.due_at > tx.now:
        return
    if not batch.is_refused and hold_for_voice_note(tx, batch):
        return
    tx.delete(Batch, key)
    origin = batch.origin
    caller = caller_for(tx, origin)  # Again, since they may have been revoked meanwhile.
    is_empty = not (batch.text or origin.enclosures or origin.files)
    if caller is None or origin.place.bot not in tx.settings.chats or is_empty:
        return
    dialogue = Dialogue(tx, caller, origin)
    if ask_if_in_doubt(dialogue, batch):
        return
    dialogue.focus.pending = [each for each in dialogue.focus.pending if each != key]
    dialogue.save()
    if session := batch.desk_session:
        dialogue.take_over(session, batch.text or stand_in_for(origin))
    elif task := _follow_up(dialogue, batch) if batch.task else _start(dialogue, batch):
        for further in batch.requests[1:]:
            dialogue.perform("send_followup", task_id=task, message=further)
        _link_to_task(dialogue, batch, task)


def _follow_up(dialogue: Dialogue, batch: Batch) -> int | None:
    """Sends the batch to its existing task as a follow-up, and returns the task's number."""
    before = dialogue.tx.get(Task, str(batch.task))
    is_shown_here = before and before.is_unfinished and before.chat == dialogue.place
    is_afterthought = before and _is_afterthought(dialogue, before)
    first = batch.requests[0] or stand_in_for(batch.origin)
    if batch.plans:
        dialogue.perform("set_plan_mode", task_id=batch.task, on=True)
    result = dialogue.perform("send_followup", task_id=batch.task, message=first)
    if remind(dialogue, dialogue.tx.require(Task, str(batch.task)), result.words):
        return batch.task
    if is_shown_here and not is_afterthought:  # Or a progress message says as much.
        dialogue.say(f"I've passed that to task {batch.task}.", task=batch.task)
    return batch.task


def _is_afterthought(dialogue: Dialogue, task: Task) -> bool:
    """Returns whether this chat is still on the task, and wrote to it only seconds ago."""
    last = task.origins[-1] if task.origins else None
    if last is None or last.place != dialogue.place or dialogue.focus.task != task.id:
        return False
    return dialogue.origin.at - last.at <= _AFTERTHOUGHT_SECONDS


def _start(dialogue: Dialogue, batch: Batch) -> int:
    """Starts a task from the batch, and returns its number."""
    projects = projects_for(dialogue.tx, dialogue.caller)
    if batch.project and batch.project not in projects:  # Never one that merely sounds like it.
        raise RingbackError(f"the project {batch.project} is not available here")
    defaults, focus = dialogue.defaults, dialogue.focus
    result = dialogue.perform(
        "dispatch_task",
        description=batch.requests[0] or stand_in_for(batch.origin),
        project=batch.project,
        agent=defaults.agent,
        model=focus.next_model or defaults.model,
        plan=batch.plans or focus.next_plans,
    )
    if focus.next_model or focus.next_plans:
        focus.next_model, focus.next_plans = None, False
        dialogue.save()
    return int(result.data["task_id"])


def _link_to_task(dialogue: Dialogue, batch: Batch, task: int) -> None:
    """Makes the task the chat's current one, and routes replies to the batch's messages to it."""
    tx, focus = dialogue.tx, dialogue.focus
    if focus.batches.get(batch.origin.sender) == batch.key:  # The chat has not moved on.
        del focus.batches[batch.origin.sender]
        dialogue.make_current(task)
    account = tx.settings.chats[dialogue.place.bot].account
    for message in filter(None, (each.message for each in batch.said)):
        tx.put(Link(key=link_key(account, dialogue.place, message), task=task))


def _refuse(tx: Transaction, key: str, why: str) -> None:
    """Deletes a batch, and tells the sender why it was not passed on."""
    if batch := tx.get(Batch, key):
        tx.delete(Batch, key)
        post(tx, batch.origin.place, f"I could not pass your message on. {why}", must_arrive=True)

"""Tracks which task has a desk session's work, and tells an absent owner how a session stands."""

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.senders import alerting_chats, direct_chats
from ringback_runtime.approvals.desk import away_of
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task

_MOST_TASKS = 5
_HEAD, _TAIL = 1000, 2000  # A long message's question is at its end.


class Handover(Record):
    """The tasks that carry on a desk session's work, and whether it has been told of them.

    Its key is the session's id.
    """

    kind = "handover"

    tasks: list[int]
    known_run: int | None = None
    """For a task that was opened at the desk, the last run that the session knows of."""
    is_told: bool = False
    at: float


def note_takeover(tx: Transaction, session: str, task: Task) -> None:
    """Records that a task was forked from a desk session, which is then owed that news."""
    earlier = tx.get(Handover, session)
    tasks = [*(earlier.tasks if earlier and not earlier.is_told else []), task.id]
    tx.put(Handover(key=session, tasks=tasks[-_MOST_TASKS:], at=tx.now))


def note_attached(tx: Transaction, task: Task) -> None:
    """Records that a task's session is open at the desk, so that its next run forks it.

    The window may stay open, and two writers to one session lose each other's turns.
    """
    assert task.session
    task.attached_session = task.session
    tx.put(task)
    tx.put(Handover(key=task.session, tasks=[task.id], known_run=task.run, at=tx.now))


def successor_of(tx: Transaction, session: str, *, said_at: float) -> int | None:
    """Returns the number of the task that carries on from what a desk session said, if any does.

    An original that was told of its task and went on regardless has new work to take over.
    """
    if (handover := tx.get(Handover, session)) is None:
        return None
    has_gone_on = handover.is_told and handover.known_run is None and said_at > handover.at
    tasks = [] if has_gone_on else _successors(tx, handover)
    return tasks[-1].id if tasks else None


def untold_tasks(tx: Transaction, session: str) -> list[Task]:
    """Returns the tasks that have moved a desk session's work on without its knowing."""
    if (handover := tx.get(Handover, session)) is None or handover.is_told:
        return []
    tasks = _successors(tx, handover)
    return [each for each in tasks if each.is_unfinished or each.run != handover.known_run]


def mark_told(tx: Transaction, session: str, latest: int) -> None:
    """Records that a desk session has been told of its tasks, unless `latest` no longer is."""
    handover = tx.get(Handover, session)
    if handover and all(each.id <= latest for each in _successors(tx, handover)):
        handover.is_told = True
        tx.put(handover)


def _successors(tx: Transaction, handover: Handover) -> list[Task]:
    """Returns a handover's tasks, less any that never got to begin or have been forgotten."""
    tasks = (tx.require(Task, str(number)) for number in handover.tasks)
    return [each for each in tasks if each.is_unfinished or each.session]


def tell_absent_owner(
    tx: Transaction, session: str, heading: str, quoted: str, *, can_be_taken: bool
) -> None:
    """Posts news of a desk session, with its `quoted` words, to one private chat of the owner's.

    That is the chat in which they said that they were away, if it is still theirs. Nothing is sent
    while they are at the desk, or saved up during a lockdown.
    """
    away, chats = away_of(tx), direct_chats(tx)
    if away is None or not chats or is_locked_down(tx):
        return
    is_still_theirs = away.chat is not None and away.chat.whole_chat in chats
    place = away.chat if away.chat and is_still_theirs else (alerting_chats(tx) or chats)[0]
    if task := successor_of(tx, session, said_at=tx.now):
        offer = f"A reply to this goes to task {task}."
    elif can_be_taken:
        offer = "Reply to this, and I will take it over as a task."
    else:
        offer = "It is not in one of your projects, so I cannot take it over."
    quoted = tx.redact(quoted).strip()  # First, since part of a secret would not be recognised.
    if len(quoted) > _HEAD + _TAIL:
        quoted = f"{quoted[:_HEAD]}\n\n(The middle is left out.)\n\n{quoted[-_TAIL:]}"
    body = [Piece(text=heading, style="bold"), Piece(text=f" {offer}")]
    if quoted:
        body += [Piece(text=" It says:\n\n"), Piece(text=quoted, style="markdown")]
    post(tx, place, *body, task=task, desk_session=None if task else session, must_arrive=True)

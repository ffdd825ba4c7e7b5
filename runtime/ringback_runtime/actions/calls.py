"""Declares the actions that arrange a call back, end the call, and search the web.

A web search is a separate model request that is given nothing but the question.
"""

from itertools import islice
from typing import Annotated

from pydantic import Field

from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.action import Arguments, PinRequired, Result, action
from ringback_runtime.actions.scope import task_for
from ringback_runtime.actions.tasks import WhichTask
from ringback_runtime.delivery.notices import Notice, new_notice, ring_at
from ringback_runtime.errors import RingbackError
from ringback_runtime.model.client import model_client, model_options, prompt
from ringback_runtime.settings.values import PhoneNumber
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import sentence

_MOST_CANCELLED = 50
_LONGEST_NOTES = 1000
_NOT_IN_PRACTICE = "a practice call cannot have another number rung"


class Callback(WhichTask):
    wanted: bool = Field(
        True, description="False for no call: the task's result then leads the owner's next one."
    )
    in_minutes: Annotated[float, Field(ge=0, le=7 * 24 * 60)] | None = Field(
        None,
        description="Ring after this long, instead of when a task ends."
        " With `wanted` false, cancels all such calls.",
    )
    number: PhoneNumber | None = Field(
        None, description="Only to ring a different number, with its country code."
    )
    note: str = Field(
        "", max_length=500, description="What the owner wants to be reminded of on that call."
    )


class Query(Arguments):
    query: str = Field(
        min_length=1, max_length=1000, description="The question, complete in itself."
    )


def _ringing(tx: Transaction, caller: Caller, arguments: Callback) -> str | None:
    """Says which other number would be rung, or that timed calls would be cancelled."""
    minutes = arguments.in_minutes
    if minutes is not None and not arguments.wanted:
        return "cancel every timed call"
    if arguments.number in (None, caller.number):
        return None
    number = f"plus {' '.join(str(arguments.number).lstrip('+'))}"
    if minutes is not None:
        return f"ring {number}, in {minutes:g} minutes"
    task = task_for(tx, caller, arguments.task_id)
    return f"make {number} the number to ring about task {task.id}"


@action(Callback, Trust.DIALLED, in_words=_ringing, quotes_others=False)
def request_callback(tx: Transaction, caller: Caller, arguments: Callback) -> Result:
    """Sets whether Ringback rings when a task ends, or has it ring after some minutes."""
    number = arguments.number or caller.number
    if number != caller.number and caller.proven < Trust.PIN:
        if caller.browser:
            raise RingbackError(_NOT_IN_PRACTICE)
        raise PinRequired
    if arguments.in_minutes is not None and not arguments.wanted:
        reminders = list(islice(tx.scan(Notice, "reminder"), _MOST_CANCELLED))
        for reminder in reminders:
            tx.delete(Notice, reminder.key)
        return Result({"timed_calls_cancelled": len(reminders)})
    if (minutes := arguments.in_minutes) is not None:
        if not tx.settings.can_ring:
            raise RingbackError("the phone is not set up; run: ringback setup")
        text, at = "You asked me to ring you about now.", tx.now + minutes * 60
        fields = {"number": number, "due_at": at, "is_urgent": True, "asked_on": caller.call}
        reminder = new_notice(tx, "reminder", f"{at // 60:.0f}", text, **fields)
        existing = tx.get(Notice, reminder.key)  # One call serves all that are due in a minute.
        notes = dict.fromkeys(filter(None, (existing.note if existing else "", arguments.note)))
        reminder.note = " ".join(map(sentence, notes))[-_LONGEST_NOTES:]
        ring_at(tx, reminder, at)
        return Result({"rings_in_minutes": minutes})
    task = task_for(tx, caller, arguments.task_id)
    task.note = arguments.note or task.note
    _set_task_callback(tx, task, number, wanted=arguments.wanted)
    return Result({"task_id": task.id, "rings_back": arguments.wanted})


@action(Arguments, Trust.CLAIMED, private=False, needs_key=False)
def end_session(_tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Ends the call, once all that was said has played. Tasks carry on."""
    return Result({"ending": True}, then="hang_up")


@action(Query, Trust.CLAIMED, private=False, while_waiting="Let me look that up.", needs_key=False)
def web_search(tx: Transaction, _caller: Caller, arguments: Query) -> Result:
    """Answers a question from the web."""
    query = tx.redact(arguments.query)
    with (
        model_client(tx.settings) as client,
        client.messages.stream(
            **model_options(tx.settings),
            max_tokens=1024,
            system=prompt("search"),
            tools=[{"type": "web_search_20250305", "name": "web_search", "max_uses": 3}],
            messages=[{"role": "user", "content": query}],
        ) as stream,
    ):
        answer = "".join(stream.text_stream)
    return Result({"answer": answer or "The search found nothing."})


def _set_task_callback(tx: Transaction, task: Task, number: str | None, *, wanted: bool) -> None:
    """Sets whether the owner is rung with a task's result, and at which number."""
    notice = tx.get(Notice, task.result_notice)
    if wanted and not (task.is_unfinished or notice):
        raise RingbackError(f"task {task.id} has already ended; give in_minutes for a later call")
    task.rings_back, task.number = wanted, number
    tx.put(task)
    if notice:
        notice.number, notice.note = number, task.note
        ring_at(tx, notice, tx.now if wanted else None)

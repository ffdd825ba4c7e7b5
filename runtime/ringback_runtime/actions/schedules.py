"""Declares the actions that add, list and remove schedules."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from ringback_runtime.access.senders import text_message_place
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.actions.scope import project_for
from ringback_runtime.actions.tasks import require_every_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules import timetable
from ringback_runtime.schedules.phrase import FORMS
from ringback_runtime.schedules.timetable import LONGEST_DESCRIPTION, Order, Schedule
from ringback_runtime.schedules.when import read_recurrence
from ringback_runtime.schedules.wording import schedule_in_words
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.fuzzy_names import match_agent
from ringback_runtime.tasks.machines import agent_names
from ringback_runtime.text.spoken import speakable_in_full

_Name = Annotated[str, Field(max_length=200)]


class NewSchedule(Arguments):
    when: _Name = Field(
        description="All that the owner said about when, exceptions included, in English and in"
        f" their own time zone. Work out no date, am or pm yourself. For example: {FORMS}."
    )
    description: str = Field(
        min_length=1,
        max_length=LONGEST_DESCRIPTION,
        description="The work, in the owner's own terms, without when or how they are to be told.",
    )
    project: _Name | None = Field(
        None, description="The project's name as heard. With only one project, it can be left out."
    )
    agent: _Name | None = Field(None, description="Only if the owner names one.")
    model: Annotated[str, Field(pattern=PLAIN_NAME)] | None = Field(
        None, description="Only if the owner names one."
    )
    text_me: bool = Field(False, description="Only if the owner asks to be texted each result.")
    ring_me: bool = Field(False, description="Only if the owner asks to be rung with each result.")


class ThisSchedule(Arguments):
    schedule_id: int = Field(description="Its number, from list_schedules.")


def _scheduling(tx: Transaction, caller: Caller, arguments: NewSchedule) -> str:
    """Says when, where and how a new schedule would run, and all of its work."""
    order = _order(tx, caller, arguments)
    said = [f"make a schedule, {order.recurrence.words}, in {order.project}"]
    said += [f"with {name}" for name in (order.agent, order.model) if name]
    ways = {"texting you": order.texts, "ringing you": order.rings}
    said += [way for way, is_wanted in ways.items() if is_wanted]
    return f"{', '.join(said)}: {speakable_in_full(order.description, tx.settings.call_language)}"


@action(NewSchedule, in_words=_scheduling, quotes_others=False)
def schedule_task(tx: Transaction, caller: Caller, arguments: NewSchedule) -> Result:
    """For work that is to be done at a later time, once or again and again, instead of
    dispatch_task. Ringback says back what it understood, and when it next runs."""
    require_every_number(caller, arguments.when + arguments.description)
    if caller.number not in (None, *tx.settings.owner_numbers):
        raise RingbackError("a schedule can be made only from one of your own numbers")
    _require_channels(tx, arguments)
    schedule = timetable.add(tx, caller, _order(tx, caller, arguments))
    return Result({"schedule_id": schedule.id}, schedule_in_words(tx, schedule), always_said=True)


@action(Arguments, needs_key=False)
def list_schedules(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Lists the work that is to be done later or again and again, and when each next runs."""
    schedules = timetable.timetable_of(tx).schedules.values()
    words = "\n\n".join(schedule_in_words(tx, each) for each in schedules)
    listed = [_outline(tx, each) for each in schedules]
    return Result({"schedules": listed}, words or "There are no schedules.")


def _removing(tx: Transaction, _caller: Caller, arguments: ThisSchedule) -> str:
    """Says which schedule would be removed."""
    schedule = timetable.timetable_of(tx).schedules[arguments.schedule_id]
    order = schedule.order
    return f"remove schedule {schedule.id}, {order.recurrence.words}, in {order.project}"


@action(ThisSchedule, in_words=_removing)
def remove_schedule(tx: Transaction, caller: Caller, arguments: ThisSchedule) -> Result:
    """Ends a schedule. A task that it has already started carries on."""
    schedule = timetable.remove(tx, arguments.schedule_id, by=caller.name)
    order = schedule.order
    words = f"I've removed schedule {schedule.id}, {order.recurrence.words}, in {order.project}."
    return Result({"removed": schedule.id}, words, always_said=True)


def _order(tx: Transaction, caller: Caller, arguments: NewSchedule) -> Order:
    """Works out the times, project and agent that a new schedule names."""
    project = project_for(tx, caller, arguments.project)
    return Order(
        recurrence=read_recurrence(arguments.when, tx.now, zone_of(tx.settings.time_zone)),
        project=project,
        description=tx.redact(arguments.description),
        agent=match_agent(arguments.agent, agent_names(tx, project)) if arguments.agent else None,
        model=arguments.model,
        texts=arguments.text_me,
        rings=arguments.ring_me,
    )


def _require_channels(tx: Transaction, arguments: NewSchedule) -> None:
    """Raises if the schedule asks for texts or calls that Ringback is not set up to make."""
    if (arguments.text_me or arguments.ring_me) and not tx.settings.can_ring:
        raise RingbackError(
            f"I can't {'text' if arguments.text_me else 'ring'} you, as the phone is not set up,"
            " so I made no schedule; leave that out, or run: ringback setup"
        )
    if arguments.text_me and not text_message_place(tx):
        raise RingbackError(
            "I can't text you, as texts are off, so I made no schedule;"
            " leave that out, or set sms_enabled"
        )


def _outline(tx: Transaction, schedule: Schedule) -> dict[str, Any]:
    """Returns a schedule's main facts as JSON data, for `list_schedules`."""
    order, zone = schedule.order, zone_of(tx.settings.time_zone)
    due = schedule.next_run(tx)
    return {
        "id": schedule.id,
        "when": order.recurrence.words,
        "project": order.project,
        "description": order.description,
        "text_me": order.texts,
        "ring_me": order.rings,
        "next_run": due and datetime.fromtimestamp(due, zone).isoformat(),
        "last_task": schedule.task,
        "skipped_because": schedule.skipped_because or None,
    }

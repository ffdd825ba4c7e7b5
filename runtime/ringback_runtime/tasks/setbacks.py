"""Decides what becomes of a task whose run ended through no fault of its own.

Usually it carries on by itself, in a new run, from its copy and its conversation. The owner is
asked only when that could repeat something outside the sandbox, or when it keeps happening.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.approvals.approval import Approval, latest
from ringback_runtime.approvals.verdicts import withdraw
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery import ladder, script_messages
from ringback_runtime.delivery.notices import new_notice, ring_at
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import chat_posts, outages, runs
from ringback_runtime.tasks.controls import switch_buttons
from ringback_runtime.tasks.machines import ONLINE_SECONDS, online, why_machines_offline
from ringback_runtime.tasks.runs import Claim, Outcome
from ringback_runtime.tasks.task import Effort, State, Task

MOST_CUTS = 5
MOST_WAITS = 150
"""How often a task tries an unavailable model before it gives up, which takes about a day."""

_FIRST_WAIT_SECONDS = 15
_LONGEST_WAIT_SECONDS = 600
_LONGEST_HOLD_SECONDS = 120
"""After this another task may try the model, in case the fault lies in the first one's request."""
_RESET_MARGIN_SECONDS = 2
_RING_AFTER_SECONDS = 600


def end_run(tx: Transaction, claim: Claim, outcome: Outcome) -> None:
    """Records how a run ended: the task is finished, or after a setback is set to carry on."""
    task = runs.held(tx, claim)
    if outcome.setback is None or task.effort is None:
        runs.finish(tx, claim, outcome)
        return
    effort = task.effort
    effort.seconds += outcome.seconds
    if obstacle := _why_not_by_itself(tx, task, effort, outcome):
        runs.finish(tx, claim, replace(outcome, account=f"{outcome.account} {obstacle}"))
    elif can_be_parked(tx, task):
        effort.is_parked = True
        tx.put(task)
    elif outcome.setback == "outage":
        _wait_for_model(tx, task, effort, outcome)
    else:
        # The first time there is no pause, but a full disk must not use up every try at once.
        effort.not_before = tx.now + 2 * (2**effort.cuts - 1)
        effort.cuts += 1
        _queue_again(tx, task, effort, outcome.account)


def take_up(tx: Transaction, claim: Claim, cause: str) -> None:
    """Deals with a running or waiting task that its machine has no run for.

    Either it is parked, and is queued once its request is answered, or its run died unrecorded, for
    the `cause` that this sentence gives.
    """
    task = tx.require(Task, claim.task)
    if task.run != claim.run or task.state not in (State.RUNNING, State.WAITING):
        return
    if is_locked_down(tx):
        return
    if not (task.effort and task.effort.is_parked):
        end_run(tx, claim, Outcome(State.INTERRUPTED, cause, setback="cut"))
    elif task.approval and (approval := latest(tx, task.approval)).state != "pending":
        task.effort.verdict = task.approval
        if approval.state == "allowed" and approval.request.kind == "plan":
            task.is_planning = False
        _queue_again(tx, task, task.effort, "")


def can_be_parked(tx: Transaction, task: Task) -> bool:
    """Returns whether a waiting task's request can stay open while none of its processes run.

    That takes a request which the agent can make again, word for word. What Ringback asks on its
    own account, once the agent has finished, is about files that a new run could change.
    """
    if task.approval is None or task.effort is None or task.effort.outside:
        return False
    return tx.require(Approval, task.approval).request.kind not in ("apply", "install")


def note_model_answered(tx: Transaction, claim: Claim) -> None:
    """Records that the agent's model has answered, which ends any outage."""
    task = runs.held(tx, claim)
    outages.end(tx, outages.outage_key(task, task.machine))
    if task.effort and not task.effort.has_model_answered:
        task.effort.has_model_answered = True
        tx.put(task)


def look_for_machine(tx: Transaction, key: str) -> None:
    """Tells the owner if a task's machine has gone offline. A timer calls this until it has.

    The task is left as it is: its work is on that machine, which may only be asleep.
    """
    task = tx.require(Task, key)
    if task.machine is None or task.state not in (State.RUNNING, State.WAITING):
        return
    if offline := why_machines_offline(tx, task):
        words = f"Task {task.id} in {task.project} is paused, because {offline}."
        _tell(tx, task, task.result_subject, f"{words} It carries on by itself when that is back.")
    else:
        set_timer(tx, Due.TASK_LEASE, key, tx.now + ONLINE_SECONDS)


def look_for_desk(tx: Transaction, code: str) -> None:
    """Withdraws a desk prompt's approval if its machine is offline. A timer calls this."""
    approval = tx.require(Approval, code)
    if approval.state == "pending" and approval.desk and approval.desk.machine in online(tx):
        set_timer(tx, Due.DESK_LEASE, code, tx.now + ONLINE_SECONDS)
    else:
        withdraw(tx, code, because="its machine went to sleep or stopped answering")


def _why_not_by_itself(tx: Transaction, task: Task, effort: Effort, outcome: Outcome) -> str:
    """Returns a sentence on why only the owner may have a task carry on, or "" if it can itself."""
    if effort.outside:
        what = "" if task.involves_others else f": {effort.outside[-1]}"
        return (
            "I cannot tell how far it had got with a command outside the sandbox, so check that"
            f" before it carries on{what}"
        )
    if can_be_parked(tx, task):
        return ""
    if outcome.setback == "outage":
        return "It has waited about a day." if effort.waits >= MOST_WAITS else ""
    if effort.cuts >= MOST_CUTS:
        return f"It has now been cut short {effort.cuts + 1} times, so I have stopped trying."
    return ""


def _wait_for_model(tx: Transaction, task: Task, effort: Effort, outcome: Outcome) -> None:
    """Queues a task again, holds the queue until the next try, and tells the owner once."""
    pause = min(_FIRST_WAIT_SECONDS * 2**effort.waits, _LONGEST_WAIT_SECONDS)
    stated = (outcome.resets_at or 0) + _RESET_MARGIN_SECONDS
    effort.not_before = max(stated, tx.now + pause)
    retry_at = max(stated, tx.now + min(pause, _LONGEST_HOLD_SECONDS))
    outage = outages.hold(tx, task, outcome.account, retry_at)
    outage.other_agents = list(outcome.other_agents)
    effort.waits += 1
    if effort.is_first and not effort.has_model_answered and task.forked_from is None:
        task.session, task.session_usd = None, 0  # Or it would gain the request with every try.
    _queue_again(tx, task, effort, outcome.account)
    kind = outcome.account.partition(", which")[0]  # A limit's reset time may move with each try.
    # A service that comes and goes is not news each time, unless it then stays away.
    is_flicker = kind in effort.outages and tx.now < outage.since + _LONGEST_WAIT_SECONDS
    effort.outages = sorted({*effort.outages, kind})
    if kind not in outage.told and not is_flicker:
        outage.told[kind] = task.key
        words = (
            f"Task {task.id} in {task.project} has to wait. {outcome.account} I will keep trying,"
            " and it will carry on by itself. Other tasks that need that model wait with it."
            " To have me try at once, tell it to carry on."
        )
        if others := " or ".join(outage.other_agents):
            words += f" Or I can have {others} carry it on now."
        _tell(tx, task, outage.key, words, switch_buttons(tx, task))


def _queue_again(tx: Transaction, task: Task, effort: Effort, cause: str) -> None:
    """Puts a task back in its old place in the queue, with the sentence that says why."""
    if task.approval:
        withdraw(tx, task.approval, because="the task was cut short, and will ask again")
    if cause:
        audit.record(tx, "ended", "Ringback", f"{cause} It carries on by itself.", task=task.id)
    task.move(State.QUEUED)
    task.approval, task.summary, effort.is_parked = None, cause, False
    chat_posts.save_and_show(tx, task)


def _tell(
    tx: Transaction, task: Task, subject: str, words: str, buttons: Sequence[Button] = ()
) -> None:
    """Tells the owner of a delay. They are rung only if it lasts, and they expect a call."""
    home = None if task.chat and task.chat.is_group else task.chat
    notice = new_notice(tx, "skipped", subject, words, home=home, number=task.number)
    notice.buttons = list(buttons)
    ladder.start(tx, notice, partial(script_messages.show, tx, notice), call_after=None)
    if task.rings_back:  # The ladder would ring at once if there were no chat to tell.
        ring_at(tx, notice, tx.now + _RING_AFTER_SECONDS)

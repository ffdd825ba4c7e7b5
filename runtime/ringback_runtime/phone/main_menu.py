"""Runs actions from the keypad's menu, which works even with no model to talk to."""

from itertools import islice

from ringback_runtime.actions.action import PinRequired, Result
from ringback_runtime.actions.table import ACTIONS, perform
from ringback_runtime.delivery.unhandled_requests import note_met
from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import phrases
from ringback_runtime.phone.announcements import carry_on, offer_approvals_again, offer_menu
from ringback_runtime.phone.step import Step
from ringback_runtime.tasks.task import UNFINISHED

_RESULTS_READ = 3
_TASK_ACTIONS = {
    "1": "show_diff",
    "2": "run_check",
    "3": "keep_changes",
    "4": "undo_task",
    "5": "redo_task",
    "6": "open_pull_request",
    "7": "resume_at_reset",
}


def choose(step: Step, key: str) -> None:
    """Acts on a key pressed in the main menu, a task's menu or the lockdown confirmation."""
    note_met(step.tx, step.call)  # They have heard enough to know that the model is down.
    try:
        match key:
            case _ if step.call.keypad.is_locking_down:
                step.call.keypad.is_locking_down = False
                if key == "1":
                    _perform(step, "lock_down")
                    step.hang_up(phrases.LOCKED_DOWN)
                    return
            case _ if (task := step.call.keypad.reviewing) and key != "9":
                _review(step, task, key)
            case "1":
                _tell(step, _perform(step, "list_tasks"))
            case "2":
                _tell_results(step)
            case "3":
                _tell(step, _perform(step, "list_pending_approvals"))
                offer_approvals_again(step)
            case "4":
                _open_newest_task(step)
            case "6":
                _require_trust_for(step, "lock_down")
                step.call.keypad.is_locking_down = True
            case "9":
                step.hang_up(phrases.GOODBYE)
                return
            case _:
                offer_menu(step)
                return
    except PinRequired:
        step.call.keypad.focus = "pin"
        step.say(phrases.NEEDS_PIN)
    else:
        carry_on(step)


def _require_trust_for(step: Step, action: str) -> None:
    """Raises `PinRequired` unless the caller may use the named action."""
    if not ACTIONS[action].admits(step.call.caller):
        raise PinRequired


def _open_newest_task(step: Step) -> None:
    """Opens the keypad menu for the newest task."""
    _require_trust_for(step, "show_diff")
    if tasks := _perform(step, "list_tasks").data["tasks"]:
        step.call.keypad.reviewing = max(task["task_id"] for task in tasks)
    else:
        step.say("There are no tasks yet.")


def _review(step: Step, task: int, key: str) -> None:
    """Acts on a key in a task's menu: runs its action, or for 8 moves to the task before."""
    step.call.keypad.reviewing = max(task - 1, 1) if key == "8" else None
    if key in _TASK_ACTIONS:
        try:
            _tell(step, _perform(step, _TASK_ACTIONS[key], task_id=task))
        except RingbackError as refusal:  # Each of these refuses before it writes.
            step.say(f"Sorry, {refusal}.")


def _tell_results(step: Step) -> None:
    """Reads out the results of the latest finished tasks."""
    tasks = _perform(step, "list_tasks").data["tasks"]
    finished = [task["task_id"] for task in tasks if task["state"] not in UNFINISHED]
    for task_id in islice(finished, _RESULTS_READ):
        _tell(step, _perform(step, "get_task_result", task_id=task_id))
    if not finished:
        step.say("There are no results yet.")


def _perform(step: Step, action: str, **arguments: int) -> Result:
    """Runs the named action as this call's caller."""
    return perform(step.tx, step.call.caller, action, arguments)


def _tell(step: Step, result: Result) -> None:
    """Says an action's result to the caller."""
    step.say(result.words, notices=result.notices)

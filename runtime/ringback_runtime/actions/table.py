"""The one table of actions. The model's tools, the keypad menu and the commands are views of it."""

from typing import Any

from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions import (
    calling,
    consulting,
    extending,
    filing,
    guarding,
    managing,
    reading,
    recalling,
    reviewing,
    scheduling,
    search,
    steering,
)
from ringback_runtime.actions.action import Action, Arguments, PinRequired, Result
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

_TABLE: tuple[Action[Any], ...] = (
    Action(steering.dispatch_task, steering.NewTask, scoped=True),
    Action(steering.send_followup, steering.NewFollowup, scoped=True),
    Action(steering.cancel_task, steering.ThisTask, scoped=True),
    Action(steering.fork_task, steering.NewFollowup),
    Action(steering.resume_at_reset, reading.WhichTask),
    Action(reviewing.show_diff, reading.WhichTask),
    Action(reviewing.run_check, reading.WhichTask),
    Action(reviewing.keep_changes, steering.ThisTask),
    Action(reviewing.undo_task, steering.ThisTask),
    Action(reviewing.redo_task, steering.ThisTask),
    Action(reviewing.bring_ignored_files, steering.ThisTask),
    Action(reviewing.open_pull_request, steering.ThisTask),
    Action(reviewing.send_report, reading.WhichTask),
    Action(recalling.recall, recalling.Words, while_waiting="Let me think back."),
    Action(consulting.what_it_affects, consulting.WhichChange),
    Action(consulting.project_health, consulting.Checkup),
    Action(consulting.remember_for_project, consulting.Note),
    Action(consulting.flow_status, consulting.WhichProject),
    Action(scheduling.schedule_task, scheduling.NewSchedule),
    Action(scheduling.list_schedules, Arguments),
    Action(scheduling.remove_schedule, scheduling.ThisSchedule),
    Action(extending.list_tools, Arguments),
    Action(managing.list_settings, Arguments),
    Action(managing.set_config, managing.Change),
    Action(managing.restart_service, managing.Restart),
    Action(managing.upgrade, managing.When),
    Action(filing.draft_issue, filing.Report),
    Action(filing.file_issue, filing.WhichDraft),
    Action(guarding.list_grants, Arguments),
    Action(guarding.revoke_grants, guarding.WhichGrant),
    Action(guarding.set_away, guarding.Whereabouts),
    Action(guarding.lock_down, Arguments),
    Action(reading.list_pending_approvals, Arguments, Trust.DIALLED),
    Action(reading.mark_reported, reading.WhichTask, Trust.DIALLED),
    Action(calling.request_callback, calling.Callback, Trust.DIALLED),
    Action(reading.list_tasks, Arguments, Trust.CLAIMED, scoped=True),
    Action(reading.get_task_status, reading.WhichTask, Trust.CLAIMED, scoped=True),
    Action(reading.get_task_result, reading.WhichTask, Trust.CLAIMED, scoped=True),
    Action(reading.list_projects, Arguments, Trust.CLAIMED),
    Action(
        search.web_search,
        search.Query,
        Trust.CLAIMED,
        private=False,
        while_waiting="Let me look that up.",
    ),
    Action(calling.end_session, Arguments, Trust.CLAIMED, private=False),
)
ACTIONS = {action.name: action for action in _TABLE}


def tools_for(tx: Transaction, caller: Caller) -> dict[str, Action[Any]]:
    """The owner's own, none of which can stand in for a built-in."""
    tools = extending.tool_actions(tx, caller)
    return {name: action for name, action in tools.items() if name not in ACTIONS}


def perform(tx: Transaction, caller: Caller, name: str, arguments: object) -> Result:
    if action := ACTIONS.get(name) or tools_for(tx, caller).get(name):
        return action.perform(tx, caller, arguments)
    raise RingbackError("there is no such action") if caller.may_hear_briefing else PinRequired

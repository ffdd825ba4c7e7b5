"""The one table of actions. The model's tools, the keypad menu and the commands are views of it."""

from typing import Any

from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions import (
    approvals,
    calls,
    changes,
    issues,
    memory,
    schedules,
    service,
    tasks,
    workspace,
)
from ringback_runtime.actions.action import Action, Arguments, PinRequired, Result
from ringback_runtime.actions.tools import list_tools, tool_actions
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction

_TABLE: tuple[Action[Any], ...] = (
    Action(tasks.dispatch_task, tasks.NewTask, scoped=True),
    Action(tasks.send_followup, tasks.NewFollowup, scoped=True),
    Action(tasks.cancel_task, tasks.ThisTask, scoped=True),
    Action(tasks.fork_task, tasks.NewFollowup),
    Action(tasks.resume_at_reset, tasks.WhichTask),
    Action(changes.show_diff, tasks.WhichTask),
    Action(changes.run_check, tasks.WhichTask),
    Action(changes.keep_changes, tasks.ThisTask),
    Action(changes.undo_task, tasks.ThisTask),
    Action(changes.redo_task, tasks.ThisTask),
    Action(changes.bring_ignored_files, tasks.ThisTask),
    Action(changes.open_pull_request, tasks.ThisTask),
    Action(changes.send_report, tasks.WhichTask),
    Action(memory.recall, memory.Words, while_waiting="Let me think back."),
    Action(workspace.what_it_affects, workspace.WhichChange),
    Action(workspace.project_health, workspace.Checkup),
    Action(workspace.remember_for_project, workspace.Note),
    Action(workspace.flow_status, workspace.WhichProject),
    Action(schedules.schedule_task, schedules.NewSchedule),
    Action(schedules.list_schedules, Arguments),
    Action(schedules.remove_schedule, schedules.ThisSchedule),
    Action(list_tools, Arguments),
    Action(service.list_settings, Arguments),
    Action(service.set_config, service.Change),
    Action(service.restart_service, service.Restart),
    Action(service.upgrade, service.When),
    Action(issues.draft_issue, issues.Report),
    Action(issues.file_issue, issues.WhichDraft),
    Action(approvals.list_grants, Arguments),
    Action(approvals.revoke_grants, approvals.WhichGrant),
    Action(approvals.set_away, approvals.Whereabouts),
    Action(approvals.lock_down, Arguments),
    Action(tasks.list_pending_approvals, Arguments, Trust.DIALLED),
    Action(tasks.mark_reported, tasks.WhichTask, Trust.DIALLED),
    Action(calls.request_callback, calls.Callback, Trust.DIALLED),
    Action(tasks.list_tasks, Arguments, Trust.CLAIMED, scoped=True),
    Action(tasks.get_task_status, tasks.WhichTask, Trust.CLAIMED, scoped=True),
    Action(tasks.get_task_result, tasks.WhichTask, Trust.CLAIMED, scoped=True),
    Action(tasks.list_projects, Arguments, Trust.CLAIMED),
    Action(
        calls.web_search,
        calls.Query,
        Trust.CLAIMED,
        private=False,
        while_waiting="Let me look that up.",
    ),
    Action(calls.end_session, Arguments, Trust.CLAIMED, private=False),
)
ACTIONS = {action.name: action for action in _TABLE}


def tools_for(tx: Transaction, caller: Caller) -> dict[str, Action[Any]]:
    """The owner's own, none of which can stand in for a built-in."""
    tools = tool_actions(tx, caller)
    return {name: action for name, action in tools.items() if name not in ACTIONS}


def perform(tx: Transaction, caller: Caller, name: str, arguments: object) -> Result:
    if action := ACTIONS.get(name) or tools_for(tx, caller).get(name):
        return action.perform(tx, caller, arguments)
    raise RingbackError("there is no such action") if caller.may_hear_briefing else PinRequired

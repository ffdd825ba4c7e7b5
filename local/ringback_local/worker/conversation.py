"""Takes a run's agent through its turns: the owner's words, their slash commands, and a plan."""

import re
from collections.abc import Callable

from ringback_local.agents import attachments, instructions, slash_commands
from ringback_local.agents.protocol import Ended
from ringback_local.agents.run_site import RunSite
from ringback_local.copies.copy import Copy
from ringback_local.worker.desk_sessions import desk_story
from ringback_local.worker.driver_monitor import DriverMonitor
from ringback_local.worker.issue_briefs import briefs_for
from ringback_runtime.approvals.approval import asked_in_turn
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks import runs, turns
from ringback_runtime.tasks.slash_commands import COMPACT, SlashCommand
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import untrusted

RunAgent = Callable[[Task, str, SlashCommand | None], Ended]

_FRESH_START = "Its earlier conversation was lost, so it started afresh."
_COMPACTING_AGENTS = ("claude", "codex")


class Conversation:
    """The turns of one run, up to the point at which its work can be checked."""

    def __init__(
        self, copy: Copy, site: RunSite, monitor: DriverMonitor, run_agent: RunAgent
    ) -> None:
        self._copy, self._site, self._monitor, self._run_agent = copy, site, monitor, run_agent
        self._installation = copy.changes.installation
        self._has_worked = False
        self.followups_given = 0
        """How many of the task's follow-ups, counting from its first, the agent has had."""

    def hold(self) -> Ended:
        """Takes every turn that is due, and returns how the last that was work ended.

        If none was, it returns the last `aside`. Words that come too late for a turn wait for the
        next run, unless they are behind a command.
        """
        monitor, task = self._monitor, self._copy.changes.task
        turn = turns.first_turn(task)
        worked: Ended | None = None
        passed_on: Ended | None = None
        while True:
            ended = self._take(task, turn)
            if ended.how not in ("done", "aside"):
                return ended
            if ended.how == "done":
                worked = self._settle_plan(ended)
                if worked.how != "done":
                    return worked
            task = monitor.task()
            following = turns.next_turn(task) if turn.command or turns.has_command(task) else None
            if ended.how == "aside" and (worked or following):
                monitor.remark(ended.account)
            if following is None:
                return worked or ended
            turn = following
            is_compaction = turn.command and turn.command.name == COMPACT
            if worked and worked is not passed_on and not is_compaction:
                answer, passed_on = monitor.answer(worked.account, self._site.places), worked
                monitor.commit(runs.pass_on_answer, answer)

    def _take(self, task: Task, turn: turns.Turn) -> Ended:
        """Takes one turn. One that was no work ends as an `aside`, and its message is closed."""
        for followup in task.followups[len(self._copy.changes.task.followups) : turn.followups]:
            files = followup.origin.files if followup.origin else ()
            attachments.lay_out(self._installation.context(), files, self._site.run_folder)
        self.followups_given = turn.followups
        task = task.model_copy(update={"followups": task.followups[: turn.followups]})
        is_followup = bool(task.followups) and task.followups[-1].state == "new"
        if turn.command and turn.command.name == COMPACT:
            ended = self._compact(task if is_followup else None, turn.command)
        else:
            ended = self._work(task, turn.command)
            if ended.how == "session_missing" and task.session:
                self._monitor.commit(runs.save_session, None)
                self._monitor.news.append(_FRESH_START)
                task = task.model_copy(update={"session": None, "session_usd": 0})
                ended = self._work(task, turn.command)
        if ended.how == "aside" and is_followup:
            self._monitor.commit(runs.set_aside, turn.followups - 1)
        self._has_worked |= ended.how == "done"
        return ended

    def _work(self, task: Task, command: SlashCommand | None) -> Ended:
        """Runs the agent on the task's messages. Claude Code runs a command itself.

        One that another agent had begun is never refused, since its work must be finished.
        """
        issues = [] if command else briefs_for(self._copy.changes, self._monitor, task)
        prompt = "\n\n".join([self._prompt(task), *issues])
        is_inherited = bool(task.earlier_agents) and not task.session
        if command is None or (task.agent == "claude" and not is_inherited):
            return self._run_agent(task, prompt, command)
        stored = slash_commands.stored_prompts(
            self._site, self._installation.environment, is_shared=task.involves_others
        )
        if file := stored.get(command.name.removeprefix("prompts:")):
            prompt += f"\n\n{slash_commands.expanded(command, file)}"
        elif task.agent == "codex" and re.fullmatch(r"(?!prompts:).+:.+", command.name):
            prompt += f"\n\nUse the skill ${command.name}. If you have none such, only say so."
        elif not (is_inherited and runs.effort_of(task).has_model_answered):
            if refusal := slash_commands.refusal_of(command, stored):
                return Ended(how="aside", account=refusal)
            self._monitor.remark(slash_commands.passed_as_words(command))
        return self._run_agent(task, prompt, None)

    def _compact(self, task: Task | None, command: SlashCommand) -> Ended:
        """Has the agent compact the task's conversation. A new task, given as None, has none."""
        if not (task and task.session):
            words = "There is no conversation to compact."
        elif task.agent not in _COMPACTING_AGENTS:
            words = f"Only Claude Code and Codex can be told to compact, and this has {task.agent}."
        elif (ended := self._run_agent(task, f"/{COMPACT}", command)).how == "done":
            words = "Its conversation is compacted."
        else:
            words = f"Its conversation was not compacted. {ended.account}"
        return Ended(how="aside", account=words)

    def _prompt(self, task: Task) -> str:
        """Returns a turn's prompt. The run's first also says what has happened since the last."""
        folder = attachments.folder_in(self._site.run_folder)
        if self._has_worked:
            return instructions.prompt_for(task.model_copy(update={"effort": None}), folder)
        code = runs.effort_of(task).verdict
        verdict = asked_in_turn(self._installation.context().read(), code) if code else []
        parts = [instructions.prompt_for(task, folder, verdict), *self._copy.news]
        if task.earlier_agents and not task.session:
            story = f"{desk_story(self._installation, task)}\n{self._monitor.journal.story()}"
            record = untrusted(story.strip() or "It had done nothing yet.", kind="record")
            parts = [instructions.text_of("other_agent"), record, *parts]
        return "\n\n".join(parts)

    def _settle_plan(self, ended: Ended) -> Ended:
        """Puts the last message of an ACP program, which has no tool for plans, to the owner.

        It revises its plan for as long as a no comes with a reason. Returns how it last ended.
        """
        monitor = self._monitor
        while ended.how == "done" and instructions.plan_notice(monitor.task()):
            request = Request(kind="plan", subject=ended.account or "The plan is empty.")
            decision = monitor.decide(request, self._site)
            if decision.allow:
                monitor.commit(runs.note_planning, False)
            elif not decision.waited or decision.reason == instructions.owners_no():
                break
            answer = instructions.PLAN_APPROVED if decision.allow else decision.reason
            ended = self._run_agent(monitor.task(), answer, None)
        return ended

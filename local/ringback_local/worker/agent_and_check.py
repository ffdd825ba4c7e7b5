"""Runs a task's agent and then the project's check, and sends a failure back to the agent once."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from ringback_local.agents import attachments, endings, instructions
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import Ended, Prompt
from ringback_local.agents.run_site import RunSite, open_run_site
from ringback_local.changes.diff import some_of
from ringback_local.checks.failures import NOTHING_CHANGED, explained, require_set_up
from ringback_local.checks.launch import NO_CHECK, check_of, launch_of
from ringback_local.checks.output import output_of
from ringback_local.copies.comparison import Comparison
from ringback_local.copies.copy import Copy
from ringback_local.copies.lifecycle import copy_for_trial
from ringback_local.worker.agent_site import AgentSite
from ringback_local.worker.conversation import Conversation
from ringback_local.worker.driver_monitor import DriverMonitor
from ringback_local.worker.updates import Updates
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.settings.agents import DEFAULT_MODEL
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.diffs import CheckOutput
from ringback_runtime.tasks.evidence import Check, Evidence, Reach
from ringback_runtime.tasks.proof import Proof
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.slash_commands import COMPACT, SlashCommand
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.untrusted_text import untrusted

if TYPE_CHECKING:
    from ringback_local.worker.prover import Prover
    from ringback_local.worker.workspace_context import WorkspaceContext

_OUTPUT_SENT_BACK = 6000
_MOST_DRAFTINGS = 3
_SENT_BACK = {
    "failed_check": "Ringback sent the failure back to the agent, for one more try.",
    "failed_tests": "Ringback ran the tests that the change reaches, and sent their failure back.",
}


class Work:
    """The part of a run that happens in the copy: setup, the agent's turns and the check."""

    def __init__(
        self, copy: Copy, site: RunSite, monitor: DriverMonitor, opened: AgentProcess | None = None
    ) -> None:
        """`opened` is the task's agent, if it is already running and waits only for its prompt."""
        self.copy, self._changes = copy, copy.changes
        self.reach: Reach | None = None
        self._check_output: CheckOutput | None = None
        self._installation, self._monitor, self._opened = copy.changes.installation, monitor, opened
        self._agent_site = AgentSite(copy.changes, site)
        self.site, self._drafts = self._agent_site.site, self._agent_site.drafts
        self._workspace = _workspace_context_for(copy, self.site, monitor)
        self._conversation = Conversation(copy, self.site, monitor, self._run_agent)

    def outcome(self) -> Outcome:
        """Does the work, and returns its outcome with any news of drafted tools or the workspace.

        It also sets `reach`, if the project has a workspace.
        """
        outcome = self._work()
        if self._workspace:
            changed = (
                self._changes.changed_files(self._changes.ledger()) | self.copy.changed_files()
            )
            self.reach = self._workspace.reach_of(self._changes.named(changed))
        news = (
            _cuts_in_words(runs.effort_of(self._changes.task).cuts),
            self._drafts.news,
            "" if outcome.is_aside else self._news_of_servers(),
            self._workspace.news() if self._workspace else "",
            *self._monitor.news,
        )
        return replace(outcome, news=" ".join(filter(None, news)), check_output=self._check_output)

    def _news_of_servers(self) -> str:
        """Returns a sentence on each MCP server that did not start, unless an earlier run did."""
        failed, told = self._monitor.failed_servers, self._monitor.task().failed_servers
        if names := [each for each in failed if each not in told]:
            self._monitor.commit(runs.note_failed_servers, names)
        said = (f"It went without the MCP server {each}, because {failed[each]}." for each in names)
        return self._installation.context().redact(" ".join(said))

    def _work(self) -> Outcome:
        """Runs the setup, the agent and the check, giving the agent one try to mend a failure."""
        task = self._changes.task
        if task.is_carrying_on:
            self._monitor.explain("Ringback started it again, to carry on.")
        self._lay_out_attachments(task)
        self._set_up(self.site)
        if briefing := self._workspace and self._workspace.instructions_for(task):
            self.copy.news.append(briefing)
        ended = self._conversation.hold()
        if ended.how == "aside":
            return Outcome(State.FAILED, ended.account, is_aside=True)
        ended = self._offer_drafts(ended)
        if ended.how == "done" and (earlier := self._earlier_evidence()):
            return self._done(ended.account, earlier.check, earlier.proof)
        return self._checked(self._test_early(ended))

    def _checked(self, ended: Ended) -> Outcome:
        """Runs the check on the work of an agent that has finished, and returns the outcome."""
        if ended.how != "done":
            return self._stopped_short(ended, None)
        if not self._changes.project.check:
            return self._done(ended.account, NO_CHECK)
        before = self.copy.compare()
        # A run that was killed as it merged its changes has left them to this one to check.
        if not (before.delta or runs.effort_of(self._changes.task).has_applied):
            return self._done(ended.account, NOTHING_CHANGED)
        with self._prover(before) as prover:
            tried = self._check_step(prover.check)
            if (check := self._explained(check_of(tried), tried)).result != "failed":
                return self._done(ended.account, check, check.result and prover.proof())
        second = self._send_back("failed_check", tried.account, ended.account)
        if second.how != "done":
            return self._stopped_short(second, check)
        after = self.copy.compare()
        has_changed = before.delta != after.delta
        account = _joined_accounts(ended.account, second.account, has_changed=has_changed)
        return self._done(account, *self._check_again(after))

    def _earlier_evidence(self) -> Evidence | None:
        """Returns the last run's evidence, if this one only answered a question on the same files.

        Work that waits for `keep` is in every later copy, and would be checked after each answer.
        """
        task, ledger = self._changes.task, self._changes.ledger()
        last = task.last_ending
        evidence = last.evidence if last and last.state is State.DONE else None
        check = evidence and evidence.check
        if not (check and check.result and task.is_question and ledger.waiting):
            return None
        now = self.copy.began.digest, self._changes.project.model_dump_json()
        is_same = (ledger.started_from, ledger.started_with) == now and not task.is_carrying_on
        return evidence if is_same and self.copy.changed_files() == ledger.waiting.files else None

    def _done(self, account: str, check: Check | None, proof: Proof | None = None) -> Outcome:
        """Returns the outcome of a run whose agent finished with this report."""
        answer, given = self._answer(account), self._conversation.followups_given
        evidence = Evidence(check=check, proof=proof)
        return Outcome(State.DONE, answer.text, given, evidence=evidence, files=answer.files)

    def _lay_out_attachments(self, task: Task) -> None:
        """Gives the run the task's attachments, and tells agent and owner of any that expired."""
        context = self._installation.context()
        if expired := attachments.lay_out(context, task.files, self.site.run_folder):
            self.copy.news.append(
                "Some files sent earlier have expired. Ask for any that you need."
            )
            self.copy.notes.append(f"It ran without {some_of(expired)}, which had expired.")

    def _run(self, site: RunSite, command: str, variables: dict[str, str] | None = None) -> Ended:
        """Runs a setup or check command through a driver, and adds its output to the journal."""
        launch = launch_of(command, site, self._agent_site.setup.settings, variables)
        ended = self._monitor.watch(self._monitor.start(launch), site)
        self._monitor.journal.add("check", f"{command}\n{ended.account}")
        return ended

    def _set_up(self, site: RunSite) -> None:
        """Runs the project's setup command, if it has one, and raises if that fails."""
        if command := self._changes.project.setup:
            require_set_up(self._monitor.step("Setup", command, partial(self._run, site, command)))

    def _check_step(self, run: Callable[[], Ended], title: str = "Check") -> Ended:
        """Calls `run`, which runs the project's check, as a step in the task's conversation."""
        return self._monitor.step(title, str(self._changes.project.check), run)

    def _run_agent(self, task: Task, prompt: str, command: SlashCommand | None = None) -> Ended:
        """Runs the agent on a prompt until it ends, unless the run's budget is already spent."""
        now = self._monitor.task()  # The owner may have steered it while its copy was made.
        task = task.model_copy(update={"model": now.model, "is_planning": now.is_planning})
        if not self._monitor.has_budget:
            return endings.OVER_BUDGET
        agent = self._take_opened(task)
        launch = agent.launch if agent else self._agent_site.launch(task, self._monitor.usd_left)
        start = launch.start
        if start.plans and not task.is_planning:
            self._monitor.commit(runs.note_planning, True)
            task.is_planning = True
        parts = (start.prompt, prompt, instructions.plan_notice(task))
        start.prompt, start.command = "\n\n".join(filter(None, parts)), command
        self._monitor.journal.add("prompt", prompt)
        conversation, is_work = self._conversation, not (command and command.name == COMPACT)
        given = conversation.followups_given if is_work else None
        site = replace(self.site, places=start.places or self.site.places)
        updates = Updates(self._installation, task, site.run_folder, given)
        if agent:
            agent.send(Prompt(text=start.prompt, command=command))
        ended = self._monitor.watch(agent or self._monitor.start(launch), site, updates)
        conversation.followups_given += ended.followups_taken
        if ended.how == "done" and is_work and conversation.followups_given:
            self._monitor.commit(runs.note_followups_done, conversation.followups_given)
        return self._unless_refused(ended, updates.model)

    def _take_opened(self, task: Task) -> AgentProcess | None:
        """Returns the agent that is already open, once, unless the owner has just steered it."""
        agent, self._opened = self._opened, None
        if agent and (agent.launch.start.model, agent.launch.start.plans) != (
            task.model,
            task.is_planning,
        ):
            agent.stop()
            return None
        return agent

    def _unless_refused(self, ended: Ended, model: str | None) -> Ended:
        """Returns the ending, but if a model that the owner named was refused, first drops that."""
        if not model or model == DEFAULT_MODEL or not endings.refuses_model(ended, model):
            return ended
        advice = f"It could not use the model {model}, so it is back on"
        return Ended(
            how="limit", account=f"{advice} {self._monitor.drop_model(model)}. {ended.account}"
        )

    def _offer_drafts(self, ended: Ended) -> Ended:
        """Asks the owner about each tool that the agent drafted, and tells it of any refusal.

        Returns how the agent last ended.
        """
        decide = partial(self._monitor.decide, site=self.site)
        for tries_left in reversed(range(_MOST_DRAFTINGS)):
            if ended.how != "done":
                break
            refusals = self._drafts.offer(self._monitor.task(), decide)
            if not (refusals and tries_left):
                break
            complaint = "\n".join([instructions.text_of("refused_tool"), *refusals])
            ended = self._run_agent(self._monitor.task(), complaint)
        return ended

    def _test_early(self, ended: Ended) -> Ended:
        """Runs just the tests that the changes affect, and sends a failure back to the agent.

        The agent so hears of it without waiting for the full check, which still decides.
        """
        if not (ended.how == "done" and self._workspace and self._workspace.tests_early):
            return ended
        changed = self.copy.changed_files()
        if not changed or not self._monitor.has_budget:
            return ended
        if not (output := self._workspace.early_failure(self._changes.named(changed))):
            return ended
        second = self._send_back("failed_tests", output, ended.account)
        if second.how != "done":
            return second
        has_changed = changed != self.copy.changed_files()
        account = _joined_accounts(ended.account, second.account, has_changed=has_changed)
        return second.model_copy(update={"account": account})

    def _prover(self, found: Comparison) -> "Prover":
        from ringback_local.worker.prover import Prover  # It waits until there is work to check.

        return Prover(self.copy, found, self.site, self._monitor, partial(self._run, self.site))

    def _check_again(self, found: Comparison) -> tuple[Check, Proof | None]:
        """Runs a failed check a second time, and returns its result, explained, and its proof.

        If the check cannot be run this time, the first failure stands.
        """
        with self._prover(found) as prover:
            check = check_of(ended := self._check_step(prover.check))
            if check.result is None:
                remark = f"it failed, and the second time {check.remark}"
                return Check(result="failed", remark=remark), None
            proof = prover.proof()
        before = self._check_without_task() if check.result == "failed" else None
        check = check.model_copy(update={"is_second_try": True})
        return self._explained(check, ended, before), proof

    def _explained(self, check: Check, ended: Ended, before: Ended | None = None) -> Check:
        """Returns the check with an explanation of any failure, from which secrets are redacted.

        Its output is kept, to be stored with the run's outcome.
        """
        withheld = self._changes.named(self.copy.found.withheld)
        check = explained(check, ended, before, withheld, is_limited=self._changes.is_limited)
        redact = self._installation.context().redact
        if check.result:
            key, command = self._changes.task.key, str(self._changes.project.check)
            self._check_output = output_of(key, command, ended.account, redact)
        return check.model_copy(update={"explanation": redact(check.explanation)})

    def _check_without_task(self) -> Ended | None:
        """Runs the check in a throwaway copy without the task's changes. Returns None if it cannot.

        It is skipped where there is no sandbox, since it would be one more thing to approve.
        """
        if self.site.sandbox is None:
            return None
        with (
            suppress(RingbackError),
            copy_for_trial(self._changes, is_before=True) as (_, view),
            open_run_site(self._installation, view, self._changes.project) as site,
        ):
            self._set_up(site)
            run = partial(self._run, site, str(self._changes.project.check))
            return self._check_step(run, "Check without its changes")
        return None

    def _send_back(self, prompt: str, output: str, account: str) -> Ended:
        """Runs the agent again, on the prompt of this name and the end of a failure's output.

        If the agent then stops short, the owner still gets `account`, its earlier report.
        """
        task = self._monitor.task()
        self._monitor.explain(_SENT_BACK[prompt])
        tail = self._installation.context().redact(output)[-_OUTPUT_SENT_BACK:]
        ended = self._run_agent(
            task, f"{instructions.text_of(prompt)}\n{untrusted(tail, kind='output')}"
        )
        if ended.how != "done":
            self._monitor.commit(runs.pass_on_answer, self._answer(account))
        return ended

    def _stopped_short(self, ended: Ended, check: Check | None) -> Outcome:
        """Returns the outcome when the agent did not finish: interrupted by a limit, or failed."""
        state: Literal[State.INTERRUPTED, State.FAILED]
        state = State.INTERRUPTED if ended.how == "limit" else State.FAILED
        evidence = Evidence(check=check)
        done = self._conversation.followups_given if check else 0
        return Outcome(state, ended.account, done, evidence=evidence)

    def _answer(self, account: str) -> Answer:
        """Returns the agent's report as an answer for the owner, with any attached files."""
        return self._monitor.answer(account, self.site.places)


def _workspace_context_for(
    copy: Copy, site: RunSite, monitor: DriverMonitor
) -> "WorkspaceContext | None":
    """Returns the run's `WorkspaceContext`, or None if the project has no workspace.

    Without a workspace, none of its code is even loaded.
    """
    if not os.path.lexists(copy.changes.path / WORKSPACE / "manifest.json"):
        return None
    from ringback_local.worker.workspace_context import WorkspaceContext

    return WorkspaceContext(copy, site, monitor)


def _cuts_in_words(cuts: int) -> str:
    """Returns a sentence on how often restarts and crashes cut a task short, or "" if never."""
    times = {1: "once", 2: "twice"}.get(cuts, f"{cuts} times")
    return f"It was cut short {times}, and carried on by itself." if cuts else ""


def _joined_accounts(first: str, second: str, *, has_changed: bool) -> str:
    """Joins the agent's reports from before and after a failed check.

    Whichever describes the files as they are goes first, since its start is read aloud.
    """
    if has_changed:
        return f"{second}\n\n## Before the check failed\n\n{first}"
    return f"{first}\n\n## After the check failed\n\n{second}"

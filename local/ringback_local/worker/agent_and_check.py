"""The course of one run: the agent works, Ringback checks, and a failure goes back once."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from ringback_local.agents import attachments, endings, instructions
from ringback_local.agents.owner_context import background_for
from ringback_local.agents.protocol import Ended, Start
from ringback_local.agents.run_site import RunSite, site_in
from ringback_local.agents.table import agent_named
from ringback_local.checks.failures import NOTHING_CHANGED, explained, require_set_up
from ringback_local.checks.launch import NO_CHECK, check_of, launch_of
from ringback_local.copies.copy import Copy, copy_for_trial
from ringback_local.tools.drafts import Drafts
from ringback_local.worker.driver_monitor import DriverMonitor
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.evidence import Check, Evidence, Reach
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.task import PLAIN_NAME, State, Task
from ringback_runtime.tasks.untrusted_text import untrusted

if TYPE_CHECKING:
    from ringback_local.worker.workspace_context import WorkspaceContext

_FRESH_START = "Its earlier conversation was lost, so it started afresh."
_OUTPUT_SENT_BACK = 6000
_MOST_DRAFTINGS = 3


class Work:
    def __init__(self, copy: Copy, site: RunSite, supervision: DriverMonitor) -> None:
        self.copy, self._account = copy, copy.account
        self.reach: Reach | None = None
        task, self._installation = copy.account.task, copy.account.installation
        self._supervision = supervision
        self._adapter, self._setup = agent_named(self._installation, task.agent)
        places = self._adapter.places(self._setup, site.places, site.run_folder)
        self._background = background_for(self._installation, task)
        places = replace(places, readable=places.readable + self._background.readable)
        self._site = replace(site, places=places)
        self._attachments = attachments.folder_in(site.run_folder)
        self._drafts = Drafts(self._installation, site)
        self._informed = _informed(copy, self._site, supervision)
        self._followups_done = len(task.followups)

    def outcome(self) -> Outcome:
        outcome = self._work()
        if self._informed:
            changed = (
                self._account.changed_files(self._account.ledger()) | self.copy.changed_files()
            )
            self.reach = self._informed.reach_of(self._account.named(changed))
        news = (self._drafts.news, self._informed.news() if self._informed else "", outcome.preface)
        return replace(outcome, preface=" ".join(filter(None, news)))

    def _work(self) -> Outcome:
        task, preface = self._account.task, ""
        attachments.lay_out(self._installation.context(), task.files, self._site.run_folder)
        self._set_up(self._site)
        ended = self._have_agent(task, self._opening(task))
        if ended.how == "session_missing" and task.session:
            self._supervision.commit(runs.save_session, None)
            task = task.model_copy(update={"session": None, "session_usd": 0})
            ended = self._have_agent(task, self._opening(task))
            preface = _FRESH_START
        ended = self._test_early(self._settle_drafts(ended))
        if ended.how != "done":
            return self._stopped_short(ended, None)
        account, check = ended.account, NO_CHECK
        if self._account.project.check:
            check = NOTHING_CHANGED
            if before := self.copy.changed_files():
                check, tried = self._check(self._site)
                check = self._explained(check, tried)
        if check.result == "failed":
            second = self._send_back("failed_check", tried.account, account)
            if second.how != "done":
                return self._stopped_short(second, check)
            has_changed = before != self.copy.changed_files()
            check = self._check_again()
            account = _both(account, second.account, has_changed=has_changed)
        answer = self._answer(account)
        return Outcome(
            State.DONE,
            answer.text,
            self._followups_done,
            evidence=Evidence(check=check),
            preface=preface,
            files=answer.files,
        )

    def _opening(self, task: Task) -> str:
        return "\n\n".join([instructions.prompt_for(task, self._attachments), *self.copy.news])

    def _run(self, command: str, site: RunSite) -> Ended:
        ended = self._supervision.watch(launch_of(command, site, self._setup.settings), site)
        self._supervision.journal.add("check", f"{command}\n{ended.account}")
        return ended

    def _set_up(self, site: RunSite) -> None:
        if command := self._account.project.setup:
            require_set_up(self._run(command, site))

    def _have_agent(self, task: Task, prompt: str) -> Ended:
        # In a deployment, others can write to the store.
        if not all(re.fullmatch(PLAIN_NAME, name) for name in (task.model, task.session) if name):
            raise RingbackError("its model or session has a name that is not allowed")
        if not self._supervision.has_budget:
            return endings.OVER_BUDGET
        site, check = self._site, self._account.project.check
        start = Start(
            project=site.places.project,
            run_folder=site.run_folder,
            prompt=prompt,
            instructions=instructions.instructions(
                check, self._attachments, has_sandbox=site.sandbox is not None
            )
            + self._drafts.instructions_for(task)
            + self._background.instructions
            + (self._informed.instructions_for(task) if self._informed else ""),
            session=task.session,
            forks=task.shares_session and task.session is not None,
            model=task.model,
            budget_usd=self._supervision.usd_left,
            session_usd=task.session_usd,
            view=site.view,
            sandbox=site.sandbox,
            places=site.places,
        )
        launch = self._adapter.launch(self._setup, start, site.environment)
        self._supervision.journal.add("prompt", prompt)
        ended = self._supervision.watch(launch, site, followups_from=self._followups_done)
        self._followups_done += ended.followups_taken
        return ended

    def _settle_drafts(self, ended: Ended) -> Ended:
        """Puts each tool that the agent drafted to the owner, and tells it why any was refused."""
        decide = partial(self._supervision.decide, site=self._site)
        for tries_left in reversed(range(_MOST_DRAFTINGS)):
            if ended.how != "done":
                break
            refusals = self._drafts.offer(self._supervision.task(), decide)
            if not (refusals and tries_left):
                break
            complaint = "\n".join([instructions.text_of("refused_tool"), *refusals])
            ended = self._have_agent(self._supervision.task(), complaint)
        return ended

    def _test_early(self, ended: Ended) -> Ended:
        """The agent hears of a failure without waiting for the full check, which still decides."""
        if not (ended.how == "done" and self._informed and self._informed.tests_early):
            return ended
        changed = self.copy.changed_files()
        if not changed or not self._supervision.has_budget:
            return ended
        if not (output := self._informed.early_failure(self._account.named(changed))):
            return ended
        second = self._send_back("failed_tests", output, ended.account)
        if second.how != "done":
            return second
        has_changed = changed != self.copy.changed_files()
        account = _both(ended.account, second.account, has_changed=has_changed)
        return second.model_copy(update={"account": account})

    def _check(self, site: RunSite) -> tuple[Check, Ended]:
        ended = self._run(str(self._account.project.check), site)
        return check_of(ended), ended

    def _check_again(self) -> Check:
        """A failure stands until a run shows otherwise."""
        check, ended = self._check(self._site)
        if check.result is None:
            return Check(result="failed", remark=f"it failed, and the second time {check.remark}")
        before = self._check_without_task() if check.result == "failed" else None
        return self._explained(check.model_copy(update={"is_second_try": True}), ended, before)

    def _explained(self, check: Check, ended: Ended, before: Ended | None = None) -> Check:
        check = explained(check, ended, before, self._account.named(self.copy.found.withheld))
        redact = self._supervision.task().redactor(self._installation.context().redact)
        return check.model_copy(update={"explanation": redact(check.explanation)})

    def _check_without_task(self) -> Ended | None:
        """Without a sandbox, it would be one more thing to approve."""
        if self._site.sandbox is None:
            return None
        with (
            suppress(RingbackError),
            copy_for_trial(self._account, is_before=True) as (_, view),
            site_in(self._installation, view, self._account.project) as site,
        ):
            self._set_up(site)
            return self._check(site)[1]
        return None

    def _send_back(self, prompt: str, output: str, account: str) -> Ended:
        """If the agent then stops short, the owner still gets the account that it had given."""
        task = self._supervision.task()
        tail = task.redactor(self._installation.context().redact)(output)[-_OUTPUT_SENT_BACK:]
        ended = self._have_agent(
            task, f"{instructions.text_of(prompt)}\n{untrusted(tail, kind='output')}"
        )
        if ended.how != "done":
            self._supervision.commit(runs.pass_on_answer, self._answer(account))
        return ended

    def _stopped_short(self, ended: Ended, check: Check | None) -> Outcome:
        state: Literal[State.INTERRUPTED, State.FAILED]
        state = State.INTERRUPTED if ended.how == "limit" else State.FAILED
        evidence = Evidence(check=check)
        done = self._followups_done if check else 0
        return Outcome(state, ended.account, done, evidence=evidence, resets_at=ended.resets_at)

    def _answer(self, account: str) -> Answer:
        return self._supervision.answer(account, self._site.places)


def _informed(copy: Copy, site: RunSite, supervision: DriverMonitor) -> "WorkspaceContext | None":
    """Without a workspace, none of its code is even loaded."""
    if not os.path.lexists(copy.account.path / WORKSPACE / "manifest.json"):
        return None
    from ringback_local.worker.workspace_context import WorkspaceContext

    return WorkspaceContext(copy, site, supervision)


def _both(first: str, second: str, *, has_changed: bool) -> str:
    """Whichever describes the files as they are goes first, since its start is read aloud."""
    if has_changed:
        return f"{second}\n\n## Before the check failed\n\n{first}"
    return f"{first}\n\n## After the check failed\n\n{second}"

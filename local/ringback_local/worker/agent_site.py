"""Fits a run's site to the task's agent, and works out how that agent is to be launched there."""

import re
from dataclasses import replace

from ringback_local.agents import attachments, instructions
from ringback_local.agents.denials import unreadable
from ringback_local.agents.mcp.launch import with_servers
from ringback_local.agents.owner_context import owner_context_for
from ringback_local.agents.protocol import Launch, Start
from ringback_local.agents.run_site import RunSite
from ringback_local.agents.table import agent_named
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.sandbox.spec import Mount
from ringback_local.tools.drafts import Drafts
from ringback_local.worker.desk_sessions import with_history
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.tasks.audience import audience_of
from ringback_runtime.tasks.task import Task


class AgentSite:
    """A run's site, with the folders and the knowledge of the owner that its agent is given."""

    def __init__(self, changes: TaskChanges, site: RunSite) -> None:
        self._installation, self._project = changes.installation, changes.project
        self._adapter, self.setup = agent_named(self._installation, changes.task.agent)
        places = self._adapter.places(self.setup, site.places, site.run_folder)
        self._background = owner_context_for(self._installation, changes.task)
        places = replace(places, readable=places.readable + self._background.readable)
        self.site = replace(site, places=places)
        if changes.task.review:
            self.site = _only_reading(self.site)
        self.drafts = Drafts(self._installation, site)

    def launch(self, task: Task, budget_usd: float) -> Launch:
        """Returns the agent's launch, less its prompt.

        None of it depends on what the task is asked, so it can be started before that is known.
        """
        # In a deployment, others can write to the store.
        if not all(re.fullmatch(PLAIN_NAME, name) for name in (task.model, task.session) if name):
            raise RingbackError("its model or session has a name that is not allowed")
        site = self.site
        start = Start(
            project=site.places.project,
            run_folder=site.run_folder,
            prompt="",
            instructions=self._instructions(task) + self._background.instructions,
            session=task.session,
            forks=task.shares_session and task.session is not None,
            kept_apart=self._installation.agents_folder_of(task) if audience_of(task) else None,
            is_shared=task.involves_others,
            plans=task.is_planning,
            model=task.model,
            budget_usd=budget_usd,
            session_usd=task.session_usd,
            view=site.view,
            sandbox=site.sandbox,
            places=site.places,
            route=site.route,
        )
        start = self._with_earlier_denials(task, start)
        start = with_history(self._installation, task, start)
        if not task.review:  # Only a server's own word says that a tool changes nothing.
            start = with_servers(self._installation, task.agent, self._project, start)
        return self._adapter.launch(self.setup, start, site.environment)

    def _instructions(self, task: Task) -> str:
        if task.review:
            return instructions.review_instructions()
        usual = instructions.instructions(
            self._project.check,
            attachments.folder_in(self.site.run_folder),
            has_sandbox=self.site.sandbox is not None,
        )
        return usual + self.drafts.instructions_for(task)

    def _with_earlier_denials(self, task: Task, start: Start) -> Start:
        """Returns `start`, closing to this agent what an earlier one may not read."""
        site, rules = self.site, []
        for name in {*task.agents, *(task.review.authors if task.review else ())} - {task.agent}:
            adapter, setup = agent_named(self._installation, name)
            rules += adapter.deny_rules(setup, start, site.environment)
        if not (closed := unreadable(rules, site.view, site.places.home)):
            return start
        places = replace(site.places, private=(*site.places.private, *closed))
        hidden = (Mount(path=path, kind="hidden") for path in closed)
        changes = {"places": places, "sandbox": site.sandbox and site.sandbox.adding(*hidden)}
        return start.model_copy(update=changes)


def _only_reading(site: RunSite) -> RunSite:
    """Returns the site with its copy read-only, and none of this machine's ports in reach.

    Commands, hooks and each agent's own program all run in sandboxes that are made from this one.
    """
    if site.sandbox is None:
        return site
    sandbox = site.sandbox.adding(Mount(path=site.view.top, kind="readable"))
    return replace(site, sandbox=sandbox.model_copy(update={"ports": []}))

"""Serves what a new task can start from: projects, agents, models and the desk's sessions."""

from itertools import islice
from typing import Any

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.jobs.sessions import AGENTS, Search, ask_every_machine, state_of
from ringback_runtime.jobs.tools import await_answer
from ringback_runtime.tasks.machines import agent_names, offer_of, presence, project_names
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible

_TASKS_SEARCHED = 30
_USUAL_MODELS = {"claude": ("opus", "sonnet", "haiku")}


def list_choices(page: PageRequest) -> dict[str, Any]:
    """Returns each project with its agents, and for each agent the models to suggest."""
    view = page.read()
    models = {agent: list(names) for agent, names in _USUAL_MODELS.items()}
    for task in islice(view.scan(Task, "all", descending=True), _TASKS_SEARCHED):
        if task.model and task.model not in models.setdefault(task.agent, []):
            models[task.agent].append(task.model)
    projects = [
        {"name": name, "agent": offer_of(view, name).agent, "agents": agent_names(view, name)}
        for name in project_names(view)
    ]
    return {"projects": projects, "models": models}


def list_sessions(page: PageRequest) -> dict[str, Any]:
    """Asks each machine for its desk's sessions, and returns them and who did not answer."""
    jobs = page.transact(lambda tx: ask_every_machine(tx, page.dialogue(tx).caller))
    silent = [name for name, state in presence(page.read()).items() if state != "online"]
    found = []
    for job in jobs:
        if (result := await_answer(page.context, job.key)).is_failure:
            silent.append(job.machine or "Your computer")
        else:
            found += Search.model_validate_json(result.words).found
    sessions = [
        each.model_dump(include={"id", "project", "machine", "updated_at"})
        | {"agent": AGENTS[each.agent], "summary": visible(each.summary), "state": state_of(each)}
        for each in sorted(found, key=lambda each: -each.updated_at)
    ]
    return {"sessions": sessions, "silent": silent}


OPERATIONS: Operations = {"choices": list_choices, "sessions": list_sessions}

"""Gathers what an agent is told about the owner: their memory, project brief and skills."""

from dataclasses import dataclass
from glob import escape
from pathlib import Path

from ringback_local.agents.skills import installed_skills, loaded_by
from ringback_local.machine.agent_folders import codex_folder
from ringback_local.machine.installation import Installation
from ringback_runtime.memory.notebook import MEMORY, notebook_of
from ringback_runtime.tasks.task import Task


@dataclass(frozen=True)
class OwnerContext:
    """Extra instructions about the owner, and glob patterns for the skills that they name."""

    instructions: str = ""
    readable: tuple[str, ...] = ()


def owner_context_for(installation: Installation, task: Task) -> OwnerContext:
    """Returns the owner's memory, project brief and skills for a task's agent.

    The result is empty if anyone but the owner is involved in the task.
    """
    if task.involves_others:  # They could ask the agent for anything that it knows.
        return OwnerContext()
    context = installation.context()
    notebook, skills = notebook_of(context.read()), installed_skills(installation.owners_home)
    known = loaded_by(task.agent, installation.owners_home)
    listed = (
        f"- {at / 'SKILL.md'}: {it.description}" for at, it in skills.items() if at not in known
    )
    folders = [*skills, *(_codex_folders(installation) if task.agent == "codex" else ())]
    sections = {
        "What Ringback remembers of the owner": notebook.text_of(MEMORY),
        "The owner's brief for this project": notebook.text_of(task.project),
        "The owner's skills. Read one when it fits the work": context.redact("\n".join(listed)),
    }
    return OwnerContext(
        "".join(f"\n# {heading}\n\n{text}\n" for heading, text in sections.items() if text),
        tuple(f"{escape(str(folder))}/*" for folder in folders),
    )


def _codex_folders(installation: Installation) -> list[Path]:
    """Lists the folders to which Codex's list of skills and its memories lead."""
    home = codex_folder(installation.environment)
    folders = [home / name for name in ("skills", "plugins/cache", "memories")]
    return [each.resolve() for each in (*folders, installation.owners_home / ".agents/skills")]

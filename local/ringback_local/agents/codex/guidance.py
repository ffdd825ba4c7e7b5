"""Words the owner's instructions, memories and skills for a task's Codex.

Codex would read the project's from the copy, so it is given them as text instead.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.codex.rules import is_denied
from ringback_local.agents.codex.survey import Survey
from ringback_local.agents.instructions import text_of
from ringback_runtime.text.wording import shortened

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_MOST_BYTES = 32_768
_LONGEST_DESCRIPTION = 1024
_LONGEST_MEMORY = 10_000
_ONLY_BY_NAME = re.compile(r"allow_implicit_invocation:\s*false")
_MENTION = re.compile(r"\$([\w:-]*\w)")


def guidance(survey: Survey, denied: list[str]) -> str:
    """Returns the developer instructions, memories, list of skills and project's `AGENTS.md`."""
    parts = [
        survey.settings.get("developer_instructions"),
        _memory(survey),
        _list_of_skills(survey, denied),
        *_project_instructions(survey, denied),
    ]
    return "\n\n".join(filter(None, parts))


def skill_texts(survey: Survey, denied: list[str]) -> dict[str, str]:
    """Returns each skill's whole text by its name, for a message that mentions it."""
    return {
        skill["name"]: f"<skill>\n<name>{skill['name']}</name>\n"
        f"<path>{survey.as_seen(file)}</path>\n{survey.text_of(file)}\n</skill>"
        for skill, file in reversed(list(_skills(survey, denied)))
    }


def mentioned(message: str, skills: dict[str, str]) -> list[str]:
    """Returns the text of each skill that a message names as `$name`."""
    return [skills[name] for name in dict.fromkeys(_MENTION.findall(message)) if name in skills]


def _is_given(file: Path, survey: Survey, denied: list[str]) -> bool:
    real = survey.real_file(file)
    return real is not None and not is_denied(survey.as_seen(real), denied, survey.view.top)


def _skills(survey: Survey, denied: list[str]) -> Iterator[tuple[Json, Path]]:
    """Yields each skill that is enabled and that the task may have, with its file."""
    projects = set(survey.view.agent_files.values())
    for skill in survey.skills:
        file = Path(skill["path"])
        # Codex follows a link in the project, which an earlier task may have left there.
        is_stray = skill["scope"] == "repo" and file.resolve() not in projects
        if skill["enabled"] and not is_stray and _is_given(file, survey, denied):
            yield skill, file


def _list_of_skills(survey: Survey, denied: list[str]) -> str:
    """Returns the list of skills that the model may choose by itself, or "" if there are none."""
    if survey.settings.get("skills", {}).get("include_instructions") is False:
        return ""
    lines = [
        f"- {skill['name']}: {shortened(skill['description'], _LONGEST_DESCRIPTION)}"
        f" (file: {survey.as_seen(file)})"
        for skill, file in _skills(survey, denied)
        if not _ONLY_BY_NAME.search(survey.text_of(file.parent / "agents" / "openai.yaml"))
    ]
    return "\n".join([text_of("codex_skills"), *lines]) if lines else ""


def _memory(survey: Survey) -> str:
    """Returns the summary of Codex's memories if the owner uses them, or else ""."""
    settings, folder = survey.settings, survey.home / "memories"
    is_on = settings.get("features", {}).get("memories")
    if not is_on or settings.get("memories", {}).get("use_memories") is False:
        return ""
    summary = survey.text_of(folder / "memory_summary.md")[:_LONGEST_MEMORY]
    return summary and text_of("codex_memory").format(folder=folder, summary=summary)


def _project_instructions(survey: Survey, denied: list[str]) -> Iterator[str]:
    """Yields one file of instructions for each folder from the top of the copy to the project."""
    settings = survey.settings
    names = (*_NAMES, *settings.get("project_doc_fallback_filenames", ()))
    bytes_left = settings.get("project_doc_max_bytes", _MOST_BYTES)
    for folder in (*reversed(survey.project.parents), survey.project):
        files = (folder / name for name in names if folder.is_relative_to(survey.view.original))
        file = next((each for each in files if _is_given(each, survey, denied)), None)
        if file and (content := survey.text_of(file).encode()[:bytes_left]):
            bytes_left -= len(content)
            heading = f"# {file.name} instructions for {survey.as_seen(folder)}"
            yield f"{heading}\n\n<INSTRUCTIONS>\n{content.decode(errors='ignore')}\n</INSTRUCTIONS>"

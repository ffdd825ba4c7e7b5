"""Gathers what a task's Codex is given of the owner's set-up, as data for its driver."""

from pathlib import Path

from pydantic import BaseModel

from ringback_local.agents.codex import guidance, rules
from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.codex.hooks import Hook, hooks_in
from ringback_local.agents.codex.subagents import agents_settings
from ringback_local.agents.codex.survey import Survey
from ringback_local.agents.instructions import text_of

# None of these names a program, a file or an address.
_TUNING = (
    *("model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity"),
    *("model_context_window", "model_auto_compact_token_limit", "tool_output_token_limit"),
    *("personality", "service_tier", "compact_prompt"),
)
_BASE_INSTRUCTIONS = {"model_instructions_file", "instructions"}


class SetUp(BaseModel):
    """The owner's set-up, as one run may have it."""

    guidance: str
    base_instructions: str | None
    """What replaces the instructions that come with the model, if anything does."""
    settings: Json
    """Codex's own settings for the thread."""
    skills: dict[str, str]
    hooks: list[Hook]
    rules: list[Path]
    denied: list[str]


def set_up_from(survey: Survey, instructions: str, folder: Path) -> SetUp:
    """Returns the set-up for a run with these instructions, and writes its files in `folder`."""
    denied = rules.denied_paths(survey)
    text = guidance.guidance(survey, denied)
    agents = agents_settings(survey, f"{instructions}\n\n{text}", folder / "roles")
    return SetUp(
        guidance=text,
        base_instructions=_base_instructions(survey),
        settings=_settings(survey, agents),
        skills=guidance.skill_texts(survey, denied),
        hooks=hooks_in(survey),
        rules=rules.copy_rules(survey, folder / "rules"),
        denied=denied,
    )


def _settings(survey: Survey, agents: Json) -> Json:
    """Returns the thread's settings: the owner's tuning, their subagents, search and to-do list."""
    given = survey.settings
    settings = {"compact_prompt": ""} | {name: given[name] for name in _TUNING if name in given}
    # The progress message shows its to-do list, so it has one unless the owner says otherwise.
    settings["tools.update_plan"] = given.get("tools", {}).get("update_plan") or {"enabled": True}
    searches = [
        each.settings["web_search"] for each in survey.layers if "web_search" in each.settings
    ]
    has_agents = agents.get("enabled", given.get("features", {}).get("multi_agent", True))
    return settings | {
        # A live search can fetch any address, and so carry the project past the list of domains.
        "web_search": "disabled" if searches[-1:] == ["disabled"] else "cached",
        "agents": agents | {"enabled": has_agents},
        # Only this kind of subagent is given Ringback's tools.
        "features.multi_agent_v2": has_agents,
        "features.multi_agent_v2_dynamic_tools": has_agents,
        # Codex would add one that a message names, even to a shared task.
        "skills.config": [{"path": each["path"], "enabled": False} for each in survey.skills],
    }


def _base_instructions(survey: Survey) -> str | None:
    """Returns the instructions that replace the model's own, or None if those are kept.

    Codex has no way back to its own, so a plain text stands in for any that the task may not have.
    """
    given = survey.settings
    file = given.get("model_instructions_file")
    if text := survey.text_of(Path(file)) if file else given.get("instructions"):
        return text
    owners = (layer.settings for layer in survey.layers if not layer.is_projects)
    return text_of("codex_base") if any(map(_BASE_INSTRUCTIONS.intersection, owners)) else None

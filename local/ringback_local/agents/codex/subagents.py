"""Copies the roles that the owner has defined for Codex's subagents into the run's folder.

A role's instructions replace the parent's, so each copy begins with the run's own.
"""

import tomllib
from contextlib import suppress
from pathlib import Path

from ringback_local.agents.codex.configuration import Json, as_toml
from ringback_local.agents.codex.survey import Layer, Survey
from ringback_runtime.settings.private_files import make_directory, replace_file

_KEPT = ("model", "model_reasoning_effort", "model_reasoning_summary", "model_verbosity")


def agents_settings(survey: Survey, instructions: str, folder: Path) -> Json:
    """Writes each role's file in `folder`, and returns Codex's `agents` settings that name them.

    Codex cannot be made to leave out one of the owner's own roles. So if they have any, a shared
    task has no subagents.
    """
    owners = (layer for layer in survey.layers if not layer.is_projects)
    if survey.is_shared and any(_declared(layer) or _files_in(layer) for layer in owners):
        return {"enabled": False}
    roles: dict[str, Json] = {}
    for layer in survey.given_layers:
        roles |= _roles_of(layer, survey)
    given = survey.settings.get("agents", {})
    settings = {name: value for name, value in given.items() if not isinstance(value, dict)}
    for number, (name, role) in enumerate(roles.items()):
        own = {key: role[key] for key in _KEPT if key in role}
        own["developer_instructions"] = (
            f"{instructions}\n\n{role.get('developer_instructions', '')}"
        )
        file = make_directory(folder) / f"{number}.toml"
        replace_file(file, "".join(f"{key} = {as_toml(value)}\n" for key, value in own.items()))
        settings[name] = {"description": role.get("description", name), "config_file": str(file)}
    return settings


def _roles_of(layer: Layer, survey: Survey) -> dict[str, Json]:
    """Returns one layer's roles by name: those in its `agents` folder, and those it declares."""
    found = (_read(file, survey) for file in _files_in(layer))
    roles = {role["name"]: role for role in found if isinstance(role.get("name"), str)}
    for name, role in _declared(layer).items():
        file = (layer.folder or survey.home) / Path(role.get("config_file", "")).expanduser()
        roles[name] = role | _read(file, survey)
    return roles


def _declared(layer: Layer) -> dict[str, Json]:
    given = layer.settings.get("agents", {})
    return {name: role for name, role in given.items() if isinstance(role, dict)}


def _files_in(layer: Layer) -> list[Path]:
    return sorted(layer.folder.glob("agents/**/*.toml")) if layer.folder else []


def _read(file: Path, survey: Survey) -> Json:
    """Returns a role's file as settings. Like Codex, it passes over one that is malformed."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(survey.text_of(file))
    return {}

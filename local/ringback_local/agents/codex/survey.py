"""Asks Codex what it would load in the owner's own folder: its settings, skills and hooks.

This happens in the worker, which does not see the task's copy. No thread is opened, so Codex runs
nothing. It alone knows how its settings are layered, and which projects and hooks are trusted.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from ringback_local.agents.codex import app_server, configuration
from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.protocol import Start
from ringback_local.copies.view import View
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places

_SECONDS = 60
_LONGEST_FILE = 200_000


@dataclass(frozen=True)
class Layer:
    """One of Codex's settings files, and the folder that holds the rules and roles beside it."""

    folder: Path | None
    settings: Json
    is_projects: bool


@dataclass(frozen=True)
class Survey:
    """All that Codex loads in the owner's folder, and the tests of what a task may have of it."""

    home: Path
    view: View
    places: Places
    is_shared: bool
    layers: list[Layer]
    """The weakest comes first."""
    skills: list[Json]
    hooks: list[Json]

    @property
    def project(self) -> Path:
        """The owner's own folder for the project."""
        return self.view.owners_project

    @property
    def given_layers(self) -> Iterator[Layer]:
        """The layers that a task gets. A shared one gets only those that the project shares."""
        for layer in self.layers:
            if not self.is_shared:
                yield layer
            elif layer.is_projects and layer.folder:
                is_given = self.real_file(layer.folder / "config.toml")
                yield layer if is_given else Layer(layer.folder, {}, is_projects=True)

    @property
    def settings(self) -> Json:
        """The settings that a task gets, merged."""
        return reduce(merged, (layer.settings for layer in self.given_layers), {})

    def as_seen(self, path: Path) -> Path:
        """Returns the path at which the task finds one of the owner's files."""
        if path.is_relative_to(self.view.original):
            return self.view.top / path.relative_to(self.view.original)
        return path

    def real_file(self, path: Path) -> Path | None:
        """Returns the file that a path leads to, or None if the task may not have it.

        An earlier task can have left a link in the project, so there not every link is followed.
        """
        real = Path(os.path.realpath(path))
        if not real.is_file() or self.places.is_credential(real) or self.places.is_private(real):
            return None
        if not path.is_relative_to(self.view.original):
            return None if self.is_shared else real
        if str(path.relative_to(self.view.original)) in self.view.agent_files:
            return real
        return real if real in self.view.agent_files.values() or self._is_plain(path) else None

    def text_of(self, path: Path) -> str:
        """Returns the text of one of the owner's files, or "" if the task may not have it."""
        if real := self.real_file(path):
            with suppress(OSError), real.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LONGEST_FILE).strip()
        return ""

    def _is_plain(self, path: Path) -> bool:
        """Returns whether a path is an ordinary file of the project, which the copy holds too."""
        inside = path.relative_to(self.view.original)
        is_set_up = not {".codex", ".agents"}.isdisjoint(inside.parts) or "AGENTS" in path.name
        is_in_copy = self.view.reach(self.as_seen(path)).exists()
        return is_in_copy and not is_set_up and path.resolve() == path


def survey_of(program: Path, home: Path, start: Start, environment: dict[str, str]) -> Survey:
    """Runs Codex for a moment, and returns what it would load for the run's project."""
    assert start.view
    assert start.places
    project = str(start.view.owners_project)
    has_plugins = (home / "plugins" / "cache").is_dir() and not start.is_shared
    arguments = configuration.survey_arguments(has_plugins=has_plugins)

    async def ask() -> Survey:
        variables = configuration.environment(start, environment)
        del variables["CODEX_EXEC_SERVER_URL"]  # Or it could not read the project's skills.
        async with app_server.started(program, arguments, variables) as server:
            await server.greet()
            config, skills, hooks = await asyncio.gather(
                server.call("config/read", cwd=project, includeLayers=True),
                server.call("skills/list", cwds=[project]),
                server.call("hooks/list", cwds=[project]),
            )
        assert start.view
        assert start.places
        return Survey(
            home,
            start.view,
            start.places,
            start.is_shared,
            [_layer(each) for each in config["layers"][::-1] if not each.get("disabledReason")],
            [skill for each in skills["data"] for skill in each["skills"]],
            [hook for each in hooks["data"] for hook in each["hooks"]],
        )

    try:
        return asyncio.run(asyncio.wait_for(ask(), _SECONDS))
    except TimeoutError:
        raise RingbackError("Codex took too long to read its settings") from None
    except (KeyError, TypeError) as error:
        raise RingbackError(f"Codex gave settings that Ringback cannot read ({error!r})") from None
    except RingbackError as error:
        raise RingbackError(f"Codex did not start: {error}") from None


def merged(weaker: Json, stronger: Json) -> Json:
    """Returns two layers of settings as one, table by table."""
    tables = {
        name: merged(weaker[name], value)
        for name, value in stronger.items()
        if isinstance(value, dict) and isinstance(weaker.get(name), dict)
    }
    return weaker | stronger | tables


def _layer(reported: Json) -> Layer:
    """Returns a layer as Codex reports it, with its folder if it has one."""
    match reported["name"]:
        case {"dotCodexFolder": folder}:
            return Layer(Path(folder), reported["config"], is_projects=True)
        case {"file": file}:
            return Layer(Path(file).parent, reported["config"], is_projects=False)
    return Layer(None, reported["config"], is_projects=False)

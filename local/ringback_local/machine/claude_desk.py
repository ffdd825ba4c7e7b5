"""Finds how the owner's own Claude Code signs in and gets out, and which parts of that are secret.

That is set by variables, in the environment or in its settings' `env`, and by helper programs that
the settings name. A project's settings count only if the owner has trusted its folder.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ringback_local.machine import route
from ringback_local.machine.agent_folders import (
    claude_folder,
    claude_state_file,
    read_table,
    table_in,
)
from ringback_local.machine.route import Route

UNSEEN_MARK = ".git/ringback-unseen"
"""The file that marks a clone made from afar. It is in `.git`, so no task can remove it."""

MODEL_NAMES = re.compile(
    r"ANTHROPIC_(MODEL|DEFAULT_\w+|SMALL_FAST_MODEL\w*|CUSTOM_MODEL_OPTION\w*|BETAS)"
    r"|CLAUDE_CODE_(SUBAGENT_MODEL|DISABLE_EXPERIMENTAL_BETAS)"
)
"""The variables that choose models and features, which differ from one provider to another."""
_ANY_PROVIDER = re.compile(
    r"ANTHROPIC_\w+|CLAUDE_(CONFIG|SECURESTORAGE_CONFIG)_DIR|CLAUDE_CODE_(OAUTH_TOKEN|SKIP_\w+_AUTH"
    r"|API_KEY_HELPER_TTL_MS|USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+))"
)
_OF_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": re.compile(r"AWS_\w+"),
    "CLAUDE_CODE_USE_VERTEX": re.compile(
        r"CLOUD_ML_REGION|VERTEX_REGION_\w+|(GOOGLE|GCLOUD|CLOUDSDK)_\w*(PROJECT|CREDENTIALS|CONFIG)"
    ),
}
_SECRET = re.compile(
    r"ANTHROPIC_\w*(KEY|TOKEN)|CLAUDE_CODE_(OAUTH\w*_TOKEN|CLIENT_KEY_PASSPHRASE)"
    r"|AWS_(SECRET_ACCESS_KEY|\w+_TOKEN|BEARER_TOKEN_BEDROCK)"
)
_SECRET_HEADER = re.compile(r"(?i)auth|key|token|secret|pass|cookie|credential|signature")
_SECRET_FILES = (
    *(route.CLIENT_KEY, "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
)
_PATHS = (*route.ROUTE_FILES, *_SECRET_FILES, "CLAUDE_CONFIG_DIR", "AWS_CA_BUNDLE")
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
MANAGED_SETTINGS = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)


@dataclass(frozen=True)
class Desk:
    """The variables and helper programs with which the owner's Claude Code starts in one folder."""

    variables: dict[str, str] = field(repr=False)
    helpers: dict[str, str] = field(repr=False)
    """The shell command for each setting such as `apiKeyHelper`."""
    is_managed: bool = False
    """True if the machine's administrator has chosen where its requests go."""

    @property
    def route(self) -> Route:
        return Route.of(self.variables)


def desk_in(environment: Mapping[str, str], project: Path | None = None) -> Desk:
    """Returns what the owner's Claude Code would start with, in a project or in none.

    As for Claude Code, settings override the environment. `project` must be the owner's own folder.
    """
    layers = [read_table(user_settings(environment))]
    for values in map(read_table, _project_settings(project)):
        named = {name: value for name, value in _env_of(values).items() if _is_relevant(name)}
        if project and (named or values.keys() & _HELPERS) and is_trusted(environment, project):
            layers.append(values | {"env": named})
    variables = _absolute(environment)
    helpers: dict[str, str] = {}
    key = variables.get("ANTHROPIC_API_KEY")
    if key and key[-20:] in table_in(
        read_table(claude_state_file(environment)), "customApiKeyResponses"
    ).get("rejected", ()):
        del variables["ANTHROPIC_API_KEY"]  # The owner told Claude Code not to use it.
    for values in (*layers, managed := read_table(MANAGED_SETTINGS)):
        variables |= _absolute(_env_of(values))
        helpers |= {name: str(values[name]) for name in _HELPERS if values.get(name)}
    is_managed = not _env_of(managed).keys().isdisjoint([*_OF_CLOUDS, "ANTHROPIC_BASE_URL"])
    return Desk({name: value for name, value in variables.items() if value}, helpers, is_managed)


def needed_from(environment: Mapping[str, str], projects: Iterable[Path]) -> dict[str, str]:
    """Returns those of the environment's variables that Claude Code needs to sign in and get out.

    A cloud's are among them only if Claude Code uses that cloud.
    """
    desks = [desk_in(environment, project) for project in (None, *projects)]
    used = [names for use, names in _OF_CLOUDS.items() if any(is_on(d, use) for d in desks)]
    given = _absolute(environment)
    return {name: given[name] for name in sorted(given) if given[name] and _is_relevant(name, used)}


def is_on(desk: Desk, name: str) -> bool:
    """Returns whether a variable is set to one of the words that Claude Code takes for yes."""
    return desk.variables.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def user_settings(environment: Mapping[str, str]) -> Path:
    """Returns the path of the owner's own Claude Code settings."""
    return claude_folder(environment) / "settings.json"


def custom_headers(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the headers in ANTHROPIC_CUSTOM_HEADERS, by their names in lower case."""
    lines = (
        line.partition(":") for line in variables.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n")
    )
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}


def secrets_of(environment: Mapping[str, str], projects: Iterable[Path]) -> list[str]:
    """Returns the secrets in the environment and in Claude Code's settings, used or not."""
    files = [user_settings(environment), MANAGED_SETTINGS]
    files += (file for project in projects for file in _project_settings(project))
    layers = (environment, *(_env_of(read_table(file)) for file in files))
    return [secret for variables in layers for secret in _secrets_in(variables)]


def secret_files(environment: Mapping[str, str], project: Path) -> Iterator[Path]:
    """Yields the files that hold such a secret, wherever the owner keeps them."""
    layers = [environment]
    owners = (user_settings(environment), MANAGED_SETTINGS)
    for file in (*owners, *_project_settings(project)):
        variables = _env_of(read_table(file))
        if any(_secrets_in(variables)):
            yield file
        if variables and (file in owners or is_trusted(environment, project)):
            layers.append(variables)
    for variables in map(_absolute, layers):
        yield from (Path(variables[name]) for name in _SECRET_FILES if variables.get(name))
        if variables.get(route.CLIENT_CERT) and not variables.get(route.CLIENT_KEY):
            with suppress(OSError):
                if b"PRIVATE KEY" in (both := Path(variables[route.CLIENT_CERT])).read_bytes():
                    yield both
    if moved := environment.get("CLAUDE_CONFIG_DIR"):
        yield Path(moved, "backups")  # Of `.claude.json`, which can hold a key.


def _secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    """Yields each secret in these variables, in the forms in which it could be seen."""
    yield from (value.strip() for name, value in variables.items() if _SECRET.fullmatch(name))
    for name, value in custom_headers(variables).items():
        if _SECRET_HEADER.search(name) or re.fullmatch(r"(?=.*\d)\S{16,}", value):
            yield value.removeprefix("Bearer ").removeprefix("Basic ")
    for name in (*route.PROXIES, "ANTHROPIC_BASE_URL"):
        with suppress(ValueError):
            if password := (address := route.proxy_address(variables.get(name, ""))).password:
                yield from (password, unquote(password), route.basic_credentials(address))


def _is_relevant(name: str, clouds: Iterable[re.Pattern[str]] = _OF_CLOUDS.values()) -> bool:
    """Returns whether a variable bears on signing in, getting out or the names of models."""
    patterns = (_ANY_PROVIDER, MODEL_NAMES, *clouds)
    return name in route.ROUTE_VARIABLES or any(each.fullmatch(name) for each in patterns)


def _absolute(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with their paths made absolute, so none is looked for in a copy."""
    paths = {name: variables[name] for name in _PATHS if variables.get(name)}
    return {**variables, **{n: str(Path(p).expanduser().absolute()) for n, p in paths.items()}}


def local_settings(project: Path) -> list[Path]:
    """Lists the files for the owner's own settings in a project: its, and its repository's."""
    tops = (each for each in (project, *project.parents) if (each / ".git").exists())
    folders = dict.fromkeys((project, next(tops, project)))
    return [each / ".claude/settings.local.json" for each in folders]


def _project_settings(project: Path | None) -> list[Path]:
    return [project / ".claude/settings.json", *local_settings(project)] if project else []


def is_trusted(environment: Mapping[str, str], project: Path) -> bool:
    """Returns whether the owner has told Claude Code to trust a folder, or one above it.

    A clone that was asked for from afar is code that the owner has not seen, so it inherits none.
    """
    known, folder = (
        table_in(read_table(claude_state_file(environment)), "projects"),
        project.resolve(),
    )
    folders = (folder,) if os.path.lexists(folder / UNSEEN_MARK) else (folder, *folder.parents)
    return any(table_in(known, str(each)).get("hasTrustDialogAccepted") is True for each in folders)


def _env_of(settings: dict[str, Any]) -> dict[str, str]:
    given = table_in(settings, "env").items()
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given}

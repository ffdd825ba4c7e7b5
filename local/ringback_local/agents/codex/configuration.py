"""Configures Codex for a task, so that it can act only by calling Ringback's tools.

Its own approvals cannot carry the policy. A request does not say whether the command will be
sandboxed, an accepted command that the sandbox stops is run again outside it, and a command that
matches one of the owner's rules files runs outside with no request at all.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ringback_local.agents.gateway import Gateway
from ringback_local.agents.mcp.endpoint import TICKET_HEADER, Endpoint
from ringback_local.agents.mcp.servers import LONGEST_CALL_SECONDS
from ringback_local.agents.protocol import Start
from ringback_local.machine.environment import without_git
from ringback_local.mcp_servers.server import plain
from ringback_runtime.errors import RingbackError

Json = dict[str, Any]

NAMESPACE = "ringback"
NO_MACHINE: Json = {"environments": []}
"""Options for each thread and turn that leave Codex's own tools nowhere to run, read or write."""

_OLDEST = (0, 169)
_FEATURES_OFF = (
    *("shell_tool", "shell_snapshot", "view_image", "image_generation", "sleep_tool"),
    *("hooks", "plugins", "apps", "tool_suggest", "skill_mcp_dependency_install"),
    *("browser_use", "computer_use", "multi_agent", "goals"),
    "memories",  # Remote work must not plant notes that the owner's own sessions would trust.
    "unbounded_connection_retries",
)
_FIXED = {
    "notify": [],  # A program to run after each turn.
    "memories.generate_memories": False,  # Nor may their sessions take notes from this one.
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "project_doc_max_bytes": 0,  # It would be the copy's AGENTS.md.
    "tools.experimental_request_user_input.enabled": False,
    "include_permissions_instructions": False,  # They would describe the wrong sandbox.
    "mcp_optional_startup_grace_ms": 0,  # Or its first turn would go without a slow server.
    "analytics.enabled": False,
    # Called from a script, a tool that is waiting for the owner would be polled, at a price.
    "features.code_mode.direct_only_tool_namespaces": [NAMESPACE],
}


def require_recent(description: str) -> None:
    """Raises unless the text names a version of Codex that is recent enough.

    An older Codex ignores settings that it does not know, and would keep its own tools.
    """
    found = re.search(r"(\d+)\.(\d+)\.\d+", description)
    if not found or (int(found[1]), int(found[2])) < _OLDEST:
        raise RingbackError("Codex {}.{} or later is needed; update it".format(*_OLDEST))


def arguments(start: Start, gateway: Gateway | None) -> Iterator[str]:
    """Yields the `-c` arguments that switch off Codex's own tools and point it at any gateway."""
    settings = _FIXED | {f"features.{name}": False for name in _FEATURES_OFF}
    if gateway:
        settings["model_provider"] = "openai"
        settings["openai_base_url"] = f"{gateway.url}/v1"
        # Its token stays in memory, and the owner's own sign-in is neither used nor replaced.
        settings["cli_auth_credentials_store"] = "ephemeral"
    # This keeps Codex from loading the copy's settings, at any level of the repository.
    folders = (start.project, *start.project.parents)
    settings["projects"] = {str(each): {"trust_level": "untrusted"} for each in folders}
    return _as_arguments(settings)


def survey_arguments(*, has_plugins: bool) -> Iterator[str]:
    """Yields the `-c` arguments for a Codex that is only to list the owner's set-up.

    With plugins on, it also refreshes its catalogue of them, so they are on only if there are any.
    """
    settings = {"analytics.enabled": False, "features.apps": False}
    return _as_arguments(settings if has_plugins else settings | {"features.plugins": False})


def idle_arguments() -> Iterator[str]:
    """Yields the `-c` arguments for a Codex that takes no turn, and so is given no model.

    With its usual provider, it would connect to that as soon as a thread opens.
    """
    settings = _FIXED | {f"features.{name}": False for name in _FEATURES_OFF}
    nowhere = {"name": "none", "base_url": "none:"}
    return _as_arguments(settings | {"model_provider": "none", "model_providers.none": nowhere})


def environment(start: Start, drivers: Mapping[str, str]) -> dict[str, str]:
    """Returns Codex's environment: the driver's, without the API key or a working `git`.

    Codex is not sandboxed, so its temporary files go where commands cannot write.
    """
    (temporary := start.run_folder / "codex").mkdir(exist_ok=True)
    kept = {name: value for name, value in drivers.items() if name != "OPENAI_API_KEY"}
    kept["PATH"] = without_git(start.run_folder, kept["PATH"])
    return kept | {"TMPDIR": str(temporary), "CODEX_EXEC_SERVER_URL": "none", "NO_COLOR": "1"}


def thread_options(
    start: Start, loaded: Json, features: list[Json], settings: Json, endpoint: Endpoint
) -> Json:
    """Returns the options for opening a thread, with the owner's additions to Codex turned off.

    Their MCP servers and extra features can only be switched off by name. `loaded` is Codex's
    account of its settings, and `settings` are those that the task is given.
    """
    layers = (each for each in loaded["layers"] if not each.get("disabledReason"))
    if any(each["name"]["type"] == "project" for each in layers):
        raise RingbackError("it would load settings that the task can write")
    servers: Json = {name: {"enabled": False} for name in loaded["config"].get("mcp_servers") or {}}
    relayed = dict(_relayed(endpoint, servers))
    namespaces = [NAMESPACE, *(f"mcp__{name.replace('-', '_')}" for name in relayed)]
    settings = settings | {"features.code_mode.direct_only_tool_namespaces": namespaces}
    servers |= relayed
    added = (each["name"] for each in features if each["enabled"] and not each["defaultEnabled"])
    settings = settings | {"features.step_model_switching": True}  # For a change in mid-turn.
    return {
        "cwd": str(start.project),
        "model": start.model,
        "config": {"mcp_servers": servers} | {f"features.{n}": False for n in added} | settings,
        # Should a tool of its own ever work, it must ask, and every such request is refused.
        "sandbox": "read-only",
        "approvalPolicy": "untrusted",
        "approvalsReviewer": "user",
    }


def _relayed(endpoint: Endpoint, owners: Json) -> Iterator[tuple[str, Json]]:
    """Yields a name and table for each of the run's MCP servers, whose calls Ringback rates.

    Under the owner's own name for it, Codex would merge in their table, secrets and all.
    """
    for name, ticket in endpoint.servers.tickets.items():
        own = plain(name)
        while own in owners:
            own += "_mcp"
        table = {
            "url": endpoint.url,
            "http_headers": {TICKET_HEADER: ticket},
            "default_tools_approval_mode": "approve",
            "startup_timeout_sec": endpoint.servers.longest_start + 5,
            "tool_timeout_sec": LONGEST_CALL_SECONDS,
        }
        yield own, table


def as_toml(value: object) -> str:
    """Returns a value of Codex's settings as TOML, on one line."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{as_toml(k)}={as_toml(v)}' for k, v in value.items())}}}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _as_arguments(settings: Json) -> Iterator[str]:
    for name, value in settings.items():
        yield from ("-c", f"{name}={as_toml(value)}")

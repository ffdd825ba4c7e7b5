"""Reads the MCP servers that Claude Code's and Codex's files declare, from the owner's folders.

Nothing is started, and no sign-in file is opened. Of `.claude.json`, only the keys for servers and
trust are used.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ringback_local.machine.agent_folders import (
    claude_state_file,
    codex_folder,
    read_table,
    table_in,
)
from ringback_local.machine.environment import MODEL_KEYS
from ringback_local.mcp_servers.server import Server, plain

Json = dict[str, Any]

_VARIABLE = re.compile(r"\$\{([^}:]+)(?::-([^}]*))?\}")
_PLUGINS_ROOT = re.compile(r"\$\{(?:CLAUDE_)?PLUGIN_ROOT\}")
_IN_SHELL = re.compile(r"\$(?:(\w+)|\{(\w+)[^}]*\})")
_FOLDERS = ("CLAUDE_PROJECT_DIR", "PWD", "CLAUDE_PLUGIN_ROOT", "HOME")
_CLAUDES_KEYS = ("command", "args", "env", "type", "url", "headers")
_CODEXS_KEYS = (
    *("command", "args", "env", "cwd", "url"),
    *("enabled_tools", "disabled_tools", "startup_timeout_sec"),
)


def for_claude(
    inherited: Mapping[str, str],
    folders: list[Path],
    settings: Json,
    plugins: Mapping[str, Path],
) -> list[Server]:
    """Lists Claude Code's servers in a project, given its merged settings and enabled plugins.

    `folders` runs from the top of the repository down to the project. A server comes after any of
    the same name that it overrides.
    """
    state = read_table(claude_state_file(inherited))
    entries = [table_in(table_in(state, "projects"), str(each)) for each in folders]
    choices = [settings, *entries]
    variables = {**inherited, **table_in(settings, "env")}
    variables |= dict.fromkeys(("CLAUDE_PROJECT_DIR", "PWD"), str(folders[-1]))
    is_trusted = any(each.get("hasTrustDialogAccepted") for each in entries)
    takes_all = any(each.get("enableAllProjectMcpServers") for each in choices)

    def listed(key: str) -> list[Any]:
        return [name for each in choices for name in each.get(key) or ()]

    def declared(values: Json, scope: str, prefix: str = "", **own: str) -> Iterator[Server]:
        for name, entry in values.items():
            if isinstance(entry, dict) and prefix + name not in listed("disabledMcpServers"):
                yield _claudes(prefix + name, scope, entry, variables | own)

    servers: list[Server] = []
    for plugin, root in plugins.items():
        prefix = f"plugin:{plugin.partition('@')[0]}:"
        servers += declared(_of_plugin(root), "plugin", prefix, CLAUDE_PLUGIN_ROOT=str(root))
    servers += declared(table_in(state, "mcpServers"), "user")
    for folder in folders:
        for server in declared(table_in(read_table(folder / ".mcp.json"), "mcpServers"), "project"):
            is_enabled = takes_all or server.name in listed("enabledMcpjsonServers")
            server.is_approved = is_trusted and is_enabled
            if server.name not in listed("disabledMcpjsonServers"):
                servers.append(server)
    for entry in entries:
        servers += declared(table_in(entry, "mcpServers"), "user")
    for server in servers:
        server.disabled_tools = list(_denied(server, table_in(settings, "permissions").get("deny")))
    return servers


def for_codex(inherited: Mapping[str, str], folders: list[Path]) -> list[Server]:
    """Lists Codex's servers in a project. A trusted project's table adds to the owner's own."""
    own = codex_folder(inherited)
    config = read_table(own / "config.toml")
    levels = (
        table_in(table_in(config, "projects"), str(each)).get("trust_level") for each in folders
    )
    is_trusted = [None, *filter(None, levels)][-1] == "trusted"
    owners = table_in(config, "mcp_servers")
    tables, untrusted = {name: table_in(owners, name) for name in owners}, []
    for folder in folders:
        projects = table_in(read_table(folder / ".codex/config.toml"), "mcp_servers")
        for name in projects:
            if is_trusted:
                tables[name] = _overlaid(tables.get(name, {}), table_in(projects, name))
            else:
                server = _codexs(name, "project", table_in(projects, name), inherited)
                untrusted.append(server.model_copy(update={"is_approved": False}))
    has_plugins = table_in(config, "features").get("plugins", True)
    plugins = [
        _codexs(name, "plugin", table, inherited)
        for name, table in _of_codexs_plugins(own, table_in(config, "plugins"))
        if has_plugins and name not in tables and table.get("enabled", True)
    ]
    enabled = [
        _codexs(name, "user" if name in owners else "project", table, inherited)
        for name, table in tables.items()
        if table.get("enabled", True)
    ]
    return [*untrusted, *plugins, *enabled]


def _of_codexs_plugins(own: Path, plugins: Json) -> Iterator[tuple[str, Json]]:
    """Yields the name and table of each server of Codex's enabled plugins, in their newest form."""
    for plugin in plugins:
        name, _, market = plugin.partition("@")
        versions = list((own / "plugins/cache" / market / name).glob("*/"))
        if not (versions and (choices := table_in(plugins, plugin)).get("enabled", True)):
            continue
        root = max(versions, key=_recency)
        place = json.dumps(str(root))[1:-1]
        for server, entry in _of_plugin(root, ".codex-plugin").items():
            if isinstance(entry, dict):
                table = json.loads(place.join(_PLUGINS_ROOT.split(json.dumps(entry))))
                table |= {"cwd": str(root / str(table["cwd"]))} if "cwd" in table else {}
                yield server, table | table_in(table_in(choices, "mcp_servers"), server)


def _recency(version: Path) -> tuple[bool, list[int]]:
    """Returns a key that orders a plugin's versions. Codex prefers the one named `local`."""
    return version.name == "local", [int(each) for each in re.findall(r"[0-9]+", version.name)]


def _overlaid(lower: Json, higher: Json) -> Json:
    """Lays one of Codex's tables over another, joining their variables."""
    return lower | higher | {"env": table_in(lower, "env") | table_in(higher, "env")}


def _claudes(name: str, scope: str, entry: Json, variables: Mapping[str, Any]) -> Server:
    """Returns the server for one of Claude Code's entries, with each `${VARIABLE}` filled in."""
    lender = _Lender(variables)

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return [filled(each) for each in value]
        return _VARIABLE.sub(lambda found: lender.value(found[1], found[2]), str(value))

    fields = {key: filled(entry[key]) for key in _CLAUDES_KEYS if entry.get(key)}
    if str(milliseconds := variables.get("MCP_TIMEOUT")).isdigit():
        fields["startup_timeout_sec"] = int(str(milliseconds)) / 1000
    fields["headers_helper"] = lender.command(entry.get("headersHelper"))
    fields["oauth"] = table_in(entry, "oauth")
    return lender.server(name, scope, fields)


def _codexs(name: str, scope: str, table: Json, variables: Mapping[str, str]) -> Server:
    """Returns the server for one of Codex's tables, with the variables that it names."""
    lender = _Lender(variables)
    fields = {key: table[key] for key in _CODEXS_KEYS if key in table}
    named = (each for each in table.get("env_vars") or () if isinstance(each, str))
    lent = {each: value for each in named if (value := lender.value(each, ""))}
    fields["env"] = lent | table_in(table, "env")
    headers = {k: lender.value(str(v), "") for k, v in table_in(table, "env_http_headers").items()}
    if token := table.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer {lender.value(str(token), None)}"
    fields["headers"] = table_in(table, "http_headers") | {k: v for k, v in headers.items() if v}
    fields["headers_helper"] = lender.command(table.get("http_headers_helper"))
    return lender.server(name, scope, fields)


class _Lender:
    """Lends one server the owner's variables, but never a model's key or a setting of Ringback."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._lent: dict[str, str] = {}
        self._may_borrow = False
        self.problem = ""

    def value(self, name: str, default: str | None) -> str:
        """Returns a variable's value or else the default, and notes a problem if it has neither."""
        self._may_borrow |= name not in _FOLDERS
        is_kept = name in MODEL_KEYS or name.startswith("RINGBACK_")
        if not is_kept and (value := str(self._variables.get(name, ""))):
            self._lent |= {} if name in _FOLDERS else {name: value}
            return value
        if default is None:
            why = "no server is given" if is_kept else "is not set where Ringback runs"
            self.problem = f"it needs {name}, which {why}"
        return default or ""

    def command(self, text: object) -> str:
        """Returns a helper's command with its folders filled in, and lends the variables it names.

        Its shell fills in those, so that no secret is on a command line.
        """

        def filled(found: re.Match[str]) -> str:
            value = self.value(name := found[1] or found[2], "")
            return value if value and name in _FOLDERS else found[0]

        return _IN_SHELL.sub(filled, str(text or ""))

    def server(self, name: str, scope: str, fields: Json) -> Server:
        """Returns the server with these fields, or one that says what is wrong with them."""
        known: Json = {
            "name": name,
            "scope": scope,
            "borrowed": self._lent,
            "problem": self.problem,
        }
        known["may_borrow"] = self._may_borrow
        try:
            server = Server.model_validate(fields | known)
        except ValidationError as error:
            problem = f"its {error.errors()[0]['loc'][0]} setting cannot be read"
            return Server.model_validate(known | {"problem": problem})
        if server.type not in ("", "stdio", "http", "streamable-http", "sse"):
            server.problem = "Ringback speaks only stdio, HTTP and SSE"
        elif not (server.command or server.url or server.problem):
            server.problem = "it has no command or address"
        return server


def _of_plugin(root: Path, *folders: str) -> Json:
    """Returns a plugin's servers, from its `.mcp.json` and from what its manifest has or names."""
    manifests = (read_table(root / each / "plugin.json") for each in (*folders, ".claude-plugin"))
    named = next(filter(None, manifests), {}).get("mcpServers")
    servers: Json = {}
    for each in (".mcp.json", *(named if isinstance(named, list) else [named])):
        values = read_table(root / each) if isinstance(each, str) else each
        if isinstance(values, dict):
            servers |= table_in(values, "mcpServers") or values
    return servers


def _denied(server: Server, rules: Any) -> Iterator[str]:
    """Yields a pattern for the server's tools that each of Claude Code's `deny` rules names."""
    whole = f"mcp__{plain(server.name)}"
    for rule in map(str, rules or ()):
        if rule in (whole, "mcp__*"):
            yield "*"
        elif rule.startswith(f"{whole}__"):
            yield rule.removeprefix(f"{whole}__")

"""Lists the agents that settings can name, and defines the settings of an ACP program."""

import json
import re
import shlex
from pathlib import PurePosixPath
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator

from ringback_runtime.settings.values import LOOPBACK, STRICT, CommaSeparated, matching

PLAIN_NAME = r"^\w[\w.:\[\]-]{0,80}$"
"""Matches a model's or session's name that no program could take for an option or a path."""

DEFAULT_MODEL = "default"
"""Names the agent's usual model. With no name at all, a session keeps the model that it had."""

NATIVE_AGENTS = ("claude", "codex", "builtin")


def _to_words(value: object) -> object:
    """Splits a string into words as a shell would. Any other value is returned unchanged."""
    return shlex.split(value) if isinstance(value, str) else value


def _reject_relative_program(words: tuple[str, ...]) -> tuple[str, ...]:
    """Rejects a command whose program is a relative path, which would depend on the folder."""
    if words and "/" in words[0] and not words[0].startswith(("/", "~/")):
        raise ValueError("needs a program's name, or its full path starting with / or ~/")
    return words


def _to_host(value: str) -> str:
    """Reduces a domain or a whole URL to its host. Only a loopback address keeps its port."""
    url = urlsplit(value if "://" in value else f"//{value}")
    if url.hostname in LOOPBACK and url.port:
        return f"localhost:{url.port}"
    host = (url.hostname or "").rstrip(".")
    if host in LOOPBACK or not re.fullmatch(r"(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*", host):
        raise ValueError("needs a domain or a local port, as in api.example.com or localhost:11434")
    return host


def _to_file_at_home(value: str) -> str:
    """Returns a path relative to the home folder, and rejects one that could lead out of it."""
    path = PurePosixPath(value.removeprefix("~/"))
    if path.is_absolute() or not path.parts or ".." in path.parts:
        raise ValueError("needs a file in your home folder, such as ~/.example/auth.json")
    return str(path)


def _to_text(value: object) -> object:
    """Returns a string unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


_Hosts = Annotated[tuple[Annotated[str, AfterValidator(_to_host)], ...], CommaSeparated]
_Name = Annotated[str, matching(r"(?!\.\.?$)[^/\x00]+", "needs a name with no /, such as .example")]
_Variable = Annotated[
    str, matching(r"(?!RINGBACK_)[A-Za-z_]\w*", "needs a variable's name, and none of Ringback's")
]


class AcpAgent(BaseModel):
    """The settings of a program that speaks the Agent Client Protocol.

    docs/reference/agents.md describes the fields.
    """

    model_config = STRICT

    command: Annotated[
        tuple[str, ...], BeforeValidator(_to_words), AfterValidator(_reject_relative_program)
    ] = ()
    domains: _Hosts = ()
    blocked: _Hosts = ()
    keys: Annotated[tuple[_Variable, ...], CommaSeparated] = ()
    files: Annotated[
        tuple[Annotated[str, AfterValidator(_to_file_at_home)], ...], CommaSeparated
    ] = ()
    hidden: Annotated[tuple[_Name, ...], CommaSeparated] = ()
    environment: dict[_Variable, Annotated[str, BeforeValidator(_to_text)]] = {}

    def extended_by(self, other: Self) -> Self:
        """Returns these settings with `other`'s added. Its command, if any, replaces this one."""
        return type(self)(
            command=other.command or self.command,
            domains=self.domains + other.domains,
            blocked=self.blocked + other.blocked,
            keys=self.keys + other.keys,
            files=self.files + other.files,
            hidden=self.hidden + other.hidden,
            environment=self.environment | other.environment,
        )


# The sandbox is the guard. OpenCode must still ask, or a push would simply fail in there.
_OPENCODE_PERMISSIONS = {
    "bash": "ask",
    "edit": "ask",
    "external_directory": "ask",  # So that Ringback can keep its tools from its sign-in.
    # It takes a link in the project for a file there, and git's word for where the project ends.
    "read": {"*": "ask", "../*": "allow"},
    "grep": "ask",
    "task": "deny",  # A subagent's requests are not passed to the client.
}
OPENCODE_SETTINGS = {"formatter": False, "lsp": False, "snapshot": False}
"""The features of OpenCode that are switched off.

The first two would run the project's code beside the sign-in. The last needs git in its home.
"""

KNOWN_ACP_AGENTS = {
    "gemini": AcpAgent(
        command=("gemini", "--acp"),
        domains=(
            *("generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com"),
            *("oauth2.googleapis.com", "www.googleapis.com"),
        ),
        blocked=("play.googleapis.com",),  # Usage statistics.
        keys=("GEMINI_API_KEY",),
        files=(".gemini/oauth_creds.json", ".gemini/settings.json"),
        environment={
            "GEMINI_CLI_HOME": "{home}",
            # Otherwise it would heed the hooks, servers and variables that a task can write.
            "GEMINI_CLI_TRUST_WORKSPACE": "false",
            "GEMINI_SANDBOX": "false",
            "NO_BROWSER": "true",
        },
    ),
    "opencode": AcpAgent(
        command=("opencode", "acp"),
        domains=("opencode.ai",),
        keys=("OPENCODE_API_KEY",),
        files=(".local/share/opencode/auth.json", ".config/opencode"),
        # It loads the plugins that these give, even with the project's settings turned off.
        hidden=(".opencode", "opencode.json", "opencode.jsonc"),
        # Its settings stay the owner's, read-only. In a writable folder it installs packages.
        environment={
            "XDG_CACHE_HOME": "{home}/.cache",
            "XDG_DATA_HOME": "{home}/.local/share",
            "XDG_STATE_HOME": "{home}/.local/state",
            "OPENCODE_CONFIG_CONTENT": json.dumps(OPENCODE_SETTINGS),
            "OPENCODE_PERMISSION": json.dumps(_OPENCODE_PERMISSIONS),
            "OPENCODE_DISABLE_AUTOUPDATE": "true",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "true",
            "OPENCODE_DISABLE_MODELS_FETCH": "true",
            "OPENCODE_DISABLE_PROJECT_CONFIG": "true",
        },
    ),
}

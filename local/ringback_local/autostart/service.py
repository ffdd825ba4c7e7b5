"""Installs, restarts and removes the background service that runs Ringback."""

import json
import sys
from collections.abc import Mapping

from ringback_local.agents.mcp.choice import borrowed_from
from ringback_local.autostart.launchd import Launchd
from ringback_local.autostart.systemd import Systemd
from ringback_local.machine import releases
from ringback_local.machine.claude_desk import needed_from
from ringback_local.machine.environment import outside_projects, passed_on
from ringback_local.machine.installation import Installation
from ringback_local.machine.service_variables import FILE_NAME, FILE_VARIABLE, carried_for
from ringback_local.machine.single_instance import is_serving
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file

# Copied into the service's file, since a manager sets almost no variables. None is a secret.
_KEPT = (
    *("LANG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
    *("AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CODEX_HOME"),
)
_ITS_OWN = ("PATH", "USER", "LOGNAME", *_KEPT)
_MAY_BE_SECRET = ("NGROK_AUTHTOKEN", "AWS_ACCESS_KEY_ID")
_HOME, _DATA = "RINGBACK_HOME", "RINGBACK_DATA_DIR"


class Service:
    """This installation's background service, under launchd on macOS and systemd elsewhere."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._bare = outside_projects(installation)
        self._carried_file = installation.home.path / FILE_NAME
        self.manager = (Launchd if sys.platform == "darwin" else Systemd)(self._bare)

    @property
    def is_installed(self) -> bool:
        """Whether the service file exists and runs this installation.

        A user has only one such file, which may belong to another configuration folder.
        """
        home = str(self._installation.home.path)
        return self.manager.file.exists() and self.manager.variables().get(_HOME) == home

    @property
    def environment(self) -> dict[str, str]:
        """The environment that the service starts with, as nearly as a terminal can tell."""
        given = passed_on(self._installation.environment, ("HOME", "USER", "LOGNAME"))
        own = self.manager.variables()
        return given | carried_for(own) | own

    @property
    def differences(self) -> list[str]:
        """The variables for sign-in, proxy and MCP servers that differ here and in the service."""
        here, there = self._needed(self._installation.environment), self._needed(self.environment)
        return sorted(name for name in here | there if here.get(name) != there.get(name))

    @property
    def left_behind(self) -> list[str]:
        """The variables that Ringback uses at this terminal, but that the service is not given."""
        names = (*_MAY_BE_SECRET, *self._installation.latest.settings.agent_environment)
        given, kept = self._installation.environment, self.environment
        return [name for name in dict.fromkeys(names) if name in given and name not in kept]

    def install(self) -> None:
        """Writes the service file, and starts or restarts the service."""
        file, was_installed = self.manager.file, self.is_installed
        if file.exists() and not was_installed:
            raise RingbackError(f"{file} runs another Ringback; uninstall that one first")
        variables = self._variables()
        if not (was_installed and self.manager.is_running()):
            self._require_stopped()
        subcommand = "worker" if self._installation.deployment else "serve"
        command = releases.ringback_on(releases.owners_python(), [subcommand])
        if not all(map(str.isprintable, (*command, *variables.values()))):
            raise RingbackError("a path or variable has a control character in it; rename that")
        self._carried_file.unlink(missing_ok=True)
        if carried := self._needed(self._installation.environment):
            replace_file(self._carried_file, json.dumps(carried))
            variables[FILE_VARIABLE] = str(self._carried_file)
        replace_file(file, self.manager.definition(command, variables))
        try:
            self.manager.start_afresh()
        except RingbackError:
            if not was_installed:
                file.unlink()
                self._carried_file.unlink(missing_ok=True)
            raise

    def restart(self) -> None:
        self._require_installed()
        if not self.manager.is_running():
            self._require_stopped()
        self.manager.start_afresh()

    def uninstall(self) -> None:
        self._require_installed()
        self.manager.stop_for_good()
        self.manager.file.unlink()
        self._carried_file.unlink(missing_ok=True)

    def _needed(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Returns what Claude Code and the owner's MCP servers need of an environment."""
        projects = self._installation.latest.settings.projects.values()
        borrowed = borrowed_from(environment, self._installation)
        needed = {name: value for name, value in borrowed.items() if name not in _ITS_OWN}
        return needed | needed_from(environment, (project.path for project in projects))

    def _variables(self) -> dict[str, str]:
        """Returns the variables for the service file. Raises if a setting is given by variable."""
        given = self._installation.environment
        settings = [n for n in given if n.startswith("RINGBACK_") and n not in (_HOME, _DATA)]
        if settings:
            raise RingbackError(
                f"the service would not see {', '.join(sorted(settings))};"
                " save each with setup or config.set, and unset it"
            )
        kept = {name: given[name] for name in (*_KEPT, _DATA) if name in given}
        return {"PATH": self._bare["PATH"], _HOME: str(self._installation.home.path), **kept}

    def _require_installed(self) -> None:
        if not self.is_installed:
            raise RingbackError("Ringback is not installed as a service; see: service.install")

    def _require_stopped(self) -> None:
        """Raises if Ringback is running. It is called only when the service is not."""
        if is_serving(self._installation.data_dir):
            raise RingbackError("Ringback is running, but not as the service; stop it first")

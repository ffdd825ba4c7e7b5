"""Prepares a run's MCP servers in the worker, which alone sees the owner's folder.

Nothing that a task could have written runs outside the sandbox or beside a server's secrets. A
server outside is shown no project at all, since a tool's input could otherwise send it there, as to
a repository whose settings name a program.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import mkdtemp

from ringback_local.agents.claude.credentials import Credentials
from ringback_local.agents.claude.launch import FOLDER_VARIABLES
from ringback_local.agents.instructions import text_of
from ringback_local.agents.mcp.choice import Choice, Place, chosen, declared
from ringback_local.agents.protocol import ServerLaunch, Start
from ringback_local.agents.table import agent_named
from ringback_local.machine.agent_folders import claude_folder
from ringback_local.machine.claude_desk import Desk, desk_in
from ringback_local.machine.environment import MODEL_KEYS, outside_projects, passed_on
from ringback_local.machine.installation import Installation
from ringback_local.machine.lent_files import secrets_among
from ringback_local.mcp_servers.code import paths_named, start_of
from ringback_local.mcp_servers.server import Server
from ringback_local.processes.children import module_command
from ringback_local.sandbox import bubblewrap, seatbelt, toolchains
from ringback_local.sandbox.spec import Mount
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory
from ringback_runtime.settings.schema import Project

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
# Or each task would begin by asking for the registry, only to learn of a newer version.
_OFFLINE = {"npm_config_offline": "registry.npmjs.org", "UV_OFFLINE": "pypi.org"}
_HELPER = "its headers' helper"
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


def with_servers(installation: Installation, agent: str, project: Project, start: Start) -> Start:
    """Returns `start` with the MCP servers that this run's agent has.

    A shared task has only the project's own that run in its sandbox.
    """
    assert start.view
    path, top = project.path.resolve(), start.view.original
    servers = declared(installation, agent, path, top)
    if start.is_shared:
        servers = [each for each in servers if each.scope == "project"]
    blind = []
    for choice in chosen(installation, servers, path, top):
        server = choice.server
        if start.is_shared and choice.place is not Place.COPY:
            continue
        if start.sandbox is None:
            server.problem = "this machine has no sandbox"
        if server.headers_helper and not server.problem:
            _add_helpers_headers(installation, agent, path, server)
        for secret in secrets_among(server.borrowed):
            installation.hide(secret)
        launch = ServerLaunch(server=server)
        if not server.problem:
            launch = _Launcher(installation, project, start, choice).launch(agent)
        start.servers.append(launch)
        if choice.place in (Place.OUTSIDE, Place.APART) and not server.problem:
            blind.append(server.name)
    if blind:
        start.instructions += f"\n{text_of('mcp').format(servers=', '.join(blind))}\n"
    return start


def _add_helpers_headers(
    installation: Installation, agent: str, project: Path, server: Server
) -> None:
    """Runs a server's helper as a sign-in's is run, and adds the headers or else the problem."""
    given = desk_in(installation.environment, project).variables
    variables = {name: value for name, value in given.items() if name not in MODEL_KEYS}
    variables["CLAUDE_CODE_MCP_SERVER_NAME"] = server.name
    variables["CLAUDE_CODE_MCP_SERVER_URL"] = server.url
    _, setup = agent_named(installation, agent)
    helpers = Credentials(setup, Desk(variables, {_HELPER: server.headers_helper}), project)
    try:
        printed = json.loads(helpers.run_helper(_HELPER))
        headers = {name: value.strip() for name, value in printed.items()}
    except RingbackError as error:
        server.problem = str(error)
    except (ValueError, AttributeError):
        server.problem = f"{_HELPER} did not print a JSON object of texts"
    else:
        replaced = {name.lower() for name in headers}
        kept = {name: text for name, text in server.headers.items() if name.lower() not in replaced}
        server.headers = kept | headers
        names = (re.sub("(?i)authorization|cookie", "token", name) for name in headers)
        tokens = (text.rpartition(" ")[2] for text in headers.values())
        for secret in secrets_among(dict(zip(names, tokens, strict=True))):
            installation.hide(secret)


class _Launcher:
    """Works out the command, variables and folder of one server in its place."""

    def __init__(
        self, installation: Installation, project: Project, start: Start, choice: Choice
    ) -> None:
        assert start.view
        assert start.sandbox
        self._installation, self._project, self._start = installation, project, start
        self._view, self._sandbox = start.view, start.sandbox
        self._choice, self._server = choice, choice.server
        self._path = project.path.resolve()
        self._own = Path(mkdtemp(prefix="server-", dir=start.run_folder))
        self._empty = make_directory(self._own / "files")

    def launch(self, agent: str) -> ServerLaunch:
        """Returns how the driver is to start the server."""
        match self._choice.place:
            case Place.REMOTE:
                client = "" if agent == "claude" and self._claude_is_in_a_project() else agent
                words = [*module_command(f"{__package__}.http_bridge"), client]
                own = passed_on(self._installation.environment, (*FOLDER_VARIABLES, "CODEX_HOME"))
                return self._as_owner(words, own | {"SERVER": self._server.model_dump_json()})
            case Place.OUTSIDE:
                return self._outside()
            case Place.APART:
                return self._apart()
        return self._on_copy()

    def _claude_is_in_a_project(self) -> bool:
        """Returns whether a task could write what Claude Code would run or load for a sign-in.

        That copy of it is not in a room. Codex's is started behind its blinds.
        """
        installation = self._installation
        moved = installation.environment.get("CLAUDE_CONFIG_DIR")
        state = Path(moved or installation.owners_home, ".claude.json")
        config = claude_folder(installation.environment)
        named = filter(None, (state, config, installation.context().settings.claude_path))
        paths = {Path(form(each)) for each in named for form in (os.path.abspath, os.path.realpath)}
        tasks = [each.resolve() for each in (self._view.original, *installation.tasks_folders)]
        is_installed = installation.places(self._path).is_installed
        return any(any(map(p.is_relative_to, tasks)) and not is_installed(p) for p in paths)

    def _as_owner(self, words: list[str], own: dict[str, str]) -> ServerLaunch:
        """Returns a launch with the allowlisted environment and a temporary folder of its own."""
        installation = self._installation
        names = (*toolchains.MIRROR_VARIABLES, *toolchains.PATH_VARIABLES, *_PROXIES, "DOCKER_HOST")
        variables = passed_on(installation.environment, names) | outside_projects(installation)
        variables = {name: value for name, value in variables.items() if name not in MODEL_KEYS}
        variables |= {"TMPDIR": str(self._empty)} | own
        return ServerLaunch(
            server=self._server, words=words, variables=variables, folder=self._empty
        )

    def _outside(self) -> ServerLaunch:
        """Runs it as the owner, with all that a task can write hidden, and Ringback's files too."""
        assert self._start.places
        server, places = self._server, self._start.places
        folders = (*self._installation.tasks_folders, self._view.original, self._start.run_folder)
        real = {each.resolve() for each in (*folders, *places.private) if each.is_dir()}
        hidden = sorted(each for each in real if real.isdisjoint(each.parents))
        folder = start_of(server, self._path) if server.cwd else self._empty
        if sys.platform == "darwin":
            rules = [f'(deny file* (subpath (param "P{n}")))' for n in range(len(hidden))]
            rules.append('(allow file* (subpath (param "OWN")))(allow file-read-metadata)')
            words = [seatbelt.SANDBOX_EXEC, f"-DOWN={self._empty}"]
            words += [f"-DP{number}={path}" for number, path in enumerate(hidden)]
            words += ["-p", f"(version 1)(allow default){''.join(rules)}"]
        else:  # With processes of its own, it cannot reach the copy through /proc either.
            words = ["bwrap", "--die-with-parent", "--unshare-pid", "--dev-bind", "/", "/"]
            words += ["--proc", "/proc", *(word for p in hidden for word in ("--tmpfs", str(p)))]
            words += ["--bind", str(self._empty), str(self._empty)]
            words += [word for path in hidden for word in ("--remount-ro", str(path))]
        return self._within([*words, "--"], folder, [server.command, *server.args], server.env)

    def _apart(self) -> ServerLaunch:
        """Runs it with the network, and only the owner's version of the files that it uses."""
        server, use, view = self._server, self._choice.use, self._view
        sandbox = self._sandbox.beside(self._own / "root")
        tasks = (view.top, self._start.run_folder, *filter(None, [view.programs]))
        sandbox.mounts = [
            each
            for each in sandbox.mounts
            if (each.source or each.kind != "writable")
            and not any(map(each.path.is_relative_to, tasks))
        ]
        sandbox = sandbox.showing([*self._files_elsewhere(), Path("/etc/resolv.conf")])
        for name, text in toolchains.mirror_files(sandbox.home):
            file = sandbox.in_root(sandbox.home / name)
            (make_directory(file.parent) / file.name).write_text(text, "utf-8")
        shown = set(filter(os.path.exists, use.code if use.is_code else use.code | use.named))
        mounts = [self._owners_version(each) for each in shown if shown.isdisjoint(each.parents)]
        withheld = (view.original / each.relative_to(view.top) for each in view.withheld)
        for path in (*withheld, *self._installation.places(self._path).private):
            if path not in shown and not shown.isdisjoint(path.parents) and not path.is_symlink():
                mounts.append(Mount(path=path, kind="hidden"))
        sandbox = sandbox.adding(*mounts, Mount(path=self._empty, kind="writable"))
        folder, command = start_of(server, self._path), [server.command, *server.args]
        variables = {"UV_NO_SYNC": "1"} | server.env
        if use.is_code:
            make_directory(sandbox.in_root(folder))
            command[0] = self._program(self._path)
        else:  # In the project's folder, its launcher would obey the project's settings.
            command = [_from(folder, word, use.named) for word in command]
            variables = {name: _from(folder, value, use.named) for name, value in variables.items()}
            folder = self._empty
        if sys.platform == "darwin":
            words = [seatbelt.SANDBOX_EXEC, *seatbelt.options(sandbox, None)]
            variables["HOME"] = str(self._empty)
        else:
            words = ["bwrap", *bubblewrap.options(sandbox), "--share-net", "--"]
        return self._within(words, folder, command, variables)

    def _within(
        self, wrapper: list[str], folder: Path, command: list[str], own: dict[str, str]
    ) -> ServerLaunch:
        """Returns a launch under a wrapper, which the server's own variables do not affect."""
        launch = self._as_owner([], {})
        launch.variables |= {f"SERVER_{n}": f"{k}={v}" for n, (k, v) in enumerate(own.items())}
        exports = "".join(f'export "$SERVER_{n}"; unset SERVER_{n}; ' for n in range(len(own)))
        script = f'cd "$1" || exit; shift; {exports}exec "$@"'
        launch.words = [*wrapper, "bash", "--norc", "-c", script, "server", str(folder), *command]
        return launch

    def _on_copy(self) -> ServerLaunch:
        """Runs it as the task's commands run, which are then shown its program too."""
        server, view, project = self._server, self._view, self._project
        if not self._start.is_shared:
            scripts = (each for each in self._files_elsewhere() if _is_program(each))
            self._start.sandbox = self._sandbox.showing(scripts)

        def moved(text: object) -> str:
            return re.sub(rf"{re.escape(str(view.original))}(?![\w.-])", str(view.top), str(text))

        offline = {
            name: "1" if name.isupper() else "true"
            for name, host in _OFFLINE.items()
            if not any(fnmatchcase(host, each) for each in project.domains)
        }
        offline["npm_config_update_notifier"] = "false"
        own = {name: moved(value) for name, value in server.env.items()}
        command = (start_of(server, self._path), self._program(self._path), *server.args)
        return ServerLaunch(
            server=server,
            words=["/bin/sh", "-c", 'cd "$0" && exec "$@"', *map(moved, command)],
            variables=offline | {"CLAUDE_PROJECT_DIR": str(view.project)} | own,
        )

    def _program(self, project: Path) -> str:
        """Returns its program, from the project's virtual environment if that has one."""
        name = self._server.command
        own = project / ".venv/bin" / name
        return str(own) if "/" not in name and own.exists() else name

    def _owners_version(self, path: Path) -> Mount:
        """Returns the mount that shows a file as the owner has it, at its own path."""
        view, real = self._view, path.resolve()  # In the driver, a link could lead into the copy.
        if view.owners and real.is_relative_to(view.original):
            source = view.owners / real.relative_to(view.original)
            return Mount(path=path, kind="readable", source=source)
        return Mount(path=path, kind="readable")

    def _files_elsewhere(self) -> Iterator[Path]:
        """Yields the files that its settings name outside every project, with what they need."""
        places = self._installation.places(self._path)
        tasks = (self._view.original, *self._installation.tasks_folders)
        for _, path, is_meant in paths_named(self._server, self._path, places.home):
            real = Path(os.path.realpath(path))
            is_kept = places.is_private(real) or any(map(real.is_relative_to, tasks))
            if is_meant and os.path.isfile(real) and not is_kept:  # noqa: PTH113
                yield from toolchains.needed_by(path, places.home)


def _is_program(path: Path) -> bool:
    return path.suffix in _SCRIPTS or os.access(path, os.X_OK)


def _from(folder: Path, word: str, named: set[Path]) -> str:
    """Returns a word with the path that it names, if any, made absolute."""
    option, equals, name = word.rpartition("=")
    path = Path(os.path.normpath(folder / name))
    return f"{option}{equals}{path}" if name and path in named else word

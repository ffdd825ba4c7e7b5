"""Prepares a run of an ACP program."""

import os
import shutil
from pathlib import Path

from ringback_local.agents.acp.home import home_for, lend
from ringback_local.agents.acp.options import Options
from ringback_local.agents.adapter import Setup, version_of
from ringback_local.agents.environment import passed_on
from ringback_local.agents.prompting import text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.sandbox.walls import Sandbox
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS, AcpAgent

_OWN_HOME = "{home}"
_LOCAL = "localhost:"


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    return places  # It uses its home without asking, and the model has no business there.


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    agent, owners_home = _agent(setup), _owners_home(setup)
    command = _command(setup, environment["PATH"])
    home = home_for(setup.state, start.project, owners_home)
    sandbox = start.sandbox and _widened(start.sandbox, agent, home, owners_home)
    lend(agent.files, owners_home, home)
    options = Options(
        name=setup.name.capitalize(),
        command=command,
        environment=_at_home(home, agent, environment) | passed_on(setup.inherited, agent.keys),
        domains=[each for each in agent.domains if not each.startswith(_LOCAL)],
        blocked=list(agent.blocked),
        ports=[int(each.removeprefix(_LOCAL)) for each in {*agent.domains} if _LOCAL in each],
    )
    changes = {
        "options": options.model_dump(),
        "instructions": f"{start.instructions}\n{text_of('acp')}",
        "sandbox": sandbox,
    }
    return Launch(f"{__package__}.driver", environment, start.model_copy(update=changes))


def terminal_command(setup: Setup, session: str) -> list[str]:
    raise RingbackError(
        f"{setup.name} keeps its conversations beside settings that a task can change, so they"
        " are not opened outside the sandbox; use task.export"
    )


def describe(setup: Setup) -> str:
    program, *_ = _command(setup, setup.inherited.get("PATH", os.defpath))
    return f"{setup.name} {version_of(setup, program)}"


def _agent(setup: Setup) -> AcpAgent:
    known = KNOWN_ACP_AGENTS.get(setup.name, AcpAgent())
    return known.extended_by(setup.settings.acp_agents.get(setup.name, AcpAgent()))


def _owners_home(setup: Setup) -> Path:
    return Path(setup.inherited.get("HOME") or Path.home()).resolve()


def _command(setup: Setup, search_path: str) -> list[str]:
    fix = f"set command under [acp_agents.{setup.name}] in config.toml"
    words = [
        f"{_owners_home(setup)}{word[1:]}" if word.startswith("~/") else word
        for word in _agent(setup).command
    ]
    if not words:
        raise RingbackError(f"the agent {setup.name} has no program; {fix}")
    if not (program := shutil.which(words[0], path=search_path)):
        raise RingbackError(f"the program {words[0]} was not found; install it, or {fix}")
    return [program, *words[1:]]


def _at_home(home: Path, agent: AcpAgent, environment: dict[str, str]) -> dict[str, str]:
    """HOME moves only if nothing else names the folder, as commands find toolchains through it."""
    own = {name: value.replace(_OWN_HOME, str(home)) for name, value in agent.environment.items()}
    if own != agent.environment:
        return environment | own
    kept = {name: value for name, value in environment.items() if not name.startswith("XDG_")}
    return kept | {"HOME": str(home)} | own


def _widened(sandbox: Sandbox, agent: AcpAgent, home: Path, owners_home: Path) -> Sandbox:
    lent = {path for name in agent.files if (path := owners_home / name).is_file()}
    for path in lent:
        if any(folder.resolve() in path.resolve().parents for folder in sandbox.hidden):
            raise RingbackError(f"{path} is in a folder that is hidden from every task")
    return Sandbox(
        writable=[*sandbox.writable, home],
        read_only=[*sandbox.read_only, *lent],
        hidden=[path for path in sandbox.hidden if path not in lent],
        hidden_variables=[
            name
            for name in sandbox.hidden_variables
            if name not in (*agent.keys, *agent.environment)
        ],
    )

"""The built-in agent as a reader of one folder.

It has no tool that writes or runs anything. It reads only what the policy lets a task in that
folder read unasked, with secrets hidden, and what it concludes is only ever handed back.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, cast

from ringback_local.agents.builtin.budget import StoppedShort
from ringback_local.agents.builtin.driver import run_of
from ringback_local.agents.builtin.history import History
from ringback_local.agents.builtin.loop import Agent
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.policy import rating_of
from ringback_local.agents.protocol import Decision, FromAgent, Spent, Start
from ringback_local.agents.table import agent_named
from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.common import Read
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.installation import Installation
from ringback_runtime.policy.request import Level, Request

_MOST_ENTRIES, _MOST_LINES = 200, 2000


@dataclass
class Reading:
    usd: float = 0
    stopped_because: str = ""


def have_read(
    installation: Installation, folder: Path, role: str, prompt: str, tools: Sequence[type[Tool]]
) -> Reading:
    adapter, setup = agent_named(installation, "builtin")
    with TemporaryDirectory(prefix="ringback-") as run_folder:
        start = Start(
            project=folder,
            run_folder=Path(run_folder),
            prompt=prompt,
            budget_usd=setup.settings.task_budget_usd,
            sandbox=None,
            places=installation.places(folder),
        )
        launch = adapter.launch(setup, start, {})
        minder = _Minder(launch.start, installation)
        run = run_of(minder)
        agent = Agent(run, History.new(start.run_folder), tools, role=role)
        agent.tell(start.prompt)
        try:
            asyncio.run(agent.answer())
        except StoppedShort as stop:
            minder.reading.stopped_because = stop.ended.account
        return minder.reading


class _Minder(DriverIO):
    """Takes the worker's place, and refuses whatever a worker would put to the owner."""

    def __init__(self, start: Start, installation: Installation) -> None:
        super().__init__(start)
        self.reading = Reading()
        self.redact: Callable[[str], str] = installation.context().redact
        self._installation = installation

    def send(self, message: FromAgent) -> None:
        if isinstance(message, Spent):
            self.reading.usd += message.usd or 0

    async def ask(self, request: Request) -> Decision:
        path, places = Path(request.subject), self.start.places
        assert places
        if request.kind != "read" or not path.is_relative_to(places.project):
            return Decision(id=0, allow=False, reason="That is outside the folder.")
        projects = self._installation.context().settings.projects
        around = [name for name, each in projects.items() if path.is_relative_to(each.path)]
        for name in around or [""]:  # The owner's rules may be for one project only.
            rating = rating_of(self._installation, request, places, name, is_owners=False)
            if rating.level is not Level.ALLOW:
                return Decision(id=0, allow=False, reason=f"Refused, because {rating.reason}.")
        return Decision(id=0, allow=True)


class List(Tool):
    """Names what is in a folder."""

    name: ClassVar = "list"
    path: PathName = "."

    async def use(self, bench: ToolContext) -> str:
        entries = sorted((await bench.permitted("read", self.path)).iterdir())
        names = [each.name + "/" * each.is_dir() for each in entries[:_MOST_ENTRIES]]
        return "\n".join(names + ["[There is more.]"] * (len(entries) > _MOST_ENTRIES))


class Skim(Read):
    """Reads a text file, as far as its 2,000th line. Secrets in it are hidden."""

    async def use(self, bench: ToolContext) -> str:
        lines = documents.lines_of(guarded_files.read(await bench.permitted("read", self.path)))
        # From the top, since a key that was read from its second line would not be recognised.
        text = cast(_Minder, bench.link).redact("\n".join(lines[:_MOST_LINES]))
        return documents.page(text.encode(), self.first_line, self.lines)

"""Runs the built-in agent in this process, able only to read one folder.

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
    """What a read-only run cost, and why it stopped early if it did."""

    usd: float = 0
    stopped_because: str = ""


def run_read_only(
    installation: Installation, folder: Path, role: str, prompt: str, tools: Sequence[type[Tool]]
) -> Reading:
    """Runs the built-in agent on `prompt` with only these tools, able to read only `folder`.

    `role` names its system prompt. The tools must collect its conclusions, since its answer is not
    returned.
    """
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
        io = _ReadOnlyIO(launch.start, installation)
        run = run_of(io)
        agent = Agent(run, History.new(start.run_folder), tools, role=role)
        agent.tell(start.prompt)
        try:
            asyncio.run(agent.answer())
        except StoppedShort as stop:
            io.reading.stopped_because = stop.ended.account
        return io.reading


class _ReadOnlyIO(DriverIO):
    """Answers the read-only agent in the worker's place, refusing whatever would need the owner."""

    def __init__(self, start: Start, installation: Installation) -> None:
        super().__init__(start)
        self.reading = Reading()
        self.redact: Callable[[str], str] = installation.context().redact
        self._installation = installation

    def send(self, message: FromAgent) -> None:
        """Adds up the reported cost, and discards every other message."""
        if isinstance(message, Spent):
            self.reading.usd += message.usd or 0

    async def ask(self, request: Request, *_following: Request) -> Decision:
        """Allows only a read inside the folder that the policy allows without asking."""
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

    async def use(self, context: ToolContext) -> str:
        entries = sorted((await context.permitted("read", self.path)).iterdir())
        names = [f"{e.name}/" if e.is_dir() else e.name for e in entries[:_MOST_ENTRIES]]
        if len(entries) > _MOST_ENTRIES:
            names.append("[There is more.]")
        return "\n".join(names)


class Skim(Read):
    """Reads a text file, as far as its 2,000th line. Secrets in it are hidden."""

    async def use(self, context: ToolContext) -> str:
        lines = documents.lines_of(guarded_files.read(await context.permitted("read", self.path)))
        # From the top, since a key that was read from its second line would not be recognised.
        text = cast(_ReadOnlyIO, context.io).redact("\n".join(lines[:_MOST_LINES]))
        return documents.page(text.encode(), self.first_line, self.lines)

"""Defines the built-in agent's tools."""

import json
from typing import ClassVar

from pydantic import Field

from ringback_local.agents.builtin import search_process
from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.common import AskOwner, Read, SubmitPlan
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine import guarded_files
from ringback_runtime.tasks.progress import ToDo


class Search(Tool):
    """Finds lines in text files, or lists files. It passes over links, credentials, `.git` and
    folders of dependencies."""

    name: ClassVar = "search"
    pattern: str = ""
    """A Python regular expression, matched within each line. Leave it out to list files."""
    path: PathName = "."
    """A folder or a file."""
    glob: str = "*"
    """Only files whose name, or path under the folder, matches this. `*` matches `/` too."""

    async def use(self, context: ToolContext) -> str:
        detail = f"A search of everything in it: {self.model_dump_json(exclude={'path'})}"
        root = await context.permitted("read", self.path, detail)
        query = search_process.Query(
            places=context.places, root=root, pattern=self.pattern, glob=self.glob
        )
        return await search_process.search(query)


class Edit(Tool):
    """Replaces text in a file, or creates a file. Encoding and line endings are kept."""

    name: ClassVar = "edit"
    path: PathName
    old: str = ""
    """The exact text to replace, without line numbers. Leave it out to create the file."""
    new: str
    everywhere: bool = False
    """Unless this is set, `old` must occur exactly once."""

    async def use(self, context: ToolContext) -> str:
        change = json.dumps(self.model_dump(exclude={"path"}), ensure_ascii=False)
        path = await context.permitted("write", self.path, change if self.old else self.new)
        if not self.old:
            guarded_files.create(path, self.new.encode())
            return "Created."
        guarded_files.rewrite(
            path, lambda was: documents.replaced(was, self.old, self.new, self.everywhere)
        )
        return "Edited."


class RunCommand(Tool):
    """Runs a bash command in the project's folder, with no input. Its folder and variables do
    not last to the next command. In the sandbox, what it starts with `&` keeps running."""

    name: ClassVar = "run"
    command: Words
    seconds: int = Field(300, ge=1, le=3600)
    """How long it may take."""
    outside_sandbox: bool = False
    """The owner is asked. Only for a command that cannot work inside."""

    async def use(self, context: ToolContext) -> str:
        return await context.run(self.command, seconds=self.seconds, leaves=self.outside_sandbox)


class ListToDos(Tool):
    """Shows the owner your to-do list, in place of the last. For work of several steps, give it at
    the start and again as each is done, in the same reply as your next call."""

    name: ClassVar = "to_do"
    items: list[ToDo]

    async def use(self, context: ToolContext) -> str:
        context.io.report_to_dos((each.text, each.status) for each in self.items)
        return "Shown."


class Delegate(Tool):
    """Hands part of the work to a child agent, and waits for its report. It sees nothing of your
    conversation and spends your budget. Use it to keep a long investigation out of your context."""

    name: ClassVar = "delegate"
    task: Words
    tools: list[str] | None = Field(None, min_length=1)
    """Which of your own tools it gets. Leave it out to give it them all."""

    async def use(self, context: ToolContext) -> str:
        assert context.delegate
        return await context.delegate(self.task, self.tools)


TOOLS: tuple[type[Tool], ...] = (
    *(Read, Search, Edit, RunCommand),
    *(AskOwner, SubmitPlan, ListToDos, Delegate),
)

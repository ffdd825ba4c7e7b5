"""Defines the tools that are the same for every model: reading a file, and questions and plans."""

from typing import ClassVar

from pydantic import Field

from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.loans import lend
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.request import Request


class Read(Tool):
    """Reads a text file. Each line is given after its number and a tab."""

    name: ClassVar = "read"
    path: PathName
    first_line: int = Field(1, ge=1)
    lines: int = Field(1000, ge=1)

    async def use(self, context: ToolContext) -> str:
        path = await context.permitted("read", self.path)
        content = guarded_files.read(path)
        lend(path, context.io.start.sandbox)
        return documents.page(content, self.first_line, self.lines)


class AskOwner(Tool):
    """Puts a choice to the owner, and waits for their answer."""

    name: ClassVar = "ask_owner"
    question: Words
    options: list[Words] = Field(min_length=2, max_length=4)

    async def use(self, context: ToolContext) -> str:
        request = Request(kind="question", subject=self.question, options=tuple(self.options))
        decision = await context.io.ask(request)
        if not decision.allow or decision.choice is None:
            raise ToolError(decision.reason or "The owner chose none of the options.")
        return f"The owner chose: {self.options[decision.choice]}"


class SubmitPlan(Tool):
    """Puts your plan to the owner, and waits for their answer. Use it only in plan mode, or if they
    asked to approve a plan first."""

    name: ClassVar = "submit_plan"
    plan: Words

    async def use(self, context: ToolContext) -> str:
        decision = await context.io.ask(Request(kind="plan", subject=self.plan))
        if not decision.allow:
            raise ToolError(decision.reason)
        return "The owner approved it. Carry it out."

"""Defines the tools that are the same for every model: reading a file, and questions and plans."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field

from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.loans import lend
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.request import Request, as_a_set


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


class Question(BaseModel):
    """A choice to put to the owner."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    question: Words
    options: list[Words] = Field(min_length=2, max_length=7)
    takes_several: bool = False
    """Whether they may choose more than one option."""

    @property
    def request(self) -> Request:
        options, several = tuple(self.options), self.takes_several
        return Request(
            kind="question", subject=self.question, options=options, takes_several=several
        )


class AskOwner(Question, Tool):
    """Puts a choice to the owner, and waits for their answer, which may be in their own words."""

    name: ClassVar = "ask_owner"
    further_questions: list[Question] = Field([], max_length=3)
    """Any others that you need answered now."""

    async def use(self, context: ToolContext) -> str:
        asked = as_a_set([each.request for each in (self, *self.further_questions)])
        if not (decision := await context.io.ask(*asked)).allow:
            raise ToolError(decision.reason)
        return decision.reason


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

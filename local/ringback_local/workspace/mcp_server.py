"""Serves a workspace's queries as MCP tools, on standard input and output.

No tool accepts a draft, changes a flow or the baseline, or takes a command to run.
"""

import inspect
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from ringback_local.workspace import code_answers as code
from ringback_local.workspace import knowledge_answers as knowledge
from ringback_local.workspace.answer import Answer
from ringback_local.workspace.folder import Workspace
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.literal import visible

Question = Callable[..., Answer]

_READING: tuple[Question, ...] = (
    *(code.repo_map, code.find, code.callers, code.affected, code.changed),
    *(code.cycles, code.orphans, code.scan),
    *(knowledge.brief, knowledge.search, knowledge.backlinks, knowledge.check, knowledge.flows),
)
_ACTING: tuple[Question, ...] = (code.run_tests, code.health, knowledge.propose)
_MOST_LINES, _MOST_WARNINGS = 400, 10


def serve(open_workspace: Callable[[], Workspace]) -> None:
    """Runs the MCP server until its input closes. Each tool call opens the workspace afresh."""
    server = MCPServer(
        "ringback-workspace",
        instructions="What is known about this repository. Start with `brief` and `repo_map`.",
        version=version("ringback"),
        log_level="WARNING",
    )
    for question in (*_READING, *_ACTING):
        server.add_tool(
            _as_tool(question, open_workspace),
            annotations=ToolAnnotations(read_only_hint=question in _READING),
            structured_output=False,
        )
    server.run("stdio")


def _as_tool(question: Question, open_workspace: Callable[[], Workspace]) -> Callable[..., str]:
    """Wraps a workspace query as an MCP tool that returns redacted text of limited length."""

    def tool(**arguments: Any) -> str:
        try:
            workspace = open_workspace()
            answer = question(workspace, **arguments)
        except (RingbackError, OSError) as error:
            raise ToolError(visible(str(error))) from None
        lines = _first(answer.text.split("\n"), _MOST_LINES)
        warnings = _first(answer.warnings, _MOST_WARNINGS)
        return visible(workspace.redact("\n".join([*lines, *warnings])))

    own = list(inspect.signature(question).parameters.values())[1:]
    tool.__name__, tool.__doc__ = question.__name__, question.__doc__
    tool.__signature__ = inspect.Signature(own, return_annotation=str)  # type: ignore[attr-defined]
    return tool


def _first(lines: list[str], most: int) -> list[str]:
    """Returns the first `most` lines, followed by a note of how many were cut, if any were."""
    if len(lines) <= most:
        return lines
    return [*lines[:most], f"[{len(lines) - most} more lines.]"]

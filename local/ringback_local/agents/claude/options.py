"""Configures Claude Code's SDK for a task, so that every tool call goes through the policy."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import cast

from claude_agent_sdk import (
    CanUseTool,
    ClaudeAgentOptions,
    HookCallback,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
)

from ringback_local.agents.claude.tools import TOOLS
from ringback_local.agents.mcp.servers import LONGEST_CALL_SECONDS, Servers
from ringback_local.agents.protocol import LARGEST_MESSAGE, Start

_LONGEST_WAIT_SECONDS = 7 * 24 * 3600  # The approval's own deadline comes first.


def options_for(
    start: Start,
    program: Path,
    plugins: list[Path],
    servers: Servers,
    environment: dict[str, str],
    can_use_tool: CanUseTool,
    after_tool: Callable[[str, bool], Awaitable[str]],
    on_stderr: Callable[[str], None],
) -> ClaudeAgentOptions:
    """Returns the SDK options for one run, which has only the settings that `launch` chose.

    `after_tool` is called after each command or edit, and returns any extra text for the model.
    """
    afterwards = [
        HookMatcher(
            "Bash|Edit|Write|NotebookEdit", [_telling_model(after_tool)], _LONGEST_WAIT_SECONDS
        )
    ]
    return ClaudeAgentOptions(
        cwd=start.project,
        cli_path=program,
        resume=start.session,
        fork_session=start.forks,
        model=start.model,
        max_budget_usd=start.budget_usd,
        system_prompt={"type": "preset", "preset": "claude_code"},
        extra_args={
            "append-system-prompt-file": str(start.run_folder / "instructions.md"),
            "system-prompt-snapshot": "off",  # Or it would keep its first run's instructions.
        },
        tools=TOOLS,
        permission_mode="plan" if start.plans else "default",
        can_use_tool=can_use_tool,
        hooks={
            "PreToolUse": [HookMatcher(hooks=[_always_ask], on_failure="block")],
            "PostToolUse": afterwards,
            "PostToolUseFailure": afterwards,
        },
        env=environment | _patience_with(servers),
        mcp_servers={name: {"command": ticket} for name, ticket in servers.tickets.items()},
        settings=str(start.run_folder / "settings.json"),
        setting_sources=["project", "local"],  # Both lead to the snapshot.
        plugins=[{"type": "local", "path": str(each)} for each in plugins],
        strict_mcp_config=True,
        max_buffer_size=LARGEST_MESSAGE,
        include_partial_messages=True,  # Only these give a reply's tokens as it ends.
        stderr=on_stderr,
    )


def _patience_with(servers: Servers) -> dict[str, str]:
    """Returns the variables that make Claude Code wait for MCP servers, and so for the owner."""
    if not servers.tickets:
        return {}
    start, call = str(int(servers.longest_start + 5) * 1000), str(LONGEST_CALL_SECONDS * 1000)
    return {
        **dict.fromkeys(("MCP_TIMEOUT", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"), start),
        **dict.fromkeys(("MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"), call),
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": call,
    }


async def _always_ask(_input: HookInput, _id: str | None, _context: HookContext) -> HookJSONOutput:
    """Makes Claude Code ask about every tool call, as a PreToolUse hook.

    Without this, calls that it thinks harmless never reach `can_use_tool`.
    """
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}


def _telling_model(after_tool: Callable[[str, bool], Awaitable[str]]) -> HookCallback:
    """Returns a hook that runs after a tool call, and gives the model `after_tool`'s text."""

    async def hook(given: HookInput, call: str | None, _context: HookContext) -> HookJSONOutput:
        if not (text := await after_tool(call or "", given["hook_event_name"] == "PostToolUse")):
            return {}
        output = {"hookEventName": given["hook_event_name"], "additionalContext": text}
        return cast(HookJSONOutput, {"hookSpecificOutput": output})

    return hook

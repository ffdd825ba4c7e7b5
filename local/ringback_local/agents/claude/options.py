"""How Claude Code is configured for a task."""

import os
from collections.abc import Awaitable, Callable
from typing import cast

from claude_agent_sdk import (
    CanUseTool,
    ClaudeAgentOptions,
    HookCallback,
    HookContext,
    HookInput,
    HookJSONOutput,
    HookMatcher,
    SandboxSettings,
)

from ringback_local.agents.claude.tools import TOOLS
from ringback_local.agents.protocol import LARGEST_MESSAGE, Start
from ringback_local.sandbox.ignoring import git_ignoring
from ringback_local.sandbox.walls import Sandbox

_LONGEST_WAIT_SECONDS = 7 * 24 * 3600  # The approval's own deadline comes first.

# The sandbox stands a device file in for each of these that a project lacks.
_PLACEHOLDERS = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc", ".ripgreprc"),
    *(".claude", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".vscode"),
)


def options_for(
    start: Start,
    can_use_tool: CanUseTool,
    after_command: Callable[[], Awaitable[str]],
    on_stderr: Callable[[str], None],
) -> ClaudeAgentOptions:
    afterwards = [HookMatcher("Bash", [_telling_model(after_command)], _LONGEST_WAIT_SECONDS)]
    # They hold the owner's memory, and any user of the machine can read a command line.
    (instructions := start.run_folder / "instructions.md").write_text(start.instructions, "utf-8")
    return ClaudeAgentOptions(
        cwd=start.project,
        cli_path=start.program,
        resume=start.session,
        fork_session=start.forks,
        model=start.model,
        max_budget_usd=start.budget_usd,
        system_prompt={"type": "preset", "preset": "claude_code"},
        extra_args={"append-system-prompt-file": str(instructions)},
        tools=TOOLS,
        permission_mode="default",
        can_use_tool=can_use_tool,
        hooks={
            "PreToolUse": [HookMatcher(hooks=[_always_ask], on_failure="block")],
            "PostToolUse": afterwards,
            "PostToolUseFailure": afterwards,
        },
        sandbox=_sandbox_settings(start.sandbox) if start.sandbox else None,
        env=_git_ignoring_placeholders(start),
        # Settings files and MCP servers can run programs and allow tools, all past the policy.
        setting_sources=[],
        strict_mcp_config=True,
        # Otherwise "@/some/file" or "/command" in a request would be acted on unrated.
        verbatim_prompts=True,
        max_buffer_size=LARGEST_MESSAGE,
        stderr=on_stderr,
    )


async def _always_ask(_input: HookInput, _id: str | None, _context: HookContext) -> HookJSONOutput:
    """Without this, calls that Claude Code thinks harmless never reach `can_use_tool`."""
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}}


def _telling_model(news: Callable[[], Awaitable[str]]) -> HookCallback:
    async def hook(given: HookInput, _id: str | None, _context: HookContext) -> HookJSONOutput:
        if not (text := await news()):
            return {}
        output = {"hookEventName": given["hook_event_name"], "additionalContext": text}
        return cast(HookJSONOutput, {"hookSpecificOutput": output})

    return hook


def _sandbox_settings(sandbox: Sandbox) -> SandboxSettings:
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": False,
        "allowUnsandboxedCommands": True,
        "filesystem": {
            "allowWrite": [str(path) for path in sandbox.writable],
            "denyRead": [str(path) for path in sandbox.hidden],
            "denyWrite": [str(path) for path in sandbox.read_only],
        },
        "credentials": {
            "envVars": [{"name": name, "mode": "deny"} for name in sandbox.hidden_variables]
        },
    }


def _git_ignoring_placeholders(start: Start) -> dict[str, str]:
    names = _PLACEHOLDERS if start.sandbox else ()
    return git_ignoring(names, start.project, start.run_folder / "claude-ignore", os.environ)

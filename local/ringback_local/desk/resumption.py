"""Makes a task's conversation an ordinary session again, for opening at the desk.

Each program stores some of a task's set-up with the conversation, and would bring it back.
"""

import asyncio
import json
from pathlib import Path

from ringback_local.agents.codex import app_server
from ringback_local.desk.programs import CODEX

_SANDBOXES = {
    "readOnly": "read-only",
    "workspaceWrite": "workspace-write",
    "dangerFullAccess": "danger-full-access",
}


def desk_options(
    agent: str, program: Path, session: str, note: str, folder: Path, environment: dict[str, str]
) -> list[str]:
    """Returns the options with which a program resumes a session under the owner's own set-up.

    Its model is also given `note`.
    """
    if agent == CODEX.key:
        return asyncio.run(_prepare_codex(program, session, note, folder, environment))
    return ["--system-prompt-snapshot", "off", "--append-system-prompt", note]


async def _prepare_codex(
    program: Path, session: str, note: str, folder: Path, environment: dict[str, str]
) -> list[str]:
    """Adds the note to a Codex thread, and returns the options that a new thread would have.

    Codex ignores new instructions on resuming, and keeps the thread's last sandbox and approvals.
    """
    async with app_server.started(program, [], environment) as server:
        await server.greet()
        config = (await server.call("config/read", cwd=str(folder)))["config"]
        servers = {name: {"enabled": False} for name in config.get("mcp_servers") or {}}
        here = {"cwd": str(folder), "config": {"mcp_servers": servers}}
        plain = await server.call("thread/start", ephemeral=True, **here)
        await server.call("thread/resume", threadId=session, excludeTurns=True, **here)
        content = [{"type": "input_text", "text": note}]
        message = {"type": "message", "role": "developer", "content": content}
        await server.call("thread/inject_items", threadId=session, items=[message])
    settings = {
        "approval_policy": plain["approvalPolicy"],
        "approvals_reviewer": plain["approvalsReviewer"],
        "sandbox_mode": _SANDBOXES.get(plain["sandbox"]["type"]),
    }
    simple = {name: value for name, value in settings.items() if isinstance(value, str)}
    return [f"--config={name}={json.dumps(value)}" for name, value in simple.items()]

"""Greets Codex, and starts, resumes or forks the thread that a run works in."""

from importlib.metadata import version

from ringback_local.agents.codex import configuration, tools
from ringback_local.agents.codex.app_server import AppServer, Declined
from ringback_local.agents.protocol import Start


async def greet(server: AppServer, token: str | None) -> bool:
    """Returns whether Codex has a key or a sign-in, if its provider needs one."""
    client = {"name": "ringback", "version": version("ringback")}
    hello = await server.call(
        "initialize", clientInfo=client, capabilities={"experimentalApi": True}
    )
    configuration.require_recent(hello["userAgent"])
    server.notify("initialized")
    if token:
        await server.call("account/login/start", type="apiKey", apiKey=token)
        return True
    status = await server.call("account/read")
    return bool(status["account"]) or not status["requiresOpenaiAuth"]


async def open_thread(server: AppServer, start: Start) -> str | None:
    """Returns its id, or None if the session is lost."""
    config = (await server.call("config/read", cwd=str(start.project)))["config"]
    features = (await server.call("experimentalFeature/list", limit=10_000))["data"]
    options = configuration.thread_options(start, config, features)
    if not start.session:
        options |= configuration.NO_MACHINE | {"dynamicTools": tools.declared()}
        return str((await server.call("thread/start", **options))["thread"]["id"])
    method = "thread/fork" if start.forks else "thread/resume"
    try:
        opened = await server.call(method, threadId=start.session, excludeTurns=True, **options)
    except Declined as error:
        if "no rollout found" in str(error):
            return None
        raise
    # A thread keeps its first instructions, which name folders that have since gone.
    text = {"type": "input_text", "text": start.instructions}
    reminder = {"type": "message", "role": "developer", "content": [text]}
    await server.call("thread/inject_items", threadId=opened["thread"]["id"], items=[reminder])
    return str(opened["thread"]["id"])

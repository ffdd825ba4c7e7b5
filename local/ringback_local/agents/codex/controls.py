"""Changes Codex's model, compacts its thread, and reports how much of its plan is used."""

from contextlib import suppress

from pydantic import ValidationError

from ringback_local.agents.codex.app_server import AppServer
from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.codex.set_up import SetUp
from ringback_local.agents.connection import Declined
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Remark, Usage
from ringback_runtime.settings.agents import DEFAULT_MODEL
from ringback_runtime.tasks.progress import Window


async def model_id(server: AppServer, set_up: SetUp, name: str | None) -> str | None:
    """Returns the id of the model that a task names. A thread keeps its own if given none."""
    if name != DEFAULT_MODEL:
        return name
    if chosen := set_up.settings.get("model"):
        return str(chosen)
    models = (await server.call("model/list"))["data"]
    return next((each["model"] for each in models if each["isDefault"]), None)


async def follow_model(
    io: DriverIO, server: AppServer, set_up: SetUp, thread: str, turn: str | None
) -> None:
    """Gives a running turn each model that the owner changes to, or tells them why it cannot."""
    async for steering in io.steerings():
        if steering.model and (model := await model_id(server, set_up, steering.model)):
            try:
                await server.call("turn/settings/update", threadId=thread, turnId=turn, model=model)
            except Declined:
                words = f"Codex cannot change to {model} in the middle of its work"
                io.send(Remark(text=f"{words}, so it will when it next starts on a message."))


async def start_compacting(server: AppServer, thread: str) -> str:
    """Starts the turn that compacts a thread, and returns its id."""
    await server.call("thread/compact/start", threadId=thread)
    while (event := await server.next_event())["method"] != "turn/started":
        if "id" in event:
            server.refuse(event)
    return str(event["params"]["turn"]["id"])


def report_usage(io: DriverIO, limits: Json) -> None:
    """Sends the worker the plan's usage, from Codex's rate limits. With a key there are none."""
    with suppress(ValidationError):
        windows = [
            Window(
                minutes=each.get("windowDurationMins") or None,
                percent=each["usedPercent"],
                resets_at=each.get("resetsAt"),
            )
            for each in filter(None, (limits.get("primary"), limits.get("secondary")))
        ]
        if windows and limits.get("limitId") in (None, "codex"):  # Others are for one model.
            io.send(Usage(windows=windows))

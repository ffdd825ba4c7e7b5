"""Publishes this machine's tools to the store, so that calls and chats can offer them."""

from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.tools.folder import Folder, Tool
from ringback_runtime.tools.toolbox import publish


def publish_tools(installation: Installation, machine: str | None) -> None:
    """Saves in the store the declaration of each usable tool on this machine."""
    found = Folder(installation).survey().values()
    tools = [each.declaration for each in found if isinstance(each, Tool)]
    installation.context().transact(partial(publish, machine=machine, tools=tools))

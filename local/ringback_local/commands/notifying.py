"""`notify`, with which a script tells the owner something."""

import os

from invoke.context import Context

from ringback_local.commands.declaring import command
from ringback_local.commands.output import say
from ringback_local.installation import Installation
from ringback_local.server.running import is_serving
from ringback_runtime.delivery.script_messages import PRIORITIES, take_message
from ringback_runtime.errors import RingbackError


@command(
    text="The message.",
    priority="low: chats only. normal: else a text and a call. urgent: always rings, at once.",
    key="Messages with one key are repeats of each other. Default: the text.",
)
def notify(_: Context, text: str, priority: str = "normal", key: str = "") -> None:
    """Send yourself a message from a script. A repeat within the hour is dropped."""
    chosen = next((each for each in PRIORITIES if each == priority.strip().lower()), None)
    if chosen is None:
        raise RingbackError("the priority is low, normal or urgent")
    installation = Installation(os.environ)
    if not installation.context().transact(lambda tx: take_message(tx, text, chosen, key)):
        say("Dropped, as a repeat of one in the last hour.")
    elif installation.deployment or is_serving(installation.data_dir):
        say("Queued.")
    else:
        say("Queued. It goes out when you run: ringback serve")

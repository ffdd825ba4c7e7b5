"""The base of a fake chat provider: it keeps the bot's messages, so that a script can read them."""

import re
import time
from dataclasses import KW_ONLY, dataclass, field

from ringback_local.demo.fakes.loopback import LoopbackServer
from ringback_local.demo.fakes.wire import Wire
from ringback_runtime.context import Clock
from ringback_runtime.errors import RingbackError

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Person:
    """Someone's account with a chat provider."""

    id: str
    name: str


@dataclass
class BotMessage:
    """One of the bot's messages, as it now reads after any edits."""

    id: str
    chat: str
    _: KW_ONLY
    text: str = ""
    buttons: dict[str, str] = field(default_factory=dict)
    """For each button's label, the data that the provider sends when it is tapped."""


class DemoChat(LoopbackServer):
    """A chat provider's server, which collects the messages that the bot sends."""

    def __init__(self) -> None:
        super().__init__()
        self.wire: Wire | None = None
        """The way to Ringback's webhooks, which is set once Ringback has an address."""
        self.messages: list[BotMessage] = []
        self._read: set[tuple[str, str]] = set()

    @property
    def clock(self) -> Clock:
        """The wire's clock, or the real one while there is no wire."""
        return self.wire.clock if self.wire else time

    def wait_for(self, pattern: str, seconds: float = 90) -> BotMessage:
        """Waits for an unread message that matches, and returns it. Raises if none comes in time.

        A message becomes unread again when an edit gives it a new text.
        """
        give_up_at = self.clock.time() + seconds
        while True:
            for message in list(self.messages):
                seen = (message.id, message.text)
                if seen not in self._read and re.search(pattern, seen[1], re.DOTALL):
                    self._read.add(seen)
                    return message
            if self.clock.time() > give_up_at:
                shown = [message.text for message in self.messages]
                raise RingbackError(f"expected to read {pattern!r}, but the chat shows {shown}")
            self.clock.sleep(_POLL_SECONDS)

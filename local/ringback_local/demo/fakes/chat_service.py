"""What every stand-in for a chat provider offers: people who write, and a view of their chats."""

import re
import time
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ringback_local.demo.fakes.loopback import LoopbackServer, Sent
from ringback_local.demo.fakes.wire import Wire
from ringback_runtime.context import Clock
from ringback_runtime.errors import RingbackError

Mishap = Literal["dropped", "unavailable", "rate_limited", "refused", "bad_format"]
"""`dropped` shows the message, and then closes the connection without an answer."""

RETRY_AFTER_SECONDS = 7
_BURST = 5
_GLANCE_SECONDS = 0.05


@dataclass(frozen=True)
class Person:
    id: str
    name: str


@dataclass
class Shown:
    """One of the bot's messages, as a reader now sees it."""

    id: str
    chat: str
    thread: str | None
    at: float
    text: str = ""
    blocks: list[str] = field(default_factory=list)
    """The contents of its blocks of code."""
    buttons: dict[str, str] = field(default_factory=dict)
    """For each label, what the provider sends when it is chosen."""
    pings: list[str] = field(default_factory=list)
    file: tuple[str, bytes] | None = None
    edits: int = 0


@dataclass(frozen=True)
class Writing:
    """One message from a person. With no `group`, it is in their direct chat."""

    text: str
    sender: Person
    group: str | None = None
    thread: str | None = None
    reply_to: Shown | None = None
    mentions_bot: bool = False
    is_forwarded: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)
    voice: bytes | None = None
    voice_seconds: int = 1
    """How long the sender's app says that the voice note is."""


class ChatService(LoopbackServer):
    provider: ClassVar[str]
    owner: ClassVar[Person]
    stranger: ClassVar[Person]
    group: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self.wire: Wire | None = None
        self.messages: list[Shown] = []
        self.receipts: list[str] = []
        """The ids of the messages and taps that the bot has acknowledged."""
        self.requests: list[Sent] = []
        self.violations: list[str] = []
        """Each time that the bot broke a documented limit."""
        self.mishaps: list[Mishap] = []
        """What befalls the next messages that the bot sends."""
        self._read: set[tuple[str, str]] = set()
        self._rested_at: dict[str, float] = defaultdict(float)

    @property
    def clock(self) -> Clock:
        return self.wire.clock if self.wire else time

    @property
    @abstractmethod
    def settings(self) -> dict[str, str]:
        """Those that connect Ringback to this stand-in."""

    @abstractmethod
    def write(self, writing: Writing) -> str:
        """Delivers the message to the bot, and returns its id."""

    @abstractmethod
    def tap(self, message: Shown, label: str, sender: Person) -> None: ...

    @abstractmethod
    def redeliver(self) -> None:
        """Delivers the last event once more."""

    def wait_for(self, pattern: str, seconds: float = 90) -> Shown:
        """The first message that matches, and has not been returned with the same text before."""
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
            self.clock.sleep(_GLANCE_SECONDS)

    def next_mishap(self) -> Mishap | None:
        return self.mishaps.pop(0) if self.mishaps else None

    def is_too_fast(self, chat: str) -> bool:
        """Counts one message against the usual limit: a short burst, then one a second."""
        now = self.clock.time()
        if self._rested_at[chat] - now > _BURST - 1:
            self.violations.append(f"more than a message a second in {chat}")
            return True
        self._rested_at[chat] = max(self._rested_at[chat], now) + 1
        return False

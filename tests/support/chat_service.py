"""What every stand-in for a chat provider offers: people who write, and a view of their chats."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from ringback_local.demo.fakes.chat_service import BotMessage, DemoChat, Person
from ringback_runtime.text.spans import utf16_length

RETRY_AFTER_SECONDS = 7
_BURST = 5


@dataclass
class Shown(BotMessage):
    """One of the bot's messages, with all that a test may check about it."""

    thread: str | None
    at: float
    blocks: list[str] = field(default_factory=list)
    """The contents of its blocks of code."""
    pings: list[str] = field(default_factory=list)
    file: tuple[str, bytes] | None = None
    is_picture: bool = False
    """Whether the chat shows its file as a picture."""
    edits: int = 0


@dataclass(frozen=True)
class Writing:
    """One message from a person. With no `group`, it is in their direct chat."""

    text: str
    sender: Person
    group: str | None = None
    thread: str | None = None
    reply_to: Shown | str | None = None
    """One of the bot's messages, or the id of a person's."""
    styles: Mapping[str, str] = field(default_factory=dict)
    """For some words of the text, their style: bold, italic, strike, spoiler or code."""
    mentions_bot: bool = False
    is_forwarded: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)
    voice: bytes | None = None
    voice_seconds: int = 1
    """How long the sender's app says that the voice note is."""

    def ranges(self, text):
        """Each style, with its start and length in UTF-16 units of the text as it was sent."""
        return [
            (style, utf16_length(text[: text.index(words)]), utf16_length(words))
            for words, style in self.styles.items()
        ]

    def marked(self, marks):
        """The text, with a provider's own marks around its styled words."""
        text = self.text
        for words, style in self.styles.items():
            text = text.replace(words, f"{marks[style]}{words}{marks[style]}", 1)
        return text


def looks_like_a_picture(name, content):
    """Whether Discord or Slack would show this file, which takes a picture's ending too."""
    return name.endswith((".png", ".gif")) and content.startswith((b"\x89PNG", b"GIF8"))


class ChatService(DemoChat):
    provider: ClassVar[str]
    owner: ClassVar[Person]
    stranger: ClassVar[Person]
    group: ClassVar[str]

    def __init__(self):
        super().__init__()
        self.receipts = []
        """The ids of the messages and taps that the bot has acknowledged."""
        self.requests = []
        self.violations = []
        """Each time that the bot broke a documented limit."""
        self.mishaps = []
        """What befalls the next messages that the bot sends.

        Each is `unavailable`, `rate_limited`, `refused`, `bad_format` or `dropped`. The last shows
        the message, and then closes the connection without an answer.
        """
        self._rested_at = defaultdict(float)

    @property
    @abstractmethod
    def settings(self):
        """Those that connect Ringback to this stand-in."""

    @abstractmethod
    def write(self, writing):
        """Delivers the message to the bot, and returns its id."""

    @abstractmethod
    def edit(self, message, writing):
        """Has the sender replace the words of the message with this id."""

    def decorate(self, message):
        """Announces a change that nobody typed, such as a link's preview, where that happens."""

    @abstractmethod
    def tap(self, message, label, sender): ...

    @abstractmethod
    def redeliver(self):
        """Delivers the last event once more."""

    def next_mishap(self):
        return self.mishaps.pop(0) if self.mishaps else None

    def is_too_fast(self, chat):
        """Counts one message against the usual limit: a short burst, then one a second."""
        now = self.clock.time()
        if self._rested_at[chat] - now > _BURST - 1:
            self.violations.append(f"more than a message a second in {chat}")
            return True
        self._rested_at[chat] = max(self._rested_at[chat], now) + 1
        return False

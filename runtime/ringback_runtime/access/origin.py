"""Describes where a message came from, which for a chat is also where its answer goes."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from ringback_runtime.settings.bots import WEB
from ringback_runtime.store.records import Prose

API = "api"


class Place(BaseModel):
    """The address of a chat, or of a thread in one, on a particular bot."""

    model_config = ConfigDict(frozen=True)

    bot: str
    chat: str
    thread: str | None = None
    """A topic or thread inside the chat."""
    is_group: bool = False

    @property
    def key(self) -> str:
        """A string that identifies the bot, the chat and the thread."""
        return f"{self.chat_key}/{self.thread or ''}"

    @property
    def chat_key(self) -> str:
        """A string that identifies the bot and the chat, whatever the thread."""
        return f"{self.bot}/{self.chat}"

    @property
    def whole_chat(self) -> "Place":
        """The same chat, outside any thread."""
        return self.model_copy(update={"thread": None})


PAGE = Place(bot=WEB, chat="page")


class Enclosure(BaseModel):
    """Text that came with a message, and that its sender did not write."""

    kind: Literal["forwarded", "quoted", "review", "failed check", "review comment"]
    text: Prose


class Origin(BaseModel):
    """Who sent a message, where and when, and what came with it."""

    place: Place
    sender: str
    at: float
    enclosures: list[Enclosure] = []
    files: list[str] = []
    """The attachments' keys in the file store."""
    lost_files: int = 0

    @property
    def is_api(self) -> bool:
        return self.place.bot == API

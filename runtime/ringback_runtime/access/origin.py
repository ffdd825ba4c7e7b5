"""Where a message came from. For a chat's, that is also where its answer goes."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ringback_runtime.settings.bots import WEB
from ringback_runtime.store.records import Prose
from ringback_runtime.text.redactor import Redactor

API = "api"


class Place(BaseModel):
    model_config = ConfigDict(frozen=True)

    bot: str
    chat: str
    thread: str | None = None
    """A topic or thread inside the chat."""
    is_group: bool = False

    @property
    def key(self) -> str:
        return f"{self.chat_key}/{self.thread or ''}"

    @property
    def chat_key(self) -> str:
        return f"{self.bot}/{self.chat}"

    @property
    def whole_chat(self) -> "Place":
        return self.model_copy(update={"thread": None})

    def redactor(self, redact: Redactor) -> Callable[[str], str]:
        """For what is shown there."""
        return redact.among_others if self.is_group else redact


PAGE = Place(bot=WEB, chat="page")


class Enclosure(BaseModel):
    """What came with a message, but was not written by its sender."""

    kind: Literal["forwarded", "quoted"]
    text: Prose


class Origin(BaseModel):
    place: Place
    sender: str
    at: float
    enclosures: list[Enclosure] = []
    files: list[str] = []
    """Keys in the file store."""
    lost_files: int = 0

    @property
    def is_api(self) -> bool:
        return self.place.bot == API

"""Defines what Discord's messages and interactions have in common: ids, users and channels."""

import logging
from typing import Annotated, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from ringback_runtime.access.origin import Place
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)

Snowflake = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,20}$")]
"""A Discord id, whose high bits hold the time at which it was made."""

DIRECT = 1
THREADS = (10, 11, 12)

_EPOCH_SECONDS = 1_420_070_400
_BITS_BELOW_TIME = 22


class User(BaseModel):
    """A Discord account, of a person or a bot."""

    id: Snowflake
    username: str = ""
    bot: bool = False
    system: bool = False


class Channel(BaseModel):
    """A Discord channel, thread or direct chat."""

    id: Snowflake
    type: int
    parent_id: Snowflake | None = None
    guild_id: Snowflake | None = None
    last_message_id: Snowflake | None = None

    def place(self, bot: Bot) -> Place:
        """Returns the `Place` for this channel. A thread's chat is its parent channel."""
        if self.type in THREADS and self.parent_id:  # Any other channel's parent is a category.
            return Place(bot=bot.name, chat=self.parent_id, thread=self.id, is_group=True)
        return Place(bot=bot.name, chat=self.id, is_group=self.type != DIRECT)


def parse(model: type[M], value: object) -> M | None:
    """Validates a value (or JSON bytes) as the model, or logs a warning and returns None."""
    try:
        if isinstance(value, bytes):
            return model.model_validate_json(value)
        return model.model_validate(value)
    except ValidationError:
        log.warning("Discord sent something that Ringback cannot read: %s", model.__name__)
        return None


def time_of(snowflake: str) -> float:
    """Returns the Unix time at which a Discord id was made."""
    return (int(snowflake) >> _BITS_BELOW_TIME) / 1000 + _EPOCH_SECONDS


def first_id_at(moment: float) -> int:
    """Returns the lowest id that Discord could make at the given Unix time."""
    return int((moment - _EPOCH_SECONDS) * 1000) << _BITS_BELOW_TIME

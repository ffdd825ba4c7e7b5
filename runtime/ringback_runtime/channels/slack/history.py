"""Fetches the history of a chat on Slack, in the same form as live message events."""

import logging
import math
from collections.abc import Collection, Iterator
from typing import Any

from ringback_runtime.access.origin import Place
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.slack import api
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

Json = dict[str, Any]

_PAGE_SIZE = 200
_EDITS_SOUGHT_SECONDS = 3600


class History:
    """One reading of a bot's chats, which is complete up to the time `as_of`.

    It keeps each page, so that a reading which a rate limit cuts short can carry on later.
    """

    def __init__(self, bot: Bot, as_of: float) -> None:
        self.as_of = as_of
        self.too_long: set[Place] = set()
        """The chats that were not read to their start, whose oldest threads went unseen."""
        self._bot = bot
        self._fetched: dict[tuple[str | None, ...], Json] = {}

    @property
    def has_pages(self) -> bool:
        return bool(self._fetched)

    def of(self, chat: Place, since: float, least_pages: int, heads: Collection[str]) -> list[Json]:
        """Returns a chat's messages since a time, with the replies in threads, and some older ones.

        The threads under `heads` are read however old they are. Pages show which have new replies,
        and are turned until asking for each of the rest is no dearer than the pages have been.
        It raises if Slack refuses the chat itself.
        """
        messages: list[Json] = []
        beyond: list[str] = []
        pages = self._pages("conversations.history", channel=chat.chat)
        for number, (page, has_more) in enumerate(pages, 1):
            messages += page
            oldest = min((float(each["ts"]) for each in page), default=math.inf)
            older = [each for each in heads if float(each) < oldest]
            if number >= least_pages and oldest < since and len(older) <= number:
                beyond = older
                if has_more:
                    self.too_long.add(chat)
                break
        active_from = since - _EDITS_SOUGHT_SECONDS
        active = [
            each["ts"]
            for each in messages
            if "latest_reply" in each  # An edit does not move that time.
            and (float(each["latest_reply"]) >= active_from or each["ts"] in heads)
        ]
        for head in (*active, *beyond):
            messages += self._replies(chat.chat, head)
        where = {"channel": chat.chat, "channel_type": "channel" if chat.is_group else "im"}
        return list({each["ts"]: each | where for each in messages}.values())

    def _replies(self, chat: str, head: str) -> list[Json]:
        """Returns a thread's messages, or none if it has gone, which must not hold up the rest."""
        try:
            pages = self._pages("conversations.replies", channel=chat, ts=head)
            return [message for page, _ in pages for message in page]
        except ServiceFailure as failure:
            if failure.outcome != "refused":
                raise
            log.warning("%s: a thread could not be read: %s", self._bot.name, failure)
            return []

    def _pages(self, method: str, **arguments: str) -> Iterator[tuple[list[Json], bool]]:
        """Yields each page of messages from a paginated method, and whether another follows."""
        cursor = None
        while True:
            if (key := (method, cursor, *arguments.values())) not in self._fetched:
                self._fetched[key] = api.call(
                    self._bot, method, limit=_PAGE_SIZE, cursor=cursor, **arguments
                )
            cursor = self._fetched[key].get("response_metadata", {}).get("next_cursor")
            yield self._fetched[key]["messages"], bool(cursor)
            if not cursor:
                return

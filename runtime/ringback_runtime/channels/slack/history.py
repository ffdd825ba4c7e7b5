"""Fetches the history of a direct chat on Slack, in the same form as live message events."""

import logging
from collections.abc import Iterator
from typing import Any

from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.slack import api
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

Json = dict[str, Any]

_PAGE_SIZE = 200


def written_since(bot: Bot, chat: str, since: float) -> list[Json]:
    """Returns a direct chat's messages since a time, oldest first, with the replies in threads."""
    messages: list[Json] = []
    # Slack lists only the heads of threads, and an old head may have a new reply.
    for page in _pages(bot, "conversations.history", channel=chat):
        messages += page
        if any(float(each["ts"]) < since for each in page):
            break
    for head in [each for each in messages if float(each.get("latest_reply", 0)) >= since]:
        for page in _pages(bot, "conversations.replies", channel=chat, ts=head["ts"]):
            messages += page
    recent = {each["ts"]: each for each in messages if float(each["ts"]) >= since}
    where = {"channel": chat, "channel_type": "im"}
    return [recent[ts] | where for ts in sorted(recent, key=float)]


def _pages(bot: Bot, method: str, **arguments: str) -> Iterator[list[Json]]:
    """Yields each page of messages from a paginated method, and stops early if Slack refuses."""
    cursor = None
    while True:
        try:
            page = api.call(bot, method, limit=_PAGE_SIZE, cursor=cursor, **arguments)
        except ServiceFailure as failure:
            if failure.outcome != "refused":
                raise
            # A chat or thread that has gone must not keep the others from being read.
            log.warning("%s: some history could not be read: %s", bot.name, failure)
            return
        yield page["messages"]
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return

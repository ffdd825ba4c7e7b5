"""Sends a task's result as a voice message, for a bot with `spoken_replies`.

A voice message is queued only once the text has arrived. So it gets a single try, and is sent apart
from the bot's courier.
"""

import logging
from collections.abc import Container
from functools import partial

from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import may_reach
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.channels.voice import Speech
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import notice_key
from ringback_runtime.delivery.posts import Link, Post, link_key, post
from ringback_runtime.delivery.rate_limits import count_message, hold_back, pace_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.languages import quoted
from ringback_runtime.text.spoken import plain, speakable
from ringback_runtime.text.wording import shortened

log = logging.getLogger(__name__)

_LONGEST_TEXT = 900  # About a minute.
_STALE_SECONDS = 3600


class SpokenReply(Record):
    """A result that is waiting to be spoken and sent to a chat as a voice message."""

    kind = "spoken_reply"
    wakes = (Topic.VOICE,)

    place: Place
    task: int | None
    text: Prose
    at: float

    def listings(self) -> dict[str, float]:
        return {"all": self.at}


def follow_with_speech(tx: Transaction, sent: Post) -> None:
    """Queues a voice message of a post just sent, if it is a result and its bot speaks replies."""
    bot = tx.settings.bots.get(sent.place.bot)
    is_result = (sent.notice or "").startswith(notice_key("result", ""))
    if not (bot and bot.settings.spoken_replies and is_result):
        return
    said = (
        quoted(speakable(piece.text), tx.settings.language)
        if piece.style == "markdown"
        else piece.text
        for piece in sent.body
    )
    # Redact again, since taking out markup can join the halves of a secret.
    whole = tx.redact(plain(speakable("".join(said))))
    text = shortened(whole, _LONGEST_TEXT)
    if text != whole:
        text += " The rest is in the message."
    tx.put(SpokenReply(key=sent.key, place=sent.place, task=sent.task, text=text, at=tx.now))


def speak_next(context: Context, speech: Speech, bots: Container[str] | None) -> float | None:
    """Sends the next voice message that is due, and returns when to call this again, if ever.

    It sends one at most, since transcribing incoming voice notes matters more. `bots` limits it to
    those bots, unless it is None.
    """
    view, due = context.read(), []
    for reply in view.scan(SpokenReply, "all"):
        if not _may_be_sent(view, reply):
            context.transact(partial(_take, key=reply.key))
        elif bots is None or reply.place.bot in bots:
            pace = pace_of(view, view.settings.bots[reply.place.bot])
            traits = client_for(view.settings, reply.place.bot).traits
            due.append(pace.free_at(reply.place, traits, leaving=1))
            if due[-1] <= view.now:
                _deliver(context, speech, reply)
                return view.now
    return min(due, default=None)


def _deliver(context: Context, speech: Speech, reply: SpokenReply) -> None:
    """Turns one queued reply into audio and sends it to its chat, with no retry."""
    place, bot = reply.place, context.settings.bots[reply.place.bot]
    client = client_for(context.settings, bot.name)

    def admit(tx: Transaction) -> bool:
        """Returns whether the reply may still be sent, counting it against the rate limit."""
        if is_allowed := _may_be_sent(tx, reply):
            count_message(tx, bot, place, client.traits)
        return is_allowed

    def record(tx: Transaction, failure: RingbackError) -> None:
        """Pauses the bot if the provider asked, or tells a direct chat why speaking failed."""
        if isinstance(failure, ServiceFailure):
            if failure.retry_after:
                hold_back(tx, bot, failure.retry_after)
        elif not place.is_group:  # The cause may name the owner's folders.
            post(tx, place, f"I could not say that aloud, because {failure}", task=reply.task)

    if not context.transact(partial(_take, key=reply.key)):
        return
    try:
        audio = speech.speak(reply.text)
        if context.transact(admit) and (message := client.send_voice(place, audio)):
            link = Link(key=link_key(bot.account, place, message), task=reply.task)
            context.transact(lambda tx: tx.put(link))
    except RingbackError as failure:
        log.warning("%s: a result could not be spoken: %s", bot.name, failure)
        context.transact(partial(record, failure=failure))


def _take(tx: Transaction, key: str) -> bool:
    """Deletes a queued voice message, and returns whether it was still there."""
    is_owed = tx.get(SpokenReply, key) is not None
    tx.delete(SpokenReply, key)
    return is_owed


def _may_be_sent(tx: Transaction, reply: SpokenReply) -> bool:
    """Returns whether a reply is recent, its chat is allowed, and no lockdown has voided it."""
    is_fresh = reply.at > tx.now - _STALE_SECONDS
    return is_fresh and may_reach(tx, reply.place) and not is_void(tx, reply.at)

"""A provider's signature vouches for the sender of an event, and not for what it holds."""

from dataclasses import replace

from ringback_runtime.access.origin import Enclosure
from ringback_runtime.channels.chat import LONGEST_ID, Incoming
from ringback_runtime.text.literal import encodable

_FURTHEST_AHEAD_SECONDS = 24 * 3600


def has_sound_ids(incoming: Incoming) -> bool:
    """They become parts of keys, which a store limits."""
    place = incoming.place
    ids = (incoming.id, incoming.sender, incoming.message, incoming.reply_to, incoming.receipt)
    given = filter(None, (*ids, place.chat, place.thread))
    return all(each.isascii() and len(each) <= LONGEST_ID for each in given)


def storable(incoming: Incoming, now: float) -> Incoming:
    """With text that UTF-8 can hold, and a time that a calendar can."""
    return replace(
        incoming,
        at=max(0, min(incoming.at, now + _FURTHEST_AHEAD_SECONDS)),
        sender_name=encodable(incoming.sender_name),
        text=encodable(incoming.text),
        enclosures=[Enclosure(kind=e.kind, text=encodable(e.text)) for e in incoming.enclosures],
        attachments=[
            each.model_copy(update={"name": encodable(each.name), "source": encodable(each.source)})
            for each in incoming.attachments
        ],
    )

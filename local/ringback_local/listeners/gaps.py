"""Tells the owner of a period whose messages may never reach Ringback."""

from datetime import datetime

from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import access_of, direct_chats
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.chat.dedupe import mark_seen, was_seen
from ringback_runtime.delivery.posts import post
from ringback_runtime.settings.bots import Bot
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.transaction import Transaction

NOTED_EVERY_SECONDS = 300
_DAY_SECONDS = 24 * 3600


def last_contact(tx: Transaction, bot: Bot) -> float:
    """Returns when the bot was last noted to be receiving, or 0 if it never was."""
    return float(saved_state(tx, bot).get("contact_at", 0))


def note_contact(runner: ListenerRunner, kept_seconds: float) -> None:
    """Notes that the bot is receiving, and tells the owner if it had not been for too long.

    `kept_seconds` is how long the provider keeps a message that has not been collected.
    """
    bot = runner.bot

    def note(tx: Transaction) -> None:
        last, oldest_kept = last_contact(tx, bot), tx.now - kept_seconds
        if abs(tx.now - last) >= NOTED_EVERY_SECONDS:
            remember(tx, bot, contact_at=str(tx.now))
        if 0 < last < oldest_kept:
            why = f"I was away for longer than {bot.provider.title()} is sure to keep them"
            tell_of_gap(tx, bot, last, oldest_kept, why)

    if not runner.closed.is_set():
        runner.context.transact(note)


def tell_of_gap(
    tx: Transaction, bot: Bot, since: float, until: float, why: str, *, chat: Place | None = None
) -> None:
    """Tells the owner that a period's messages to `chat`, or else to the bot, may have been missed.

    A group is told itself only if the bot has no direct chat. A chat that stays unreadable is
    named at most once a day.
    """
    if chat:
        if was_seen(tx, bot, told := f"gap/{chat.chat}/{tx.now // _DAY_SECONDS:.0f}"):
            return
        mark_seen(tx, bot, told)
    chats, zone = chats_of(tx, bot), zone_of(tx.settings.time_zone)
    direct = [each for each in chats if not each.is_group]
    groups = [each for each in chats if each.is_group]
    if chat is None:
        places, where = direct or groups, "here or in my groups" if direct and groups else "here"
    elif chat.is_group and direct:
        places, where = direct, f"in group {chat.chat}"
    else:
        places, where = [chat], "here"
    # Only minutes are shown, so the end is rounded up.
    start, end = (
        f"{datetime.fromtimestamp(at, zone):%a %-d %b %H:%M}" for at in (since, until + 60)
    )
    for place in places:
        post(
            tx,
            place,
            f"I may have missed messages sent {where} between {start} and {end}: {why}."
            " Send again anything that I did not answer.",
            must_arrive=True,
        )


def chats_of(tx: Transaction, bot: Bot) -> dict[Place, float]:
    """Returns the bot's direct chats and groups, each with the earliest time to fetch from."""
    direct = {place: 0.0 for place in direct_chats(tx) if place.bot == bot.name}
    groups = access_of(tx, bot.name).groups.items()
    return direct | {
        Place(bot=bot.name, chat=id, is_group=True): each.added_at for id, each in groups
    }

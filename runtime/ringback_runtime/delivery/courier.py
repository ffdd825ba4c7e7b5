"""Sends one bot's posts, in order within each chat.

A host runs a bot's two lanes side by side, so that no answer waits for a reaction or an edit that
is on its way. Nor does one wait for a progress message to fall due, or for a rate limit that such
messages used up.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from ringback_runtime.channels.chat import ChatClient, Part
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.context import Context
from ringback_runtime.delivery import ladder, post_layout, post_outcomes
from ringback_runtime.delivery.posts import Piece, Post, may_go_out
from ringback_runtime.delivery.rate_limits import count_message, hold_back, pace_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import file_name
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_RECEIPT, _SEND, _EDIT = range(3)  # Most urgent first.
_REST_GROWTH = 2.5  # Nine edits then last for over 40 minutes.
_LAST_UPDATE = 'I cannot update this again until the task ends. Reply "status" for the latest.'


class Lane(StrEnum):
    """A share of a bot's requests, which go one at a time whatever the other lane is doing."""

    MESSAGES = "messages"
    EDITS = "edits"
    """Edits, and the reactions that acknowledge messages."""

    @classmethod
    def of(cls, post: Post) -> "Lane":
        return cls.MESSAGES if _urgency(post) == _SEND else cls.EDITS


def send_posts(context: Context, name: str, lanes: Collection[Lane] = tuple(Lane)) -> float | None:
    """Sends the named bot's due posts in these lanes, and returns when the next is due, if any."""
    if (bot := context.settings.bots.get(name)) is None:
        return None
    courier = _Courier(context, bot, client_for(context.settings, name))
    while True:
        view = context.read()
        posts = [post for post in _unblocked_posts(view, bot) if Lane.of(post) in lanes]
        set_aside = [post.key for post in posts if post.is_set_aside and not post.file]
        turns = [(courier.due_at(view, post), _urgency(post), post.key) for post in posts]
        if not (due := sorted((urgency, key) for at, urgency, key in turns if at <= view.now)):
            return min((at for at, _, _ in turns), default=None)
        # Reading the queue again after each post would be quadratic. But edits go one at a time,
        # and only when nothing else is due, so that they hold up no new message.
        for key in [key for urgency, key in due if urgency != _EDIT] or [due[0][1]]:
            if courier.deliver(key):
                while set_aside:
                    context.transact(partial(post_outcomes.repeat_now, key=set_aside.pop()))


def _unblocked_posts(view: Transaction, bot: Bot) -> Iterator[Post]:
    """Yields the posts that wait behind no other: receipts, edits, and each chat's next post."""
    taken = set()
    for post in view.skim(Post, bot.name):
        if post.receipt or post.state == "sent":
            yield post
        elif post.place.key not in taken:
            # An upload can fail, or wait out quiet hours, while messages get through.
            is_put_off = post.retries or post.not_before > view.now
            is_passed = post.is_set_aside or (post.file and is_put_off)
            if not (is_passed or post.is_progress):
                taken.add(post.place.key)
            if post.state == "queued":
                yield post


def _urgency(post: Post) -> int:
    """Returns a post's sort order: receipts first, then new messages, then edits."""
    if post.receipt:
        return _RECEIPT
    return _EDIT if post.state == "sent" else _SEND


@dataclass(frozen=True)
class _Attempt:
    """One request to the chat provider, and the function that then records its success."""

    request: Callable[[], str | None]
    """Makes the request, and returns the id of the message if it made one."""
    record: Callable[[Transaction, str | None], None]
    new: Post | None = None
    """The post, if the request sends a new message or file of it."""


@dataclass(frozen=True)
class _Courier:
    """Sends and edits the posts of one bot, and records how each attempt went."""

    context: Context
    bot: Bot
    client: ChatClient

    def due_at(self, tx: Transaction, post: Post) -> float:
        """Returns when a post may next be sent or edited, given retries and rate limits."""
        pace, traits = pace_of(tx, self.bot), self.client.traits
        if post.receipt:
            return max(post.not_before, pace.blocked_until, pace.edits_blocked_until)
        if post.state != "sent":
            leaving = 1 if post.is_progress else 0
            return max(post.not_before, pace.free_at(post.place, traits, leaving=leaving))
        # Where edits are limited, they are spaced ever wider so that they last a long task.
        rest = _REST_GROWTH**post.edits if traits.most_edits and post.is_open else 0
        leaving = 2 if post.is_progress else 1  # For a result and its file, or the next task's.
        free_at = pace.free_at(post.place, traits, leaving=leaving)
        return max(post.not_before + rest, free_at, pace.edits_blocked_until)

    def deliver(self, key: str) -> bool:
        """Makes one attempt at a post's next message, edit or receipt, and records the outcome.

        Returns whether the provider confirmed a new message.
        """
        try:
            if attempt := self.context.transact(partial(self._take, key=key)):
                new = attempt.new
                if new and new.doubts and new.retries > 1:
                    self._require_provider()
                message = attempt.request()
                self.context.transact(lambda tx: attempt.record(tx, message))
                if new and new.file:  # Until now, a crash would have had it sent again.
                    self.context.files.delete(new.file)
                return new is not None
        except ServiceFailure as failure:
            log.warning("%s: %s", self.bot.name, failure)
            self.context.transact(partial(self._record_failure, key=key, failure=failure))
        except Unavailable:
            raise
        except Exception:  # One post must not hold up all those behind it.
            log.exception("%s: a message could not be sent", self.bot.name)
            fault = ServiceFailure("Ringback hit an error of its own; see its log", "unknown")
            self.context.transact(partial(self._record_failure, key=key, failure=fault))
        return False

    def _require_provider(self) -> None:
        """Raises if the provider is down, so that an outage uses up none of a post's repeats."""
        try:
            self.client.check()
        except RingbackError as failure:  # Any other complaint shows that it is up.
            if isinstance(failure, ServiceFailure) and failure.outcome in ("not_sent", "unknown"):
                raise ServiceFailure(str(failure), "not_sent") from None

    def _take(self, tx: Transaction, key: str) -> _Attempt | None:
        """Claims a post and returns the request to make for it, or None if there is none to make.

        Since the queue was read, the post may have been put off, or taken by another courier. A
        post that may no longer go out is deleted.
        """
        post = tx.get(Post, key)
        if post is None or post.state not in ("queued", "sent") or self.due_at(tx, post) > tx.now:
            return None
        is_allowed = may_go_out(tx, post)
        if post.receipt or not is_allowed:
            tx.delete(Post, key)  # A late receipt is no use, so it gets one try.
        if not is_allowed:
            ladder.move_on(tx, key)
            return None
        if post.receipt:
            react = partial(self.client.acknowledge, post.place, post.receipt, post.reaction)
            return _Attempt(react, _no_record)
        return self._take_edit(tx, post) if post.state == "sent" else self._take_send(tx, post)

    def _take_send(self, tx: Transaction, post: Post) -> _Attempt | None:
        """Marks a post as being sent, and returns the request that sends its file or next part."""
        request: Callable[[], str | None]
        if post.file:
            request, is_last = partial(self._upload, post, post.file), True
        elif parts := post_layout.parts_of(post, self.client, tx.redact)[post.parts_sent :]:
            send = partial(self.client.send, post.place)
            part = post_layout.marked_as_repeat(parts[0]) if post.doubts else parts[0]
            request, is_last = partial(_styled_or_plain, send, part), len(parts) == 1
        else:  # It was closed halfway, and its last words now fit in what has been sent.
            post.state = "sent"
            tx.put(post)
            return None
        count_message(tx, self.bot, post.place, self.client.traits)
        post.has_menu = bool(post.buttons) and self.client.traits.buttons == "numbered"
        post_outcomes.begin_sending(tx, post, is_last=is_last)
        record = partial(post_outcomes.record_sent, post, self.bot.account, is_last)
        return _Attempt(request, record, new=post)

    def _take_edit(self, tx: Transaction, post: Post) -> _Attempt | None:
        """Returns the request that edits a sent post to its latest revision, if it can be edited.

        An edit can be repeated safely, so it needs no lease.
        """
        most = self.client.traits.most_edits
        reserved = 1 if post.is_open else 0  # The last edit is kept for closing the post.
        is_used_up = most is not None and post.edits >= most - reserved
        if is_used_up or post.message is None or post.account != self.bot.account:
            post_outcomes.record_edited(post, tx, None)
            return None
        count_message(tx, self.bot, post.place, self.client.traits)
        edit = partial(self.client.edit, post.place, post.message)
        if post.is_progress and post.is_open and post.edits + 1 + reserved == most:
            post = post.model_copy(update={"footer": [Piece(text=_LAST_UPDATE)]})
        part = post_layout.revised_part(post, self.client, tx.redact)
        return _Attempt(
            partial(_styled_or_plain, edit, part), partial(post_outcomes.record_edited, post)
        )

    def _upload(self, post: Post, file: str) -> str | None:
        """Uploads a post's file to its chat, and returns the message's id if there is one."""
        if (content := self.context.files.get(file)) is None:
            raise ServiceFailure("the file is no longer kept", "refused")
        return self.client.upload(post.place, file_name(file), content)

    def _record_failure(self, tx: Transaction, key: str, failure: ServiceFailure) -> None:
        """Records a failed attempt, and pauses the bot if the provider asked for a wait."""
        if failure.retry_after:
            post = tx.get(Post, key)  # A receipt is already deleted.
            is_message = post is not None and Lane.of(post) is Lane.MESSAGES
            hold_back(tx, self.bot, failure.retry_after, only_edits=not is_message)
        post_outcomes.record_failure(tx, key, failure)


def _styled_or_plain(show: Callable[[Part], str], part: Part) -> str:
    """Sends or edits a message with `show`, and again as plain text if its format is refused."""
    try:
        return show(part)
    except ServiceFailure as failure:
        if failure.outcome != "bad_format":
            raise
    return show(post_layout.unstyled(part))


def _no_record(_tx: Transaction, _message: str | None) -> None:
    """Records nothing. It is for receipts, whose outcome is not kept."""

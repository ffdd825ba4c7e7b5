"""Sends one bot's posts, in order within each chat."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ringback_runtime.channels.chat import ChatClient, Part
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.context import Context
from ringback_runtime.delivery import ladder, post_layout, post_outcomes
from ringback_runtime.delivery.posts import Post, may_go_out
from ringback_runtime.delivery.rate_limits import count_message, hold_back, pace_of
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.files import file_name
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_RECEIPT, _SEND, _EDIT = range(3)  # Most urgent first.


def send_posts(context: Context, name: str) -> float | None:
    """Sends all that is due, and returns when more will be."""
    if (bot := context.settings.bots.get(name)) is None:
        return None
    courier = _Courier(context, bot, client_for(context.settings, name))
    while True:
        view = context.read()
        posts = _behind_no_other(view, bot)
        turns = [(courier.due_at(view, post), _urgency(post), post.key) for post in posts]
        if not (due := sorted((urgency, key) for at, urgency, key in turns if at <= view.now)):
            return min((at for at, _, _ in turns), default=None)
        # Reading the queue again after each would be quadratic. But an edit holds up nothing new.
        for key in [key for urgency, key in due if urgency != _EDIT] or [due[0][1]]:
            courier.deliver(key)


def _behind_no_other(view: Transaction, bot: Bot) -> Iterator[Post]:
    taken = set()
    for post in view.skim(Post, bot.name):
        if post.receipt or post.state == "sent":
            yield post
        elif post.place.key not in taken:
            if not (post.file and post.retries):  # An upload can fail while messages get through.
                taken.add(post.place.key)
            if post.state == "queued":
                yield post


def _urgency(post: Post) -> int:
    return _RECEIPT if post.receipt else _EDIT if post.state == "sent" else _SEND


@dataclass(frozen=True)
class _Errand:
    request: Callable[[], str | None]
    """Returns the id of the message, if it made one."""
    record: Callable[[Transaction, str | None], None]


@dataclass(frozen=True)
class _Courier:
    context: Context
    bot: Bot
    client: ChatClient

    def due_at(self, tx: Transaction, post: Post) -> float:
        pace, traits = pace_of(tx, self.bot), self.client.traits
        if post.receipt:
            return max(post.not_before, pace.blocked_until)
        if post.state != "sent":
            return max(post.not_before, pace.free_at(post.place, traits))
        # So that its few edits last a long task.
        rest = 2**post.edits if traits.most_edits and post.is_open else 0
        return max(post.not_before + rest, pace.free_at(post.place, traits, leaving=1))

    def deliver(self, key: str) -> None:
        try:
            if errand := self.context.transact(partial(self._take, key=key)):
                message = errand.request()
                self.context.transact(lambda tx: errand.record(tx, message))
        except ServiceFailure as failure:
            log.warning("%s: %s", self.bot.name, failure)
            self.context.transact(partial(self._record_failure, key=key, failure=failure))
        except Unavailable:
            raise
        except Exception:  # One post must not hold up all those behind it.
            log.exception("%s: a message could not be sent", self.bot.name)
            fault = ServiceFailure("Ringback hit an error of its own; see its log", "unknown")
            self.context.transact(partial(self._record_failure, key=key, failure=fault))

    def _take(self, tx: Transaction, key: str) -> _Errand | None:
        """Since the queue was read, its turn may have moved, or another courier taken it."""
        post = tx.get(Post, key)
        if post is None or post.state not in ("queued", "sent") or self.due_at(tx, post) > tx.now:
            return None
        is_welcome = may_go_out(tx, post)
        if post.receipt or not is_welcome:
            tx.delete(Post, key)  # A late receipt is no use, so it gets one try.
        if not is_welcome:
            ladder.move_on(tx, key)
            return None
        if post.receipt:
            return _Errand(partial(self.client.acknowledge, post.place, post.receipt), _no_record)
        return self._take_edit(tx, post) if post.state == "sent" else self._take_send(tx, post)

    def _take_send(self, tx: Transaction, post: Post) -> _Errand | None:
        request: Callable[[], str | None]
        if post.file:
            request, is_last = partial(self._upload, post, post.file), True
        elif parts := post_layout.parts_of(post, self.client, tx.redact)[post.parts_sent :]:
            send = partial(self.client.send, post.place)
            request, is_last = partial(_styled_or_plain, send, parts[0]), len(parts) == 1
        else:  # It was closed halfway, and its last words now fit in what has been sent.
            post.state = "sent"
            tx.put(post)
            return None
        count_message(tx, self.bot, post.place, self.client.traits)
        post_outcomes.begin_sending(tx, post, is_last=is_last)
        record = partial(post_outcomes.record_sent, post, self.bot.account, is_last)
        return _Errand(request, record)

    def _take_edit(self, tx: Transaction, post: Post) -> _Errand | None:
        """An edit can be repeated safely, so it needs no lease."""
        most = self.client.traits.most_edits
        is_used_up = most is not None and post.edits >= most - post.is_open  # Keeps the last one.
        if is_used_up or post.message is None or post.account != self.bot.account:
            post_outcomes.record_edited(post, tx, None)
            return None
        count_message(tx, self.bot, post.place, self.client.traits)
        edit = partial(self.client.edit, post.place, post.message)
        part = post_layout.revised_part(post, self.client, tx.redact)
        return _Errand(
            partial(_styled_or_plain, edit, part), partial(post_outcomes.record_edited, post)
        )

    def _upload(self, post: Post, file: str) -> None:
        if (content := self.context.files.get(file)) is None:
            raise ServiceFailure("the file is no longer kept", "refused")
        self.client.upload(post.place, file_name(file), content)
        self.context.files.delete(file)

    def _record_failure(self, tx: Transaction, key: str, failure: ServiceFailure) -> None:
        if failure.retry_after:
            hold_back(tx, self.bot, failure.retry_after)
        post_outcomes.record_failure(tx, key, failure)


def _styled_or_plain(show: Callable[[Part], str], part: Part) -> str:
    try:
        return show(part)
    except ServiceFailure as failure:
        if failure.outcome != "bad_format":
            raise
    return show(post_layout.unstyled(part))


def _no_record(_tx: Transaction, _message: str | None) -> None:
    pass

"""What becomes of a post after each attempt at it.

A message that surely did not arrive is tried until it does. One that may have is not sent again,
and the chat is told, until it surely has been, how to ask for it. An approval is first sent a few
more times: two copies do no harm, and none would leave a task hanging.
"""

from ringback_runtime import audit
from ringback_runtime.channels.http import FILE_SECONDS, ServiceFailure
from ringback_runtime.delivery import ladder, posts
from ringback_runtime.delivery.notices import mark_read
from ringback_runtime.delivery.posts import Link, Post, link_key
from ringback_runtime.delivery.spoken_replies import follow_with_speech
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

_RETRY_SECONDS = (1, 2, 5, 15, 30, 60)
_LEASE_SECONDS = 3 * FILE_SECONDS
_BETWEEN_EDITS_SECONDS = 2
_BRIEF_PAUSE_SECONDS = 10  # Being asked to wait no longer than this is not a failure.


def begin_sending(tx: Transaction, post: Post, *, is_last: bool) -> None:
    post.state, post.is_on_last_part = "sending", is_last
    tx.put(post)
    set_timer(tx, Due.POST_LEASE, post.key, tx.now + _LEASE_SECONDS)


def record_sent(
    as_sent: Post, account: str, is_last: bool, tx: Transaction, message: str | None
) -> None:
    post = tx.require(Post, as_sent.key)
    post.account, post.parts_sent = account, as_sent.parts_sent + 1
    post.state = "sent" if is_last else "queued"
    post.has_been_shown |= is_last
    clear_timer(tx, Due.POST_LEASE, post.key)
    if is_last and post.notice:
        mark_read(tx, post.notice)
        follow_with_speech(tx, post)
    if is_last and post.approval and as_sent.is_open:
        offered = "".join(piece.text for piece in as_sent.footer)
        audit.record(
            tx, "shown", post.place.chat_key, offered, task=post.task, approval=post.approval
        )
    _record_shown(tx, post, as_sent, message)


def record_edited(as_edited: Post, tx: Transaction, message: str | None) -> None:
    post = tx.require(Post, as_edited.key)
    post.edits += message is not None
    _record_shown(tx, post, as_edited, message)


def record_failure(tx: Transaction, key: str, failure: ServiceFailure) -> None:
    if (post := tx.get(Post, key)) is None:
        return
    clear_timer(tx, Due.POST_LEASE, key)
    post.problem = str(failure)
    post.has_been_shown |= post.is_offered and failure.outcome == "unknown"
    if post.state != "sent" and not 0 < (failure.retry_after or 0) <= _BRIEF_PAUSE_SECONDS:
        ladder.move_on(tx, key)
    if _deserves_retry(post, failure):
        wait = failure.retry_after or _RETRY_SECONDS[min(post.retries, len(_RETRY_SECONDS) - 1)]
        post.retries, post.not_before = post.retries + 1, tx.now + wait
        post.state = "sent" if post.state == "sent" else "queued"
        tx.put(post)
    elif post.state == "sent":
        record_edited(post, tx, None)
    else:
        post.state = "unknown" if failure.outcome == "unknown" else "failed"
        post.body, post.not_before = [], tx.now
        tx.put(post)
        if post.if_lost:
            warning = f"{post.if_lost} ({failure}.)"
            posts.post(tx, post.place, warning, task=post.task, must_arrive=True)


def lose_track_of_post(tx: Transaction, key: str) -> None:
    post = tx.get(Post, key)
    if post and post.state == "sending":
        record_failure(tx, key, ServiceFailure("Ringback stopped while sending it", "unknown"))


def _deserves_retry(post: Post, failure: ServiceFailure) -> bool:
    if failure.outcome == "unknown":
        is_harmless = post.state == "sent" or post.approval is not None
        return post.must_arrive or (is_harmless and post.retries < len(_RETRY_SECONDS))
    return failure.outcome in ("not_sent", "unauthorised")


def _record_shown(tx: Transaction, post: Post, as_shown: Post, message: str | None) -> None:
    is_linked = post.task or post.approval or as_shown.buttons
    if message and message != post.message and post.account and is_linked:
        key, choices = link_key(post.account, post.place, message), as_shown.buttons
        says = [button.says for button in choices]
        tx.put(Link(key=key, task=post.task, approval=post.approval, choices=says, made_at=tx.now))
    post.message = message or post.message
    post.revision_shown, post.retries, post.problem = as_shown.revision, 0, ""
    is_resting = post.is_open and post.state == "sent"
    post.not_before = tx.now + _BETWEEN_EDITS_SECONDS if is_resting else 0
    if post.is_open or post.listings():
        tx.put(post)
    else:
        tx.delete(Post, post.key)

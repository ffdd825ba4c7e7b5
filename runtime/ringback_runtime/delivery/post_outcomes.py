"""Records what becomes of a post after each attempt to send or edit it.

A message that surely did not arrive is tried until it does. One that may have arrived is not sent
again. The chat is told how to ask for it, and that warning is repeated until it surely arrives. An
approval is first sent a few more times: two copies do no harm, and none would leave a task hanging.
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
    """Marks a post as being sent, under a lease in case the sender dies."""
    post.state, post.is_on_last_part = "sending", is_last
    tx.put(post)
    set_timer(tx, Due.POST_LEASE, post.key, tx.now + _LEASE_SECONDS)


def record_sent(
    as_sent: Post, account: str, is_last: bool, tx: Transaction, message: str | None
) -> None:
    """Records that one message of a post was sent. `as_sent` is the post as it was at that time.

    After the last message, the post's notice counts as read and its approval is audited as shown.
    """
    post = tx.require(Post, as_sent.key)
    post.account, post.parts_sent = account, as_sent.parts_sent + 1
    post.state = "sent" if is_last else "queued"
    if is_last:
        post.has_been_shown = True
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
    """Records that a post's revision needs no more editing.

    `message` is None if no edit was made.
    """
    post = tx.require(Post, as_edited.key)
    if message is not None:
        post.edits += 1
    _record_shown(tx, post, as_edited, message)


def record_failure(tx: Transaction, key: str, failure: ServiceFailure) -> None:
    """Records a failed attempt at a post, and either sets a retry or gives up.

    A notice that waited on the post moves on to its next channel, unless the provider asked for
    only a brief pause.
    """
    if (post := tx.get(Post, key)) is None:
        return
    clear_timer(tx, Due.POST_LEASE, key)
    post.problem = str(failure)
    if post.is_offered and failure.outcome == "unknown":
        post.has_been_shown = True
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


def mark_post_unknown(tx: Transaction, key: str) -> None:
    """Records an unknown outcome for a post whose sender died while sending it."""
    post = tx.get(Post, key)
    if post and post.state == "sending":
        record_failure(tx, key, ServiceFailure("Ringback stopped while sending it", "unknown"))


def _deserves_retry(post: Post, failure: ServiceFailure) -> bool:
    """Returns whether to try a post again, which depends on whether it may have arrived."""
    if failure.outcome == "unknown":
        is_harmless = post.state == "sent" or post.approval is not None
        return post.must_arrive or (is_harmless and post.retries < len(_RETRY_SECONDS))
    return failure.outcome in ("not_sent", "unauthorised")


def _record_shown(tx: Transaction, post: Post, as_shown: Post, message: str | None) -> None:
    """Records which revision of a post the chat shows, and deletes the post if it is finished.

    A new message gets a `Link`, so that a reply can be traced to its task, approval or buttons.
    """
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

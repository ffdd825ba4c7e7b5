"""Records what becomes of a post after each attempt to send or edit it.

A message that surely did not arrive is tried until it does. One that may have arrived is sent
again, marked as a possible repeat. A provider can show every copy and confirm none, so repeats are
few and ever further apart. If they run out, or it is refused, the chat is told how to ask for it.
"""

from ringback_runtime import audit
from ringback_runtime.channels.http import FILE_SECONDS, REQUEST_SECONDS, ServiceFailure
from ringback_runtime.delivery import ladder, posts
from ringback_runtime.delivery.notices import mark_read
from ringback_runtime.delivery.post_layout import REPEAT_MARK
from ringback_runtime.delivery.posts import Link, Post, link_key
from ringback_runtime.delivery.spoken_replies import follow_with_speech
from ringback_runtime.store.files import file_name
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

_RETRY_SECONDS = (1, 2, 5, 15, 30, 60)
_REPEAT_SECONDS = (2, 15, 120, 900, 3600, 3 * 3600, 6 * 3600, 14 * 3600)  # A day in all.
_REPEATS_OF_A_REPLY = 2
_MESSAGE_LEASE_SECONDS = 4.5 * REQUEST_SECONDS
_FILE_LEASE_SECONDS = 3 * FILE_SECONDS
_BETWEEN_EDITS_SECONDS = 2
_BRIEF_PAUSE_SECONDS = 10  # Being asked to wait no longer than this is not a failure.


def begin_sending(tx: Transaction, post: Post, *, is_last: bool) -> None:
    """Marks a post as being sent, under a lease in case the sender dies."""
    post.state, post.is_on_last_part = "sending", is_last
    tx.put(post)
    lease = _FILE_LEASE_SECONDS if post.file else _MESSAGE_LEASE_SECONDS
    set_timer(tx, Due.POST_LEASE, post.key, tx.now + lease)


def record_sent(
    as_sent: Post, account: str, is_last: bool, tx: Transaction, message: str | None
) -> None:
    """Records that one message of a post was sent. `as_sent` is the post as it was at that time.

    After the last message, the post's notice counts as read and its approval is audited as shown.
    """
    post = tx.require(Post, as_sent.key)
    post.account, post.parts_sent = account, as_sent.parts_sent + 1
    post.state, post.doubts = "sent" if is_last else "queued", 0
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
    if post.state != "sent" and failure.outcome == "unknown":
        post.doubts += 1
        if post.file and post.doubts == 1:  # A file has no text to carry the mark.
            words = f"I am sending {file_name(post.file)} again, in case it did not reach you."
            posts.post(tx, post.place, f"{REPEAT_MARK} {words}", task=post.task)
    if wait := _wait_before_retry(post, failure):
        if failure.retry_after:
            wait = max(wait, failure.retry_after) if post.doubts else failure.retry_after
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


def repeat_now(tx: Transaction, key: str) -> None:
    """Makes a post that was set aside due at once, since its provider is taking messages again."""
    post = tx.get(Post, key)
    if post and post.is_set_aside:
        post.retries, post.not_before = 0, 0
        tx.put(post)


def _wait_before_retry(post: Post, failure: ServiceFailure) -> float | None:
    """Returns the seconds until a post is tried again, or None if it is given up."""
    if failure.outcome in ("not_sent", "unauthorised"):
        return _RETRY_SECONDS[min(post.retries, len(_RETRY_SECONDS) - 1)]
    if failure.outcome != "unknown":
        return None
    if post.state == "sent":  # An edit shows nothing twice.
        return _RETRY_SECONDS[post.retries] if post.retries < len(_RETRY_SECONDS) else None
    return _REPEAT_SECONDS[post.doubts - 1] if post.doubts <= _most_repeats(post) else None


def _most_repeats(post: Post) -> int:
    """Returns how often each of a post's messages may be repeated while it is in doubt."""
    if post.must_arrive or post.notice or post.if_lost or post.file or post.announces_lockdown:
        return len(_REPEAT_SECONDS)
    # A stranger's codes are counted, and a second progress message would leave the first stale.
    return 0 if post.pairing_code or post.is_open else _REPEATS_OF_A_REPLY


def _record_shown(tx: Transaction, post: Post, as_shown: Post, message: str | None) -> None:
    """Records which revision of a post the chat shows, and deletes the post if it is finished.

    A new message gets a `Link`, so that a reply can be traced to its task, approval or buttons.
    """
    is_linked = post.task or post.approval or post.desk_session or as_shown.buttons
    if message and message != post.message and post.account and is_linked:
        key, choices = link_key(post.account, post.place, message), as_shown.buttons
        # A number in reply to progress is for the agent, unless a menu offered it as Stop.
        says = [button.says for button in choices if post.has_menu or not post.is_progress]
        about = post.model_dump(include={"task", "approval", "desk_session"})
        tx.put(Link(key=key, **about, choices=says, has_file=bool(post.file), made_at=tx.now))
    post.message = message or post.message
    post.revision_shown, post.retries, post.problem = as_shown.revision, 0, ""
    is_resting = post.is_open and post.state == "sent"
    post.not_before = tx.now + _BETWEEN_EDITS_SECONDS if is_resting else 0
    if post.is_open or post.listings():
        tx.put(post)
    else:
        tx.delete(Post, post.key)

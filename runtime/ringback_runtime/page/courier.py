"""Delivers posts to the owner's page, by turning them into lines of its feed.

Each post takes one commit, so none is lost or shown twice. A closed page alerts nobody, so a line
settles its notice only once it has been on a screen, and escalation to other channels does not wait
for a page that nobody is watching.
"""

from functools import partial

from ringback_runtime.access.origin import PAGE
from ringback_runtime.context import Context
from ringback_runtime.delivery import ladder, post_outcomes
from ringback_runtime.delivery.notices import Notice, notice_key
from ringback_runtime.delivery.posts import Post, may_go_out
from ringback_runtime.page.feed import Line, Role, is_watched, put_line, trim_feed
from ringback_runtime.store.transaction import Transaction


def show_posts(context: Context) -> float | None:
    """Puts each due post into the page's feed, and returns when the next is due."""
    while posts := list((view := context.read()).scan(Post, PAGE.bot)):
        if not (due := [post for post in posts if post.not_before <= view.now]):
            return min(post.not_before for post in posts)
        for post in due:
            context.transact(partial(_show, key=post.key))
        trim_feed(context)
    return None


def _show(tx: Transaction, key: str) -> None:
    """Adds or updates the line for one post, or deletes a new post that may not be sent."""
    post = tx.get(Post, key)
    if post is None or not post.listings():
        return
    is_new, is_welcome = post.state != "sent", may_go_out(tx, post)
    if is_new and not (is_welcome and is_watched(tx)):
        ladder.move_on(tx, key)
    if is_new and not is_welcome:
        tx.delete(Post, key)
        return
    message = post.message or key
    notice = tx.get(Notice, post.notice) if post.notice else None
    if notice and notice.about == "alert":
        post.notice = None  # A stolen browser could otherwise call off the alert about itself.
    if is_new or tx.get(Line, message):
        same = ("body", "footer", "buttons", "file", "task", "approval", "is_open", "notice")
        line = Line(key=message, at=tx.now, **{name: getattr(post, name) for name in same})
        line.role = _role_of(post)
        put_line(tx, line)
    post.notice = None
    if is_new:
        post_outcomes.record_sent(post, tx.settings.chats[PAGE.bot].account, True, tx, message)
    else:
        post_outcomes.record_edited(post, tx, message)


def _role_of(post: Post) -> Role | None:
    """Returns whether a post is a task's progress or its result. News of a pull request is not."""
    key = post.notice or ""
    if key.startswith(notice_key("result", "")) and not key.endswith(".pull_request"):
        return "result"
    return "progress" if post.is_progress else None

"""Sends a chat its pairing code, and once it is paired, a welcome and any pending approvals."""

from itertools import islice

from ringback_runtime.access.origin import Place
from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.store.transaction import Transaction

_MOST_SHOWN = 10


def send_code(tx: Transaction, place: Place, code: str) -> None:
    """Tells an unpaired sender the command that the owner must run to pair them."""
    command = Piece(text=f"ringback pair {code}", style="code")
    words = (
        "This chat is not paired, so I have not read that. If I am yours, run this on my machine:\n"
    )
    post(tx, place, words, command, pairing_code=code)


def welcome(tx: Transaction, place: Place) -> None:
    """Greets a newly paired chat, and shows it the pending approval requests."""
    post(tx, place, 'Paired. Tell me what you would like done, or send "help".')
    show_pending_approvals(tx, place)


def show_pending_approvals(tx: Transaction, place: Place) -> None:
    """Posts the pending approval requests to a chat, up to ten of them."""
    for approval in islice(tx.scan(Approval, "pending"), _MOST_SHOWN):
        chat_posts.show(tx, approval, place)


def mention_pending_approvals(tx: Transaction, place: Place) -> None:
    """Tells a chat that an approval request is pending, if one is, without showing it.

    This takes only one write, so one commit can tell many chats.
    """
    if next(tx.scan(Approval, "pending"), None):
        post(
            tx,
            place,
            'A request is waiting for you. Send "approvals" to see why.',
            must_arrive=True,
        )

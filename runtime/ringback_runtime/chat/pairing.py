"""What a sender is told before they are paired, and just after."""

from itertools import islice

from ringback_runtime.access.origin import Place
from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.store.transaction import Transaction

_MOST_SHOWN = 10


def send_code(tx: Transaction, place: Place, code: str) -> None:
    command = Piece(text=f"ringback pair {code}", style="code")
    words = (
        "This chat is not paired, so I have not read that. If I am yours, run this on my machine:\n"
    )
    post(tx, place, words, command, pairing_code=code)


def welcome(tx: Transaction, place: Place) -> None:
    post(tx, place, 'Paired. Tell me what you would like done, or send "help".')
    show_what_waits(tx, place)


def show_what_waits(tx: Transaction, place: Place) -> None:
    for approval in islice(tx.scan(Approval, "pending"), _MOST_SHOWN):
        chat_posts.show(tx, approval, place)


def mention_what_waits(tx: Transaction, place: Place) -> None:
    """One write, for a commit that may tell many chats."""
    if next(tx.scan(Approval, "pending"), None):
        post(
            tx,
            place,
            'A request is waiting for you. Send "approvals" to see why.',
            must_arrive=True,
        )

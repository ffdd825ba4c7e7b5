"""Sends security alerts everywhere that the owner can be told something in private."""

from ringback_runtime.access.senders import alerting_chats, direct_chats, text_message_place
from ringback_runtime.delivery.notices import new_notice, ring_at
from ringback_runtime.delivery.posts import post
from ringback_runtime.delivery.pushes import push
from ringback_runtime.store.transaction import Transaction

_CHAT_GETS_SECONDS = 60


def alert(
    tx: Transaction,
    subject: str,
    text: str,
    *,
    call: str | None = None,
    advice: str = "",
    is_always_rung: bool = False,
) -> None:
    """Sends a security alert to each direct chat, by push and by text, and arranges a call.

    Reaching a chat cancels the call, unless `is_always_rung`. `call` is the call that caused the
    alert, on which it is not announced. Only the chats get `advice`.
    """
    waits = alerting_chats(tx) and not is_always_rung
    notice = new_notice(tx, "alert", subject, text, hidden_from=call, is_urgent=True)
    ring_at(tx, notice, tx.now + (_CHAT_GETS_SECONDS if waits else 0))
    for place in direct_chats(tx):
        settled = None if is_always_rung else notice.key
        post(tx, place, f"{text} {advice}", notice=settled, must_arrive=True)
    push(tx, notice)
    if number := text_message_place(tx):
        post(tx, number, text, must_arrive=True)

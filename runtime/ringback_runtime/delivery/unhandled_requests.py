"""Makes sure that the owner is rung about a spoken request that Ringback did not deal with.

People ask for work and hang up at once. So an apology is committed with the request, and taken back
when the request has been met. Whatever goes wrong in between, the owner is rung.
"""

from ringback_runtime.calls.call import Call
from ringback_runtime.delivery.notices import Notice, notice_key, ring_at
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.wording import sentence, shortened


def unmet_key(call: Call) -> str:
    """Returns the key of the notice that apologises for this call's unhandled request."""
    return notice_key("unmet", call.key)


def note_unmet(tx: Transaction, call: Call, *, give_until: float) -> None:
    """Saves an apology for the call's latest request, to be rung if it is unmet at `give_until`."""
    if call.browser or not (call.authorised and call.request):
        return
    asked = sentence(shortened(call.request, 200))
    notice = Notice(
        key=unmet_key(call),
        about="unmet",
        subject=call.key,
        text=f"I couldn't do the last thing that you asked. You said: {asked} Please ask again.",
        due_at=give_until,
        ring_at=give_until,
        number=call.number,
        hidden_from=call.key,
        is_urgent=True,
    )
    if call.state == "ended":
        ring_at(tx, notice, max(tx.now, give_until))
    else:
        tx.put(notice)  # Ringing is looked into when the call ends.


def note_met(tx: Transaction, call: Call) -> None:
    """Deletes the apology for the call's latest request, which has now been dealt with."""
    tx.delete(Notice, unmet_key(call))

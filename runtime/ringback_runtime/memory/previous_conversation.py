"""Gives a call's model the end of the conversation that led to it."""

from itertools import islice

from ringback_runtime.calls.call import Call
from ringback_runtime.calls.transcript import Earlier, history_of
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.wording import shortened
from ringback_runtime.utterances import Utterance

_MOST_CARRIED = 3
_LAST_UTTERANCES, _LONGEST_UTTERANCE = 8, 300


def carry_over(tx: Transaction, call: Call, earlier: Earlier, from_call: str | None) -> None:
    """Gives an authorised call's model the request that led to this call.

    The last lines of `from_call`, the call on which that was asked, go with it.
    """
    if not call.authorised:
        return
    earlier.call_ended_with = _end_of(tx, from_call) if from_call else []
    history = history_of(tx, call)
    if earlier not in (Earlier(), *history.earlier):
        history.earlier = [*history.earlier, earlier][-_MOST_CARRIED:]
        tx.put(history)


def carry_over_last_call(tx: Transaction, call: Call) -> None:
    """Gives a call's model the last lines of the most recent other authorised call."""
    others = (each for each in tx.scan(Call, "authorised", descending=True) if each.key != call.key)
    if last := next(others, None):
        history = history_of(tx, call)
        history.last_call_ended_with = _end_of(tx, last.key)
        tx.put(history)


def _end_of(tx: Transaction, call: str) -> list[str]:
    """Returns the last few lines of a call's transcript, each as "speaker: text".

    It returns none unless the call was authorised and is over.
    """
    last = islice(tx.scan(Utterance, call, descending=True), _LAST_UTTERANCES)
    return [
        f"{each.speaker}: {shortened(each.text, _LONGEST_UTTERANCE)}"
        for each in reversed(list(last))
        if each.is_recallable
    ]

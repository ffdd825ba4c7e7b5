"""Serves the page's list of calls, and what was said on each."""

import heapq
from itertools import islice
from typing import Any

from pydantic import Field

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.actions.action import Arguments
from ringback_runtime.calls.call import Call
from ringback_runtime.utterances import Utterance

_MOST_LISTED = 50


# The body of a request that names a call.
class WhichCall(Arguments):
    call: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")


def list_calls(page: PageRequest) -> dict[str, Any]:
    """Returns a summary of each of the latest calls, newest first."""
    view = page.read()
    listings = (view.scan(Call, name, descending=True) for name in ("authorised", "unauthorised"))
    newest_first = heapq.merge(*listings, key=lambda call: -call.started_at)
    return {"calls": [_outline(call) for call in islice(newest_first, _MOST_LISTED)]}


def show_call(page: PageRequest) -> dict[str, Any]:
    """Returns one call's summary and its transcript."""
    view = page.read()
    call = view.require(Call, page.body(WhichCall).call)
    said = [each.model_dump(include={"speaker", "text"}) for each in view.scan(Utterance, call.key)]
    return _outline(call) | {"said": said}


def _outline(call: Call) -> dict[str, Any]:
    """Returns the summary of a call that the page shows in its list."""
    return call.model_dump(include={"key", "number", "state", "started_at"}) | {
        "kind": "practice" if call.browser else call.direction,
        "trust": call.trust.name.lower(),
    }


OPERATIONS: Operations = {"calls": list_calls, "call": show_call}

"""The page's list of calls, and what was said on each."""

import heapq
from itertools import islice
from typing import Any

from pydantic import Field

from ringback_handlers.page.request import PageRequest
from ringback_runtime.actions.action import Arguments
from ringback_runtime.calls.call import Call
from ringback_runtime.utterances import Utterance

_MOST_LISTED = 50


class WhichCall(Arguments):
    call: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")


def list_calls(visit: PageRequest) -> dict[str, Any]:
    view = visit.read()
    listings = (view.scan(Call, name, descending=True) for name in ("authorised", "unauthorised"))
    newest_first = heapq.merge(*listings, key=lambda call: -call.started_at)
    return {"calls": [_outline(call) for call in islice(newest_first, _MOST_LISTED)]}


def show_call(visit: PageRequest) -> dict[str, Any]:
    view = visit.read()
    call = view.require(Call, visit.body(WhichCall).call)
    said = [each.model_dump(include={"speaker", "text"}) for each in view.scan(Utterance, call.key)]
    return _outline(call) | {"said": said}


def _outline(call: Call) -> dict[str, Any]:
    return call.model_dump(include={"key", "number", "state", "started_at"}) | {
        "kind": "practice" if call.browser else call.direction,
        "trust": call.trust.name.lower(),
    }

"""Serves the practice phone, on which the owner tries a call in the browser.

The page takes Twilio's place: it calls the `gather` handlers, and follows their TwiML.
"""

from typing import Any
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from pydantic import Field

from ringback_handlers.events import HttpReply
from ringback_handlers.page.calls import WhichCall
from ringback_handlers.page.request import Operations, PageRequest
from ringback_handlers.phone import calls, gather
from ringback_handlers.phone.webhook import Webhook
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import start_practice_call
from ringback_runtime.channels import twilio
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.utterances import Utterance

_HANDLERS = {
    twilio.GATHER_PATH: gather.take_input,
    twilio.PLAYED_PATH: gather.continue_script,
    twilio.HOLD_PATH: gather.hold,
}


# What the caller pressed or said on a practice call.
class _Answer(WhichCall):
    next: str = Field(max_length=500)
    """The URL that the last TwiML named."""
    keys: str = ""
    speech: str = ""


def dial(page: PageRequest) -> dict[str, Any]:
    """Starts a practice call, and returns its key and what Ringback says first."""
    opened: list[Call] = []

    def connect(tx: Transaction) -> Call:
        briefed = calls.may_brief(page.context, is_attested=False)
        if (call := start_practice_call(tx, page.admit(tx), briefed=briefed)) is None:
            raise RingbackError("every line is busy")
        opened.append(call)
        return call

    reply = calls.open_leg(page.context, page.host, connect)
    return {"call": opened[-1].key, **_read_twiml(reply)}


def answer(page: PageRequest) -> dict[str, Any]:
    """Passes the caller's keys or speech to a practice call, and returns Ringback's reply."""
    given = page.body(_Answer)
    path, _, query = given.next.partition("?")
    handle = next((each for end, each in _HANDLERS.items() if path.endswith(end)), None)
    if handle is None:
        raise RingbackError("the call has no such step")
    form = {"Digits": given.keys, "SpeechResult": given.speech}
    webhook = _webhook(page, given.call, form, leg=dict(parse_qsl(query)).get("leg", ""))
    before = page.read().require(Call, given.call).utterances
    heard = _read_twiml(handle(webhook, page.context, page.host))
    first = page.context.read().get(Utterance, f"{given.call}:{before + 1}")
    # As it was transcribed, since what was typed may be the PIN.
    return heard | {"you_said": first.text if first and first.speaker == "caller" else ""}


def hang_up(page: PageRequest) -> None:
    """Ends this browser's practice call."""
    calls.end(_webhook(page, page.body(WhichCall).call, {}), page.context)


def _webhook(page: PageRequest, key: str, form: dict[str, str], **query: str) -> Webhook:
    """Builds the webhook that Twilio would send, if this browser placed the practice call.

    That check takes the place of Twilio's signature.
    """
    view = page.read()
    call = view.get(Call, key)
    if not (call and call.browser and call.browser.sender == page.admit(view).sender):
        raise RingbackError("this browser is not on that call")
    return Webhook(key, form, query)


def _read_twiml(reply: HttpReply) -> dict[str, Any]:
    """Converts TwiML to JSON for the page: what is said, the next URL, and how to listen."""
    twiml = ElementTree.fromstring(reply.body)
    listening, redirect = twiml.find("Gather"), twiml.findtext("Redirect")
    heard = {"said": " ".join(each.text or "" for each in twiml.iter("Say"))}
    if listening is None:
        return heard | {"next": redirect}
    return heard | {
        "next": listening.get("action"),
        "listening": {
            "seconds": int(listening.attrib["timeout"]),
            "finish_key": listening.get("finishOnKey"),
            "follows_notice": twiml.find("Say") is not None,
        },
    }


OPERATIONS: Operations = {"dial": dial, "answer": answer, "hang-up": hang_up}

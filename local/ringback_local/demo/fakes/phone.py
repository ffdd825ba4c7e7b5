"""Simulates phone calls: it follows TwiML as Twilio would, and lets a script play the caller."""

import json
import re
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from ringback_local.demo.fakes.twilio_api import (
    ACCOUNT_SID,
    OWNER_NUMBER,
    TWILIO_NUMBER,
    PlacedCall,
    new_call_sid,
)
from ringback_local.demo.fakes.wire import PUBLIC_URL, Socket, SocketClosed, Wire
from ringback_runtime.channels.twilio import STATUS_PATH, VOICE_PATH
from ringback_runtime.errors import RingbackError

_LONGEST_SAY = 4096
_POLL_SECONDS = 0.05


class Phone:
    """The owner's simulated phone, which can ring Ringback and answer its calls.

    `speaking_rate` is how many characters Twilio's voice says a second. `on_speech` is given each
    thing that Ringback says. `patience_seconds` is how long `hear` waits by default.
    """

    def __init__(
        self,
        wire: Wire,
        speaking_rate: float,
        on_speech: Callable[[str], object] = len,
        *,
        patience_seconds: float = 30,
    ) -> None:
        self.wire = wire
        self.speaking_rate = speaking_rate
        self.on_speech = on_speech
        self.patience_seconds = patience_seconds

    def dial(self, number: str = OWNER_NUMBER, **fields: str) -> "SimulatedCall":
        """Rings Ringback from this number. `fields` are added to each of the call's webhooks."""
        form = {"CallSid": new_call_sid(), "From": number, "To": TWILIO_NUMBER, **fields}
        call = self._new_call(form | {"Direction": "inbound"}, PUBLIC_URL + STATUS_PATH)
        call.fetch(PUBLIC_URL + VOICE_PATH, CallStatus="ringing")
        return call

    def answer(self, placed: PlacedCall, *, by: str = "human") -> "SimulatedCall":
        """Picks up a call from Ringback. `by` is what Twilio's voicemail detection reports."""
        call = self._ringing(placed)
        call.fetch(placed.url, **({"AnsweredBy": by} if placed.detects_machine else {}))
        return call

    def ignore(self, placed: PlacedCall) -> None:
        """Lets a call from Ringback ring out, and reports that there was no answer."""
        self._ringing(placed).post(placed.status_url, CallStatus="no-answer")

    def _ringing(self, placed: PlacedCall) -> "SimulatedCall":
        """Returns a new, unanswered call for one that Ringback has placed."""
        form = {"CallSid": placed.sid, "From": TWILIO_NUMBER, "To": placed.to}
        return self._new_call(form | {"Direction": "outbound-api"}, placed.status_url)

    def _new_call(self, form: dict[str, str], status_url: str) -> "SimulatedCall":
        """Creates the object for a call. A subclass overrides this to make another kind."""
        return SimulatedCall(self, form, status_url)


class SimulatedCall:
    """One call, which plays Twilio's part towards Ringback, with text in place of speech."""

    def __init__(self, phone: Phone, form: dict[str, str], status_url: str) -> None:
        self.sid = form["CallSid"]
        self.everything_said = ""
        self.rejection: str | None = None
        """The reason that Ringback gave, if it rejected the call."""
        self.is_over = False
        self.socket: Socket | None = None
        self.verb = Element("None")
        """The TwiML verb in progress, which is a <Gather> or a <Connect>."""
        self._phone = phone
        self._clock = phone.wire.clock
        self._form = {"AccountSid": ACCOUNT_SID, "CallStatus": "in-progress"} | form
        self._status_url = status_url
        self._read_up_to = 0
        self._unfinished = ""
        self._speaking_until = 0.0

    def say(self, text: str) -> None:
        """Says these words as the caller. They are lost if Ringback is taking only keys."""
        if self.socket:
            self._cut_in()
            self.send(type="prompt", voicePrompt=text, lang="en-US", last=True)
        elif "speech" in self.verb.get("input", ""):
            self.fetch(self.verb.attrib["action"], SpeechResult=text, Confidence="0.9")

    def press(self, keys: str) -> None:
        """Presses these keys as the caller."""
        if self.socket:
            self._cut_in()
            for key in keys:
                self.send(type="dtmf", digit=key)
            return
        finish = self.verb.get("finishOnKey", "#")
        finished_on = ""
        if finish:
            keys, finished_on, _ = keys.partition(finish)
        if not finished_on:
            self._clock.sleep(float(self.verb.attrib["timeout"]))
        self.fetch(self.verb.attrib["action"], Digits=keys, FinishedOnKey=finished_on)

    def hear(self, pattern: str, seconds: float | None = None, *, to_the_end: bool = True) -> str:
        """Waits for Ringback to say words that match, and returns all it said since last time.

        With `to_the_end`, it also waits until Ringback stops speaking. It raises if the call ends
        or the time runs out first.
        """
        give_up_at = self._clock.time() + (seconds or self._phone.patience_seconds)
        while not re.search(pattern, self.everything_said[self._read_up_to :]):
            if self.is_over or self._clock.time() > give_up_at:
                said = self.everything_said[self._read_up_to :]
                raise RingbackError(f"expected to hear {pattern!r}, but heard {said!r}")
            self.wait(_POLL_SECONDS)
        while to_the_end and not self.is_over and self._is_speaking():
            self.wait(_POLL_SECONDS)
        said, self._read_up_to = self.everything_said[self._read_up_to :], len(self.everything_said)
        return said.strip()

    def wait(self, seconds: float) -> None:
        """Stays silent on the line for this long, taking in whatever Ringback says."""
        until = self._clock.time() + seconds
        while not self.is_over and (left := until - self._clock.time()) > 0:
            if self.socket:
                self._receive(self.socket, left)
            elif (quiet_at := self._speaking_until + float(self.verb.attrib["timeout"])) > until:
                self._clock.sleep(left)
            else:
                self._clock.sleep(max(quiet_at - self._clock.time(), 0))
                self.fetch(self.verb.attrib["action"])

    def hang_up(self) -> None:
        if self.socket:
            self._leave_socket("completed", CallStatus="completed")
        self._finish()

    def drop_socket(self) -> None:
        """Closes the call's WebSocket and reports it as failed, without ending the call."""
        self._leave_socket("failed", ErrorCode="64105")

    def send(self, **frame: object) -> None:
        """Sends Ringback these fields as one JSON message on the call's WebSocket."""
        assert self.socket
        self.socket.send(json.dumps(frame))

    def post(self, url: str, **fields: str) -> tuple[int, str]:
        """Posts a webhook with the call's fields and these, and returns the status and body."""
        return self._phone.wire.post(url, self._form | fields)

    def fetch(self, url: str, **fields: str) -> None:
        """Posts a webhook, and carries out the TwiML that Ringback answers with."""
        status, twiml = self.post(url, **fields)
        if status != 200:
            raise RingbackError(f"Ringback answered {status} to {url}")
        self._speaking_until = self._clock.time()
        for verb in fromstring(twiml):
            if verb.tag == "Say":
                self._speak(verb.text or "")
                self._clock.sleep(max(self._speaking_until - self._clock.time(), 0))
            else:
                self._follow(verb)
                return
        self._finish()

    def _follow(self, verb: Element) -> None:
        """Carries out a TwiML verb other than <Say>. A verb that it does not know ends the call."""
        self.verb = verb
        if verb.tag == "Gather":
            for say in verb:
                self._speak(say.text or "")
        elif verb.tag == "Redirect":
            self.fetch(verb.text or "")
        elif verb.tag == "Connect":
            stream = verb[0]
            self.socket = self._phone.wire.connect(stream.attrib["url"].partition("?")[0])
            given = stream.iter("Parameter")
            self._set_up({each.attrib["name"]: each.attrib["value"] for each in given})
        else:
            self.rejection = verb.get("reason") if verb.tag == "Reject" else None
            self._finish()

    def _set_up(self, parameters: dict[str, str]) -> None:
        """Sends the first message on a newly opened WebSocket, which identifies the call."""
        self.send(type="setup", callSid=self.sid, customParameters=parameters)

    def _receive(self, socket: Socket, seconds: float) -> None:
        """Waits up to this long for one message on the WebSocket, and acts on it."""
        try:
            text = socket.receive(seconds)
        except SocketClosed:
            self.drop_socket()
            return
        self._take(json.loads(text or "{}"))

    def _take(self, frame: dict[str, Any]) -> None:
        """Acts on a message from Ringback: it speaks the text, or ends the WebSocket session."""
        if frame.get("type") == "end":
            self._leave_socket("ended")
        elif frame.get("type") == "text":
            self._speak(frame["token"], last=frame["last"])

    def _speak(self, text: str, *, last: bool = True) -> None:
        """Records text as said to the caller, and adds the time that saying it takes.

        `last` is false when more of the same utterance is to come.
        """
        if len(text) > _LONGEST_SAY and not self.socket:
            raise RingbackError("a <Say> is over Twilio's limit")
        starts_at = max(self._speaking_until, self._clock.time())
        self._speaking_until = starts_at + len(text) / self._phone.speaking_rate
        self.everything_said += f"{text} " if last else text
        self._unfinished += text
        if last and self._unfinished:
            self._phone.on_speech(self._unfinished.strip())
            self._unfinished = ""

    def _is_speaking(self) -> bool:
        """Returns whether Ringback is still in the middle of saying something."""
        return bool(self._unfinished) or self._clock.time() < self._speaking_until

    def _cut_in(self) -> None:
        """Interrupts Ringback, if it is speaking."""
        if self._is_speaking():
            self._speaking_until, self._unfinished = self._clock.time(), ""
            self.send(type="interrupt", utteranceUntilInterrupt="", durationUntilInterruptMs=0)

    def _leave_socket(self, status: str, **fields: str) -> None:
        """Closes the WebSocket, tells Ringback the session's status, and follows its answer."""
        assert self.socket
        self.socket.close()
        self.socket, self._unfinished = None, ""
        self.fetch(self.verb.attrib["action"], SessionStatus=status, **fields)

    def _finish(self) -> None:
        """Ends the call, if it is not over yet, and reports it as completed."""
        if not self.is_over:
            self.is_over = True
            self.post(self._status_url, CallStatus="completed")

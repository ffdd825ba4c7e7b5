"""The owner on the phone, who gets the PIN wrong and right, asks for work and is rung back."""

import json
import queue
import re
import time
from contextlib import contextmanager, suppress

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.phone import Phone
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.access.guesses import Guesses
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from tests.chaos.chat_user import has_room
from tests.chaos.evidence import WrongPin, Yes, new_job
from tests.chaos.hosts import PROJECTS
from tests.chaos.providers import UNREACHABLE, PhoneWire
from tests.support.live import SPEAKING_RATE
from tests.support.waiting import eventually

_MOST_ANSWERS = 2
_WRONG_PIN = "550055"
_ON_A_PIN = "PIN is wrong|PIN accepted|entry is locked|six to eight|cut off"
_REQUEST = re.compile(r"wants to run .*?(job[a-z]{6})")
_CUT_SHORT = (RingbackError, *UNREACHABLE)


class Caller:
    def __init__(self, trial, host, twilio, model):
        self._trial, self._seen, self._host, self._twilio = trial, trial.seen, host, twilio
        self._phone = Phone(PhoneWire(trial, host.wire), SPEAKING_RATE, patience_seconds=15)
        model.voice("please", _dispatch, "Anything else?")

    def ring_in(self):
        random = self._trial.random("calls")
        while not self._trial.is_calm.wait(random.uniform(0.5, 2)):
            with self._on_a_call(self._phone.dial) as dial:
                call = dial()
                call.hear("Key your PIN")
                if random.random() < 0.6:
                    self._guess(call)
                if random.random() < 0.85 and "PIN accepted" in (said := self._key(call, PIN)):
                    self._seen.work.add("right PINs accepted")
                    self._answer_requests(call, said, random)
                    if not call.is_over and has_room(self._host, most_tasks=7):
                        self._ask_for_work(call, random)

    def take_callbacks(self):
        random = self._trial.random("callbacks")
        while not self._trial.is_over.is_set():
            with suppress(queue.Empty), self._on_a_call(self._phone.answer) as answer:
                placed = self._twilio.ringing.get(timeout=0.5)
                if random.random() < 0.15:
                    self._phone.ignore(placed)
                    continue
                call = answer(placed)
                call.hear("Press any key")
                _press(call, "5")
                said = call.hear("Anything else|like done|to repeat")
                self._seen.work.add("call-backs heard")
                self._answer_requests(call, said, random)
                call.wait(1.5)

    @contextmanager
    def _on_a_call(self, begin):
        calls = []
        try:
            yield lambda *placed: calls.append(begin(*placed)) or calls[0]
        except _CUT_SHORT as error:
            self._seen.work.add("calls cut short")
            self._trial.note(f"a call was cut short: {error!r}")
        for call in calls:
            with suppress(*_CUT_SHORT):
                call.hang_up()
            self._seen.heard.append(call.everything_said)
            self._trial.note(f"call {call.sid}: {call.everything_said}")

    def _key(self, call, digits):
        self._trial.moments.reach("a PIN")
        _press(call, f"{digits}#")
        return call.hear(_ON_A_PIN)

    def _guess(self, call):
        before = self._failures()
        said = self._key(call, _WRONG_PIN)
        if (was_admitted := "PIN accepted" in said) or "PIN is wrong" in said:
            self._seen.wrong_pins.append(WrongPin(self._failures() - before, was_admitted))
            self._seen.work.add("wrong PINs answered")
            call.wait(1.2)  # The lock.

    def _failures(self):
        def look():
            with suppress(Unavailable):
                return self._host.read().get(Guesses, "incoming") or Guesses(key="", failures={})
            return time.sleep(0.2)

        return frozenset(eventually(look).failures)

    def _ask_for_work(self, call, random):
        label, words = new_job(random)
        call.say(f"in {random.choice(list(PROJECTS))} please {words}.")
        taken = rf"(Starting task \d+ in \w+|is queued): \w+ {label}"
        if re.search(taken, call.hear(f"{taken}|language model|my thread|cut off")):
            self._seen.acknowledged.add(label)
            self._seen.work.add("tasks started by phone")

    def _answer_requests(self, call, said, random):
        for _ in range(_MOST_ANSWERS):  # The chats may supply requests without end.
            if "Press 1 to approve" not in said:
                return
            key, start = random.choice("12"), call.everything_said.rindex("wants to run")
            try:
                _press(call, key)
                said = call.hear("Approved|Rejected|already|cancelled|whole request|cut off")
                self._seen.work.add("verdicts by phone")
            finally:  # A chat may have settled it, and the key then meets the next one read out.
                labels = _REQUEST.findall(call.everything_said, start) if key == "1" else []
                self._seen.yeses += map(Yes, labels)


def _press(call, keys):
    if call.is_over:
        raise RingbackError("Ringback has hung up")
    call.press(keys)


def _dispatch(request):
    asked = re.findall(r"in (\w+) please ([\w ]+)\.", json.dumps(request["messages"]))
    return Use("dispatch_task", dict(zip(("project", "description"), asked[-1], strict=True)))

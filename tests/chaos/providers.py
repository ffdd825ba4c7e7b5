"""The usual stand-ins, made to stall, refuse, repeat themselves and lose their order."""

import json
import threading
import time
from collections import Counter, deque
from contextlib import suppress

import requests
from websockets.exceptions import WebSocketException

from ringback_handlers.phone.twiml import HOLD_PATH
from ringback_local.demo.fakes.wire import SocketClosed
from ringback_runtime.channels.http import REQUEST_SECONDS
from ringback_runtime.errors import RingbackError
from tests.chaos.agent import LABEL
from tests.support.scripted_model import ScriptedModel
from tests.support.telegram_api import TelegramApi
from tests.support.twilio_api import TwilioApi

TROUBLES = ("stall", "429", "500", "500 after acting")
_LONGEST_STREAM_SECONDS = 45
UNREACHABLE = (requests.RequestException, WebSocketException, OSError, SocketClosed)


def later(seconds, work, *arguments):
    timer = threading.Timer(seconds, work, arguments)
    timer.daemon = True
    timer.start()


class Troubled:
    moment = "a send"

    def __init__(self, trial, name):
        super().__init__()
        self.trial, self.random = trial, trial.random(name)
        self.troubles = deque(maxlen=1)
        """What befalls the next request. A backlog would let a quiet bot send nothing at all."""

    def answer(self, exchange):
        if len(exchange.body) < int(exchange.headers.get("Content-Length", 0)):
            raise ConnectionResetError  # Its process was killed.
        trouble = self._next_trouble()
        if trouble == "stall":
            time.sleep(self.random.choice((1, 3, REQUEST_SECONDS + 1)))
        if trouble in ("429", "500"):
            _refuse(exchange, int(trouble))
            return
        if not exchange.path.endswith(("getUpdates", "Reaction", "CallbackQuery")):
            was_struck = self.trial.moments.hold(self.moment)
            if was_struck and self.random.random() < 0.5:
                raise ConnectionResetError  # As if the request had never left.
        if trouble == "500 after acting":
            reply = exchange.reply
            exchange.reply = lambda *_: reply(500, {}, {"Connection": "close"})
        super().answer(exchange)

    def _next_trouble(self):
        with suppress(IndexError):
            if not self.trial.is_calm.is_set():
                self.trial.seen.faults.add(f"provider {(trouble := self.troubles.popleft())}")
                return trouble
        return None


def _refuse(exchange, status):
    error = {"ok": False, "error_code": status, "description": "Trouble", "message": "Trouble"}
    pause = {"parameters": {"retry_after": 2}} if status == 429 else {}
    exchange.reply(status, error | pause, {"Retry-After": "2"} if pause else {})


class Twilio(Troubled, TwilioApi):
    pass


class Model(Troubled, ScriptedModel):
    moment = "a model turn"


class Telegram(Troubled, TelegramApi):
    """Like the real one, it offers each update until that is acknowledged."""

    def __init__(self, trial, mode):
        super().__init__(trial, mode)
        self.mode = mode
        self.token = self.token.replace("700100", "700200") if mode == "poll" else self.token
        self.unacknowledged = {}
        self._numbering = threading.Lock()

    @property
    def settings(self):
        return {"telegram_mode": self.mode} | super().settings

    def message_for(self, writing):
        return super().message_for(writing) | {"date": int(self.trial.clock.time())}

    def push(self, **content):
        with self._numbering:
            update = {"update_id": self.next_update_id, **content}
            self.next_update_id += 1
            self.unacknowledged[update["update_id"]] = update
            if self.mode == "poll":
                self._deliver(update)
                self.trial.moments.reach("a polled update")
                return
        is_late = self.trial.befalls(self.random, "event held back", 0.25)
        later(self.random.uniform(1, 5) if is_late else 0, self._post, update)
        if self.trial.befalls(self.random, "event repeated", 0.3):
            later(self.random.choice((0, 0, 1, 8)), self._post, update)

    def _post(self, update):
        secret = {"X-Telegram-Bot-Api-Secret-Token": self.webhook["secret_token"]}
        headers, body = {"Content-Type": "application/json", **secret}, json.dumps(update).encode()
        self.trial.moments.reach("a webhook")
        with suppress(*UNREACHABLE):
            if self.wire.deliver(self.webhook["url"], headers, body)[0] == 200:
                self._note_acknowledged(update["update_id"])
                return
        self.trial.seen.work.add("webhooks that had to come again")
        later(1, self._post, update)

    def _get_updates(self, given):
        for number in list(self.unacknowledged):
            if number < given.get("offset", 0):
                self._note_acknowledged(number)
        if "offset" in given and self.trial.befalls(self.random, "event repeated", 0.2):
            del given["offset"]
        return super()._get_updates(given)

    def _note_acknowledged(self, number):
        if update := self.unacknowledged.pop(number, None):
            text = update.get("message", {}).get("text", "")
            self.trial.seen.acknowledged.update(LABEL.findall(text))
            self.trial.seen.work.add("chat events acknowledged")


class PhoneWire:
    """Twilio's way to Ringback. It loses answers and asks again, and replays old requests."""

    clock = time

    def __init__(self, trial, wire):
        self.trial, self.wire, self.random = trial, wire, trial.random("wire")
        self._holds = Counter()

    def post(self, url, form):
        if HOLD_PATH in url:
            self._holds[form["CallSid"]] += 1
            if self._holds[form["CallSid"]] > 1:
                raise RingbackError("the caller would not hold any longer")
        if self.trial.befalls(self.random, "event repeated", 0.15):
            self._post_unheeded(url, form)
        if self.trial.befalls(self.random, "event held back", 0.1):
            later(self.random.uniform(1, 5), self._post_unheeded, url, form)
        self.trial.moments.reach("a webhook")
        with suppress(*UNREACHABLE):
            if (reply := self.wire.post(url, form))[0] < 500:
                return reply
        time.sleep(1)
        return self.wire.post(url, form)

    def connect(self, url):
        return _PlayedOut(self.wire.connect(url), self.trial.seen.heard)

    def _post_unheeded(self, url, form):
        with suppress(*UNREACHABLE):
            self.wire.post(url, form)


class _PlayedOut:
    """Twilio plays what it is sent, even while the caller's script is busy."""

    def __init__(self, socket, heard):
        self.send = socket.send
        self._socket, self._heard = socket, heard
        self._hang_up_at = time.monotonic() + _LONGEST_STREAM_SECONDS

    def receive(self, seconds):
        if time.monotonic() > self._hang_up_at:
            raise RingbackError("the caller would not stay any longer")
        return self._socket.receive(seconds)

    def close(self):
        self._socket.close()
        with suppress(SocketClosed):
            frames = []
            while frame := self._socket.receive(0):
                frames.append(json.loads(frame).get("token", ""))
        self._heard.append("".join(frames))

"""Stands in for the parts of Twilio's REST API that Ringback uses."""

import base64
import queue
import re
import secrets
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from ringback_local.demo.fakes.loopback import Exchange, LoopbackServer, Sent
from ringback_runtime.text.spans import utf16_length

ACCOUNT_SID = "AC" + "0" * 32
AUTH_TOKEN = "rehearsal-twilio-token"
TWILIO_NUMBER = "+12025550100"
OWNER_NUMBER = "+12025550143"

_ACCOUNT = f"/2010-04-01/Accounts/{ACCOUNT_SID}"
_NUMBER_SID = "PN" + "0" * 32
_AUTHORIZATION = "Basic " + base64.b64encode(f"{ACCOUNT_SID}:{AUTH_TOKEN}".encode()).decode()


def new_call_sid() -> str:
    return f"CA{secrets.token_hex(16)}"


@dataclass(frozen=True)
class PlacedCall:
    sid: str
    to: str
    url: str
    status_url: str
    detects_machine: bool


@dataclass(frozen=True)
class Text:
    to: str
    body: str
    status_url: str


class TwilioApi(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        self.ringing: queue.Queue[PlacedCall] = queue.Queue()
        self.texts: list[Text] = []
        self.requests: list[Sent] = []
        self.number = {"sid": _NUMBER_SID, "phone_number": TWILIO_NUMBER}
        self.failures: list[int] = []
        """Statuses for the next calls and texts. 0 carries one out, then drops the connection."""

    def answer(self, exchange: Exchange) -> None:
        url, form = urlsplit(exchange.path), dict(parse_qsl(exchange.body.decode()))
        route = (exchange.command, url.path.removeprefix(_ACCOUNT))
        if exchange.headers.get("Authorization") != _AUTHORIZATION:
            _fail(exchange, 401, 20003, "Authenticate")
            return
        self.requests.append(exchange.sent(exchange.path))
        if route in (("POST", "/Calls.json"), ("POST", "/Messages.json")):
            self._reach(exchange, form, is_call=route[1] == "/Calls.json")
        elif route == ("GET", "/IncomingPhoneNumbers.json"):
            wanted = dict(parse_qsl(url.query)).get("PhoneNumber", TWILIO_NUMBER)
            found = [self.number] if wanted == TWILIO_NUMBER else []
            exchange.reply(200, {"incoming_phone_numbers": found, "next_page_uri": None})
        elif route == ("POST", f"/IncomingPhoneNumbers/{_NUMBER_SID}.json"):
            self.number |= {
                "voice_url": form["VoiceUrl"],
                "status_callback": form["StatusCallback"],
            }
            self.number |= {"sms_url": form["SmsUrl"]} if "SmsUrl" in form else {}
            exchange.reply(200, self.number)
        elif route == ("GET", "/Usage/Records/ThisMonth.json"):
            prices = {"calls": "1.25", "totalprice": "4.4"}
            wanted = dict(parse_qsl(url.query)).get("Category", "")
            records = [
                {"category": category, "price": price, "price_unit": "usd"}
                for category, price in prices.items()
                if wanted in ("", category)
            ]
            exchange.reply(200, {"usage_records": records, "next_page_uri": None})
        else:
            _fail(exchange, 404, 20404, "The requested resource was not found")

    def _reach(self, exchange: Exchange, form: dict[str, str], *, is_call: bool) -> None:
        failure = self.failures.pop(0) if self.failures else None
        if failure:
            _fail(exchange, failure, 20000 + failure, "Scripted failure")
        elif form.get("From") != TWILIO_NUMBER:
            _fail(exchange, 400, 21210, "The source phone number is not verified for your account")
        elif not re.fullmatch(r"\+\d{7,15}", form.get("To", "")):
            _fail(exchange, 400, 21211, "Invalid 'To' phone number")
        elif not is_call and not 0 < utf16_length(form.get("Body", "")) <= 1600:
            _fail(exchange, 400, 21617, "The message body is empty or over 1600 characters")
        else:
            sid = self._ring(form) if is_call else self._text(form)
            if failure is None:
                exchange.reply(201, {"sid": sid, "status": "queued"})
            else:
                exchange.close_connection = True

    def _ring(self, form: dict[str, str]) -> str:
        call = PlacedCall(
            new_call_sid(),
            form["To"],
            form["Url"],
            form["StatusCallback"],
            "MachineDetection" in form,
        )
        self.ringing.put(call)
        return call.sid

    def _text(self, form: dict[str, str]) -> str:
        self.texts.append(Text(form["To"], form["Body"], form["StatusCallback"]))
        return f"SM{secrets.token_hex(16)}"


def _fail(exchange: Exchange, status: int, code: int, message: str) -> None:
    exchange.reply(status, {"code": code, "message": message, "status": status})

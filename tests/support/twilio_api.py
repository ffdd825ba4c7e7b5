"""Extends the demo's Twilio with texts, numbers, usage, scripted failures and the API's checks."""

import base64
import re
import secrets
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from ringback_local.demo.fakes.twilio_api import (
    ACCOUNT_PATH,
    ACCOUNT_SID,
    AUTH_TOKEN,
    TWILIO_NUMBER,
    DemoTwilio,
    accept,
    fail,
)
from ringback_runtime.text.spans import utf16_length
from tests.support.specs import Sent

_NUMBER_SID = "PN" + "0" * 32
_AUTHORIZATION = "Basic " + base64.b64encode(f"{ACCOUNT_SID}:{AUTH_TOKEN}".encode()).decode()


@dataclass(frozen=True)
class Text:
    to: str
    body: str
    status_url: str


class TwilioApi(DemoTwilio):
    def __init__(self):
        super().__init__()
        self.texts = []
        self.requests = []
        self.number = {"sid": _NUMBER_SID, "phone_number": TWILIO_NUMBER}
        self.failures = []
        """Statuses for the next calls and texts. 0 carries one out, then drops the connection."""

    def answer(self, exchange):
        url, form = urlsplit(exchange.path), dict(parse_qsl(exchange.body.decode()))
        route = (exchange.command, url.path.removeprefix(ACCOUNT_PATH))
        if exchange.headers.get("Authorization") != _AUTHORIZATION:
            fail(exchange, 401, 20003, "Authenticate")
            return
        self.requests.append(Sent.of(exchange, exchange.path))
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
            super().answer(exchange)

    def _reach(self, exchange, form, *, is_call):
        failure = self.failures.pop(0) if self.failures else None
        if failure:
            fail(exchange, failure, 20000 + failure, "Scripted failure")
        elif form.get("From") != TWILIO_NUMBER:
            fail(exchange, 400, 21210, "The source phone number is not verified for your account")
        elif not re.fullmatch(r"\+\d{7,15}", form.get("To", "")):
            fail(exchange, 400, 21211, "Invalid 'To' phone number")
        elif not is_call and not 0 < utf16_length(form.get("Body", "")) <= 1600:
            fail(exchange, 400, 21617, "The message body is empty or over 1600 characters")
        else:
            sid = self._ring(form) if is_call else self._text(form)
            if failure is None:
                accept(exchange, sid)
            else:
                exchange.close_connection = True

    def _text(self, form):
        self.texts.append(Text(form["To"], form["Body"], form["StatusCallback"]))
        return f"SM{secrets.token_hex(16)}"

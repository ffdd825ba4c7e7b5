"""Fakes the one part of Twilio's REST API that the demo needs: placing a call."""

import queue
import secrets
from dataclasses import dataclass

from ringback_local.demo.fakes.loopback import Exchange, LoopbackServer

ACCOUNT_SID = "AC" + "0" * 32
AUTH_TOKEN = "rehearsal-twilio-token"
TWILIO_NUMBER = "+12025550100"
OWNER_NUMBER = "+12025550143"
ACCOUNT_PATH = f"/2010-04-01/Accounts/{ACCOUNT_SID}"


@dataclass(frozen=True)
class PlacedCall:
    """A call that Ringback has asked Twilio to place, with the webhooks that it gave."""

    sid: str
    to: str
    url: str
    status_url: str
    detects_machine: bool


class DemoTwilio(LoopbackServer):
    """A Twilio server that puts each call that Ringback places on its `ringing` queue."""

    def __init__(self) -> None:
        super().__init__()
        self.ringing: queue.Queue[PlacedCall] = queue.Queue()

    def answer(self, exchange: Exchange) -> None:
        if (exchange.command, exchange.path) == ("POST", f"{ACCOUNT_PATH}/Calls.json"):
            accept(exchange, self._ring(exchange.payload()))
        else:
            fail(exchange, 404, 20404, "The requested resource was not found")

    def _ring(self, form: dict[str, str]) -> str:
        """Queues the call that the form asks for, and returns its SID."""
        call = PlacedCall(
            new_call_sid(),
            form["To"],
            form["Url"],
            form["StatusCallback"],
            "MachineDetection" in form,
        )
        self.ringing.put(call)
        return call.sid


def new_call_sid() -> str:
    return f"CA{secrets.token_hex(16)}"


def accept(exchange: Exchange, sid: str) -> None:
    """Answers that the call or text with this SID has been queued."""
    exchange.reply(201, {"sid": sid, "status": "queued"})


def fail(exchange: Exchange, status: int, code: int, message: str) -> None:
    """Answers with an error in Twilio's format."""
    exchange.reply(status, {"code": code, "message": message, "status": status})

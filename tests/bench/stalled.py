"""How soon a signed call is answered among 1,000 stalled connections, and in quiet.

The connections are of every kind in `tests.support.stalls`, in rotation. Those with half a head
also drip one more byte each, shared out between the calls. A stretch with them and a stretch
without take turns. Each call is timed from connecting until its TwiML has arrived.
"""

import time
from urllib.parse import urlencode

import psutil

from ringback_handlers.events import FORM
from ringback_local.demo.fakes.twilio_api import (
    ACCOUNT_SID,
    OWNER_NUMBER,
    TWILIO_NUMBER,
    new_call_sid,
)
from ringback_local.demo.fakes.wire import PUBLIC_URL, signed
from ringback_runtime.channels.twilio import STATUS_PATH, VOICE_PATH
from tests.bench.figures import Target, judge, ratio, timings
from tests.bench.staging import TimedWire, staged
from tests.support.stalls import STALLS, stalled

CONNECTIONS = 1000
ROUNDS, CALLS = 6, 30
PAUSE_SECONDS = 0.02


def post(wire, path, form):
    headers = signed(PUBLIC_URL + path, form) | {"Content-Type": FORM}
    status, text = wire.request("POST", path, headers, urlencode(form))
    assert status < 300, status
    time.sleep(PAUSE_SECONDS)
    return text


def call(wire, dripping=()):
    form = {"AccountSid": ACCOUNT_SID, "CallSid": new_call_sid(), "Direction": "inbound"}
    form |= {"From": OWNER_NUMBER, "To": TWILIO_NUMBER}
    for connection in dripping:
        connection.sendall(b"x")
    twiml = post(wire, VOICE_PATH, form | {"CallStatus": "ringing"})
    took = wire.took
    assert "<Connect" in twiml or "<Gather" in twiml, twiml
    post(wire, STATUS_PATH, form | {"CallStatus": "completed"})
    return took


def held_by(server):
    """How many connections the server has open."""
    family = psutil.Process(server.process.pid).children(recursive=True)
    every = [one for each in family for one in each.net_connections()]
    return sum(one.laddr.port == server.port and bool(one.raddr) for one in every)


def main():
    quiet, first, among, held = [], [], [], []
    with staged() as live:
        live.start()
        wire = TimedWire(live.server.port)
        for _ in range(CALLS):
            call(wire)
        for _ in range(ROUNDS):
            quiet += [call(wire) for _ in range(CALLS)]
            with stalled(live.server.port, CONNECTIONS) as connections:
                half_heads = connections[list(STALLS).index("half a head") :: len(STALLS)]
                first.append(call(wire))
                among += [call(wire, half_heads[n::CALLS]) for n in range(CALLS)]
                held.append(held_by(live.server))
            time.sleep(1)
    print(f"The server still held at least {min(held)} of them after each stretch.\n")
    rows = {f"Among {CONNECTIONS:,} stalled connections": among, "Quiet": quiet}
    timings(rows | {"The first, as they arrive": first})
    judge(Target("A call among stalled connections", ratio(among, quiet), 2, "times one in quiet"))


if __name__ == "__main__":
    main()

"""A call's turns while 200 unsigned requests a second arrive, beside the same call's in quiet.

The requests come from a process of their own, each on a new connection, to the public routes
in rotation. A stretch of flood and a stretch of quiet take turns.
"""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle
from statistics import median

from ringback_handlers.events import FORM, JSON
from ringback_runtime.channels import twilio
from tests.bench.figures import Target, judge, ratio, timings
from tests.bench.relay_turn import script, through_ringback
from tests.bench.staging import TimedWire, staged, start_with_telegram

RATE = 200
ROUNDS, TURNS = 6, 40
UNSIGNED = [
    (twilio.VOICE_PATH, {"Content-Type": FORM}, "CallSid=CA1&From=%2B15555550100"),
    (twilio.SMS_PATH, {"Content-Type": FORM}, "MessageSid=SM1&Body=yes"),
    ("/telegram", {"Content-Type": JSON}, '{"update_id": 1}'),
    ("/v1/tasks", {"Content-Type": JSON}, '{"description": "anything"}'),
    ("/page/tasks", {"Content-Type": JSON}, "{}"),
]


def send_until(stop, port, pipe):
    """It keeps to the rate however slowly they are answered, and reports the rate reached."""
    began, sent = time.monotonic(), []
    pipe.send("started")
    with ThreadPoolExecutor(16) as senders:
        for request in cycle(UNSIGNED):
            if stop.wait(max(0, began + len(sent) / RATE - time.monotonic())):
                break
            sent.append(senders.submit(TimedWire(port).request, "POST", *request))
    assert all(400 <= each.result()[0] < 500 for each in sent)
    pipe.send(len(sent) / (time.monotonic() - began))


@contextmanager
def flooding(port, rates):
    processes = multiprocessing.get_context("spawn")
    stop, (ours, theirs) = processes.Event(), processes.Pipe()
    sender = processes.Process(target=send_until, args=(stop, port, theirs))
    sender.start()
    theirs.close()
    try:
        ours.recv()
        yield
    finally:
        stop.set()
        sender.join()
    rates.append(ours.recv())


def main():
    quiet, flooded, rates = [], [], []
    with staged() as live:
        script(live.model)
        # The call is silent while a sender starts, which is slow on a busy machine.
        start_with_telegram(live, api_token="a-token-for-the-benchmark-only", silence_seconds=120)
        call = live.call_with_pin()
        for _ in range(TURNS):
            through_ringback(call)
        for _ in range(ROUNDS):
            quiet += [through_ringback(call) for _ in range(TURNS)]
            with flooding(live.server.port, rates):
                flooded += [through_ringback(call) for _ in range(TURNS)]
        call.hang_up()
    assert min(rates) > 0.97 * RATE, rates
    timings({f"{median(rates):.0f} requests a second": flooded, "Quiet": quiet})
    judge(Target("A turn in a flood", ratio(flooded, quiet), 2, "times one in quiet"))


if __name__ == "__main__":
    main()

"""Ringback's own share of a relay turn, early in a call and late.

Each turn is timed from its prompt frame to its first text frame, against the real server. Straight
after it, the very request that Ringback made is sent directly to the same model server, through
the same SDK, and timed to its first text. The share is the difference.
"""

import json
import time
from statistics import median

import anthropic

from ringback_local.demo.fakes.scripted_model import API_KEY
from tests.bench.figures import Target, judge, spread, table
from tests.bench.staging import staged

CALLS, TURNS = 8, 104
STRETCHES = {"Turns 2 to 6": slice(1, 6), "Turns 100 to 104": slice(99, 104), "All": slice(1, None)}
PAUSE_SECONDS = 0.02  # A caller does not speak again within the same millisecond.


def script(model):
    model.voice("how is it going", "Nothing is running just now. Shall I start something?")


def through_ringback(call):
    began = time.perf_counter()
    call.send(type="prompt", voicePrompt="how is it going", last=True)
    frame = json.loads(call.socket.receive(30))
    took = time.perf_counter() - began
    assert frame["token"].startswith("Nothing"), frame
    while not frame["last"]:
        frame = json.loads(call.socket.receive(30))
    time.sleep(PAUSE_SECONDS)
    return took * 1000


def directly(client, request):
    began = time.perf_counter()
    with client.messages.stream(**request) as stream:
        next(stream.text_stream)
        took = time.perf_counter() - began
        stream.until_done()
    time.sleep(PAUSE_SECONDS)
    return took * 1000


def turns_of_a_call(live, client):
    call = live.call_with_pin()
    for _ in range(TURNS):
        ringback = through_ringback(call)
        request = {k: v for k, v in live.model.voice_requests[-1].items() if k != "stream"}
        direct = directly(client, request)
        live.model.voice_requests.clear()
        yield ringback, direct, ringback - direct
    call.hang_up()


def main():
    with staged() as live:
        script(live.model)
        live.start()
        client = anthropic.Anthropic(api_key=API_KEY, base_url=live.model.url)
        calls = [list(turns_of_a_call(live, client)) for _ in range(CALLS)]
    rows = {
        name: list(zip(*(turn for call in calls for turn in call[stretch]), strict=True))
        for name, stretch in STRETCHES.items()
    }
    headings = ("Milliseconds", "Through Ringback", "Direct to the model", "Ringback's share")
    table(headings, [(name, *map(spread, columns)) for name, columns in rows.items()])
    early, late, overall = (median(shares) for _, _, shares in rows.values())
    judge(
        Target("Ringback's share of a turn", overall, 10, "ms"),
        Target("Its share on turn 100", late / early, 1.2, "times that on turn 2"),
    )


if __name__ == "__main__":
    main()

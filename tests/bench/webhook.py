"""How soon a chat message is acknowledged.

Each comes from the owner, by Telegram's webhook. The same bytes then go to the bare route. It is a
forward, which is stored as any request is but waits for more, so that its batch can be taken away
and no agent runs meanwhile.
"""

import time

from ringback_runtime.chat.batches.batch import Batch
from tests.bench.figures import Target, judge, ratio, timings
from tests.bench.staging import bare_server, staged, start_with_telegram

WARM_UP, MESSAGES = 100, 300
PAUSE_SECONDS = 0.02


def drop_batch(tx):
    [batch] = tx.scan(Batch, "gathering")
    tx.delete(Batch, batch.key)


def acknowledgement(live, chat):
    chat.say("fix the failing test, and push", is_forwarded=True)
    took = chat.service.wire.took
    time.sleep(PAUSE_SECONDS)
    live.installation.context().transact(drop_batch)
    time.sleep(PAUSE_SECONDS)
    return took


def measure():
    with staged() as live, bare_server(live) as (_, bare):
        chat = start_with_telegram(live)
        for _ in range(WARM_UP + MESSAGES):
            took = acknowledgement(live, chat)
            assert bare.request("POST", "/telegram", *chat.service.wire.last_delivery)[0] == 200
            yield took, bare.took
            time.sleep(PAUSE_SECONDS)


def main():
    ringback, bare = zip(*list(measure())[WARM_UP:], strict=True)
    timings({"Ringback": ringback, "Bare route": bare})
    judge(Target("A webhook", ratio(ringback, bare), 2, "times the bare route"))


if __name__ == "__main__":
    main()

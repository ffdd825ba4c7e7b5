"""From a chat message to the real Claude Code's first request to the model.

Ringback's time starts when the batch falls due: after the default two seconds of quiet, and then
with batching off. The baseline is `claude --print`, in the same project, with no sandbox.
"""

import time

from tests.bench.figures import Target, judge, ratio, timings
from tests.bench.staging import claude_directly, staged, start_with_telegram

WARM_UP, ROUNDS = 1, 9
WORDS = "say that all is well"


def through_ringback(live, chat, asked_at, batch_seconds):
    live.installation.home.set("chat_batch_seconds", str(batch_seconds))
    chat.say("/new")
    time.sleep(1)
    due_at = time.time() + batch_seconds
    chat.say(WORDS)
    chat.wait_for("All is well")
    time.sleep(1)
    return (asked_at.pop() - due_at) * 1000


def directly(live, asked_at):
    claude, began = claude_directly(live), time.time()
    claude(WORDS)
    return (asked_at.pop() - began) * 1000


def main():
    asked_at = []
    with staged() as live:
        live.model.agent(WORDS, [lambda _: asked_at.append(time.time()), "All is well."])
        chat = start_with_telegram(live)
        rounds = [
            (
                through_ringback(live, chat, asked_at, 2),
                through_ringback(live, chat, asked_at, 0),
                directly(live, asked_at),
            )
            for _ in range(WARM_UP + ROUNDS)
        ]
    batched, at_once, direct = zip(*rounds[WARM_UP:], strict=True)
    timings({"After the batch's quiet": batched, "With batching off": at_once, "Directly": direct})
    judge(
        Target("After the batch's quiet", ratio(batched, direct), 1.2, "times a direct start"),
        Target("With batching off", ratio(at_once, direct), 1.2, "times a direct start"),
    )


if __name__ == "__main__":
    main()

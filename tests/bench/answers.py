"""From the owner's message to the answer in chat, on default settings, with the real Claude Code.

The model answers at once. The baseline is the whole of `claude --print`, in the same project, with
no sandbox. A long quiet is played by a `serve` that has let go of all that it kept ready.
"""

import itertools
import time

from tests.bench.figures import milliseconds, timings
from tests.bench.staging import claude_directly, staged, start_with_telegram

WARM_UP, ROUNDS = 1, 9
READING_SECONDS = 2


def main():
    numbers = itertools.count()
    with staged(has_phone=False) as live:
        chat = start_with_telegram(live)
        claude = claude_directly(live)

        def ask():
            number = next(numbers)
            live.model.agent(f"say {number} twice", f"{number} and {number}.")
            time.sleep(READING_SECONDS)
            began = time.time()
            chat.say(f"say {number} twice")
            while not any(f"{number} and {number}." in str(m) for m in chat.service.messages):
                time.sleep(0.002)
            return (time.time() - began) * 1000

        def directly():
            live.model.agent("say hello", "Hello.")
            time.sleep(READING_SECONDS)
            return milliseconds(claude, "say hello")

        rounds = []
        for _ in range(WARM_UP + ROUNDS):
            chat.say("/new")
            rounds.append((ask(), ask(), directly()))
    new, followup, direct = zip(*rounds[WARM_UP:], strict=True)
    timings({"A follow-up": followup, "A new task": new, "claude --print": direct})


if __name__ == "__main__":
    main()

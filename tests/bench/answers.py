"""From the owner's message to the answer, on default settings, with the real Claude Code.

The model answers at once. The baseline is the whole of `claude --print`, in the same project, with
no sandbox. Before each message the owner takes two seconds to read. For a long quiet, Ringback is
made to let go of all that it keeps ready, as it does after `keep_ready_minutes`.
"""

import itertools
import time

from tests.bench.figures import Target, judge, milliseconds, ratio, timings
from tests.bench.staging import claude_directly, staged, start_with_telegram, stay_quiet

WARM_UP, ROUNDS = 1, 9
READING_SECONDS = 2
LIMITS = {"A follow-up": 1.4, "A new task during use": 2, "The first after a long quiet": 4}


class Owner:
    def __init__(self, live):
        self.live, self.numbers = live, itertools.count()
        self.chat, self.claude = start_with_telegram(live), claude_directly(live)

    def _next_request(self):
        number = next(self.numbers)
        self.live.model.agent(words := f"say {number} twice", answer := f"{number} and {number}.")
        time.sleep(READING_SECONDS)
        return words, answer

    def asks(self):
        words, answer = self._next_request()

        def ask():
            self.chat.say(words)
            while not any(answer in each.text for each in self.chat.messages[-3:]):
                time.sleep(0.002)

        return milliseconds(ask)

    def asks_directly(self):
        return milliseconds(self.claude, self._next_request()[0])

    def takes_a_round(self):
        time.sleep(READING_SECONDS)
        stay_quiet(self.live)
        self.chat.say("new")
        first, followup = self.asks(), self.asks()
        self.chat.say("new")
        return followup, self.asks(), first, self.asks_directly()


def main():
    with staged(has_phone=False) as live:
        owner = Owner(live)
        rounds = [owner.takes_a_round() for _ in range(WARM_UP + ROUNDS)]
    *ours, direct = zip(*rounds[WARM_UP:], strict=True)
    rows = dict(zip(LIMITS, ours, strict=True))
    timings(rows | {"claude --print": direct})
    judge(*(Target(name, ratio(rows[name], direct), LIMITS[name], "times that") for name in rows))


if __name__ == "__main__":
    main()

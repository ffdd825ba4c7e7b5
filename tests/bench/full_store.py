"""Each kind of request on a store of 1,000,000 events and 10,000 tasks, and on one near empty.

Two real servers take turns. The small store holds one screenful of tasks and calls, so that both
give replies of the same size.
"""

import random
import time
from collections import defaultdict
from statistics import median

from ringback_local.demo.environment import PIN
from tests.bench import history, ways
from tests.bench.figures import Target, judge, ratio, spread, table
from tests.bench.relay_turn import script, through_ringback
from tests.bench.staging import staged, start_with_telegram
from tests.support.api import TOKEN

FULL = {"tasks": 10_000, "calls": 2000, "events": 1_000_000}
SCREENFUL = {"tasks": 50, "calls": 50, "events": 50 * history.LINES_IN_A_CALL}
WARM_UP, ROUNDS = 5, 60
SCREENS = (
    "pulse",
    "home",
    "tasks",
    'task {"id": 7}',
    'transcript {"task": 7}',
    'review {"task": 7}',
    "requests",
    "calls",
    'call {"call": "CA7"}',
    "spend",
    "health",
)
RECALL = "`recall` in chat, of three words"
PAUSE_SECONDS = 0.02


class Owner:
    """Makes one request of each kind, and gives the time until its answer."""

    def __init__(self, live, size):
        history.fill(live.installation.context(), random.Random(7), **size)
        script(live.model)
        self.live, self.dice = live, random.Random(8)
        self.chat = ways.Chat(live, start_with_telegram(live, api_token=TOKEN))
        self.page, self.api = ways.Page(live), ways.Api(live)

    def requests(self):
        yield from self.on_a_call()
        for name, way, words, answer in (
            *((f"`{each}` in chat", self.chat, each, "Task") for each in ("tasks", "status 7")),
            *(
                (f"`GET {each}`", self.api, each, "orchard")
                for each in ("/v1/tasks", "/v1/tasks/7")
            ),
            *((f"The page's `{each.split()[0]}`", self.page, f"#{each}", "") for each in SCREENS),
            (RECALL, self.chat, f"recall {history.words(self.dice, 3)}", "a call|found nothing"),
        ):
            time.sleep(PAUSE_SECONDS)
            yield name, way.ask(words, answer)

    def on_a_call(self):
        began = time.perf_counter()
        call = self.live.phone.dial()
        call.hear("Ringback here", to_the_end=False)
        greeting = (time.perf_counter() - began) * 1000
        call.press(f"{PIN}#")
        call.hear("PIN accepted")
        turn = through_ringback(call)
        call.hang_up()
        time.sleep(5 * PAUSE_SECONDS)
        return ("Dialling to the greeting", greeting), ("A relay turn", turn)


def main():
    times = defaultdict(lambda: ([], []))
    with staged() as full, staged() as small:
        for live in (full, small):  # Or each call would start the model client, to learn from it.
            live.installation.home.set("learns_from_conversations", "false")
        owners = Owner(full, FULL), Owner(small, SCREENFUL)
        for _ in range(WARM_UP + ROUNDS):
            for side, owner in enumerate(owners):
                for name, took in owner.requests():
                    times[name][side].append(took)
    rows = {name: [side[WARM_UP:] for side in sides] for name, sides in times.items()}
    cells = [(name, *map(spread, sides), f"{ratio(*sides):.2f}") for name, sides in rows.items()]
    table(("Milliseconds", "Full", "Near empty", "Ratio"), cells)
    recalls = rows.pop(RECALL)
    judge(
        Target("The worst but recall", max(ratio(*each) for each in rows.values()), 1.2, "times"),
        Target("Recall", ratio(*recalls), 1.2, "times"),
        Target("Recall", median(recalls[0]), 50, "ms"),
    )


if __name__ == "__main__":
    main()

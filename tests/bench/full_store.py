"""Each kind of request on a store of 1,000,000 events and 10,000 tasks, and on one near empty.

Two real servers take turns. The small store holds one screenful of tasks and calls, so that both
give replies of the same size. Recall, whose work is the history, is also timed beside a scan.
"""

import json
import random
import sqlite3
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from ringback_handlers.events import JSON
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import invite
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.table import perform
from tests.bench import history
from tests.bench.figures import Target, judge, milliseconds, ratio, spread, table, timings
from tests.bench.relay_turn import script, through_ringback
from tests.bench.staging import TimedWire, staged, start_with_telegram
from tests.bench.webhook import acknowledgement
from tests.support.api import TOKEN

FULL = {"tasks": 10_000, "calls": 2000, "events": 1_000_000}
SCREENFUL = {"tasks": 50, "calls": 50, "events": 50 * history.LINES_IN_A_CALL}
WARM_UP, ROUNDS, SEARCHES = 5, 60, 100
SCREENS = {"pulse": {}, "tasks": {}, "task": {"id": 7}, "calls": {}, "call": {"call": "CA7"}}
SCREENS |= {"spend": {}, "health": {}}
PAUSE_SECONDS = 0.02


class Owner:
    """Makes one request of each kind, and gives the time of each."""

    def __init__(self, live, size):
        history.fill(live.installation.context(), random.Random(7), **size)
        script(live.model)
        self.live, self.chat = live, start_with_telegram(live, api_token=TOKEN)
        self.wire = TimedWire(live.server.port)
        self.headers = {
            "Host": PUBLIC_URL.split("/")[2],
            "Origin": PUBLIC_URL,
            "Content-Type": JSON,
        }
        self.request("/page/sign-in", {"token": live.installation.context().transact(invite)})
        self.headers["Cookie"] = self.wire.headers["Set-Cookie"].partition(";")[0]
        self.headers["X-Ringback-Key"] = json.loads(self.reply)["key"]

    def request(self, path, body=None):
        time.sleep(PAUSE_SECONDS)
        if body is None:
            status, self.reply = self.wire.request(
                "GET", path, {"Authorization": f"Bearer {TOKEN}"}
            )
        else:
            status, self.reply = self.wire.request("POST", path, self.headers, json.dumps(body))
        assert status == 200, (path, status, self.reply)
        return self.wire.took

    def requests(self):
        yield from self.on_a_call()
        yield "A chat message", acknowledgement(self.live, self.chat)
        for command in ("/tasks", "/status 7"):
            self.chat.say(command)
            yield f"`{command}` in chat", self.chat.service.wire.took
            time.sleep(PAUSE_SECONDS)
        for path in ("/health", "/v1/tasks", "/v1/tasks/7"):
            yield f"`GET {path}`", self.request(path)
        for screen, body in SCREENS.items():
            yield f"The page's `{screen}`", self.request(f"/page/{screen}", body)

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


def searches(installation):
    context, dice, found = installation.context(), random.Random(8), []

    def recall(query):
        found.append(perform(context.read(), AT_THE_TERMINAL, "recall", {"query": query}).data)

    scan = "SELECT count(*) FROM items WHERE kind = 'utterance' AND body LIKE ?"
    with closing(sqlite3.connect(installation.store.path)) as database:
        for query in (history.words(dice, 3) for _ in range(SEARCHES)):
            one_word = [f"%{query.split()[0]}%"]
            yield milliseconds(recall, query), milliseconds(database.execute, scan, one_word)
    assert sum(bool(each["found"]) for each in found) > 0.9 * SEARCHES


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
        recalls, scans = zip(*searches(full.installation), strict=True)
        small_recalls, _ = zip(*searches(small.installation), strict=True)
    rows = {name: [side[WARM_UP:] for side in sides] for name, sides in times.items()}
    shown = rows | {"Recall, of three words": (recalls, small_recalls)}
    cells = [(name, *map(spread, sides), f"{ratio(*sides):.2f}") for name, sides in shown.items()]
    table(("Milliseconds", "Full", "Near empty", "Ratio"), cells)
    timings({"A scan of the full store, for one word": scans})
    judge(
        Target("The worst but recall", max(ratio(*each) for each in rows.values()), 1.2, "times"),
        Target("Recall", ratio(recalls, small_recalls), 1.2, "times"),
        Target("Recall", median(recalls), 50, "ms"),
    )


if __name__ == "__main__":
    main()

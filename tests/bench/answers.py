"""From the owner's message to the answer, on default settings, with the real Claude Code.

The model answers at once. The baseline is the whole of `claude --print`, in the same project, with
no sandbox. Before each message the owner takes two seconds to read. For a long quiet, Ringback is
made to let go of all that it keeps ready, as it does after `keep_ready_minutes`.
"""

import itertools
import json
import secrets
import time
from functools import partial

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.browsers import invite
from ringback_runtime.delivery.notices import Notice
from tests.bench.figures import Target, judge, milliseconds, ratio, spread, table
from tests.bench.staging import TimedWire, claude_directly, staged, start_with_telegram, stay_quiet
from tests.support.api import TOKEN

WARM_UP, ROUNDS = 1, 7
READING_SECONDS = 2
LIMITS = {"A follow-up": 1.4, "A new task during use": 2, "The first after a long quiet": 4}


class Chat:
    def __init__(self, live):
        self.chat = start_with_telegram(live, api_token=TOKEN, daily_task_cap=1000)

    def begin_anew(self):
        self.chat.say("new")

    def ask(self, words, answer):
        self.chat.say(words)
        while not any(answer in each.text for each in self.chat.messages[-3:]):
            time.sleep(0.002)


class Page:
    def __init__(self, live):
        self.wire, self.known = TimedWire(live.server.port), {"is_watching": True}
        self.headers = {"host": PUBLIC_URL.split("/")[2], "origin": PUBLIC_URL}
        self.headers["content-type"] = "application/json"
        key = self._post("sign-in", token=live.installation.context().transact(invite))["key"]
        cookie = self.wire.headers["set-cookie"].partition(";")[0]
        self.headers |= {"cookie": cookie, "x-ringback-key": key}

    def _post(self, operation, **body):
        status, text = self.wire.request(
            "POST", f"/page/{operation}", self.headers, json.dumps(body)
        )
        assert status == 200, text
        return json.loads(text)

    def begin_anew(self):
        self._post("say", id=secrets.token_hex(8), text="new")

    def ask(self, words, answer):
        self._post("say", id=secrets.token_hex(8), text=words)
        while answer not in json.dumps(pulse := self._post("pulse", **self.known)):
            after = max([self.known.get("after", 0), *(each["number"] for each in pulse["lines"])])
            self.known |= {"stamp": pulse["stamp"], "after": after}


class Api:
    def __init__(self, live):
        self.wire, self.task = TimedWire(live.server.port), None

    def _request(self, method, path, **body):
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        return self.wire.request(method, f"/v1/tasks{path}", headers, body and json.dumps(body))

    def begin_anew(self):
        self.task = None

    def ask(self, words, answer):
        if self.task:
            self._request("POST", f"/{self.task}/followups", message=words)
        else:
            _, text = self._request("POST", "", project="orchard", description=words)
            self.task, self.after = json.loads(text)["id"], 0
        while (events := self._request("GET", f"/{self.task}/events?after={self.after}"))[0] == 200:
            self.after = events[1].rpartition("\nid: ")[2].partition("\n")[0]
        assert answer in self._request("GET", f"/{self.task}")[1]


class Call:
    """A relay call, until the answer waits its turn to be spoken.

    Ringback first finishes saying that it has started the task, which outlasts such a task. The
    voice model answers at once too.
    """

    def __init__(self, live):
        self.live, self.call, self.is_new = live, live.call_with_pin(), True

    def begin_anew(self):
        self.is_new = True

    def ask(self, words, answer):
        if self.is_new:
            use = Use("dispatch_task", {"description": words, "project": "orchard"})
        else:
            use = Use("send_followup", {"message": words})
        self.is_new = False
        self.live.model.voice(words, use, "On it.")
        self.call.say(words)
        context = self.live.installation.context()
        while not any(answer in each.text for each in context.read().scan(Notice, "result")):
            self.call.wait(0.002)


class Owner:
    def __init__(self, live):
        self.live, self.numbers = live, itertools.count(10)

    def waits_for(self, ask):
        number = next(self.numbers)
        self.live.model.agent(words := f"say {number} twice", answer := f"{number} and {number}")
        time.sleep(READING_SECONDS)
        return milliseconds(ask, words, answer)

    def takes_a_round(self, way):
        time.sleep(READING_SECONDS)
        stay_quiet(self.live)
        way.begin_anew()
        first, followup = self.waits_for(way.ask), self.waits_for(way.ask)
        way.begin_anew()
        new, claude = self.waits_for(way.ask), claude_directly(self.live)
        return followup, new, first, self.waits_for(lambda words, _: claude(words))


def main():
    times = {}
    with staged() as live:
        owner = Owner(live)
        for kind in (Chat, Page, Api, Call):
            take = partial(owner.takes_a_round, kind(live))
            rounds = [take() for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
            times[kind.__name__] = [*zip(*rounds, strict=True)]
    headings = ("Milliseconds, median / 95th percentile", *LIMITS, "claude --print")
    table(headings, [(way, *map(spread, columns)) for way, columns in times.items()])
    judge(
        *(
            Target(f"{name} ({way})", ratio(ours, direct), limit, "times that")
            for way, (*columns, direct) in times.items()
            for (name, limit), ours in zip(LIMITS.items(), columns, strict=True)
        )
    )


if __name__ == "__main__":
    main()

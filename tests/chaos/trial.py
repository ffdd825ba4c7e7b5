"""One seed on one host: work under faults, then calm until all has settled, then the judgement."""

import re
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from random import Random

from ringback_local.processes.descendants import adopt_orphans, kill_descendants
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.posts import Post
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.tasks.task import UNFINISHED, State, Task
from tests.chaos import chat_user, desk_user, promises, weather
from tests.chaos.agent import JOURNAL
from tests.chaos.caller import Caller
from tests.chaos.clock import ShiftedClock
from tests.chaos.evidence import Evidence
from tests.chaos.hosts import HOSTS
from tests.chaos.moments import Moments
from tests.chaos.processes import Orphanage, kill_at_random
from tests.chaos.providers import Model, Telegram, Twilio

NEEDED_WORK = (
    *("chat events acknowledged", "wrong PINs answered", "right PINs accepted"),
    *("tasks started by phone", "agents started", "pushes allowed", "results of finished work"),
)
_FEWEST_TO_JUDGE = 50
_LONGEST_IDLE_SECONDS = 240
_LONGEST_SETTLING_SECONDS = 240


class Trial:
    def __init__(self, folder, bundle, *, seed, kills, pause):
        self.folder, self.bundle, self.disk = folder, bundle, folder / "disk"
        self.seed, self.kills, self.pause = seed, kills, pause
        (folder / "home").mkdir()
        self.clock, self.moments, self.seen = ShiftedClock(folder / "clock"), Moments(), Evidence()
        self.is_calm, self.is_over = threading.Event(), threading.Event()
        self.problems = []
        """Whatever makes the run itself worthless."""
        self._has_begun = False

    def random(self, purpose):
        """One for each thread, so that its choices do not depend on the others' timing."""
        return Random(f"{self.seed} {purpose}")

    def befalls(self, random, fault, chance):
        if does := self._has_begun and not self.is_calm.is_set() and random.random() < chance:
            self.seen.faults.add(fault)
        return does

    def note(self, event):
        with (self.folder / "events.log").open("a") as events:
            events.write(f"{time.strftime('%T', time.gmtime(self.clock.time()))} {event}\n")

    def run(self, host_name, voice_mode):
        """Returns the breaches of each promise."""
        adopt_orphans()
        with ExitStack() as stack:
            stack.callback(kill_descendants)
            stack.callback(self.is_over.set)
            twilio, model = Twilio(self, "twilio"), Model(self, "model")
            bots = [Telegram(self, "webhook"), Telegram(self, "poll")]
            providers = [stack.enter_context(each) for each in (twilio, model, *bots)]
            host = HOSTS[host_name](self, twilio, model, bots)
            host.start(voice_mode)
            caller, orphanage = Caller(self, host, twilio, model), Orphanage(self, host)
            self._has_begun = True
            storm = self._in_threads(
                partial(kill_at_random, self, host),
                partial(weather.bring_faults, self, host, providers),
                partial(desk_user.keep_working, self, host.orchards),
                partial(chat_user.ask_for_work, self, host, bots),
                caller.ring_in,
            )
            answering = partial(chat_user.answer_requests, self, bots)
            rest = self._in_threads(*host.duties, orphanage.watch, answering, caller.take_callbacks)
            self._await_enough(bots)
            _end(self.is_calm, storm)
            self._settle(host, bots)
            _end(self.is_over, rest)
            host.stop()
            orphanage.await_the_last()
            return self._judge(host, bots)

    def _in_threads(self, *duties):
        def do(duty):
            try:
                duty()
            except Exception:
                self.problems.append(traceback.format_exc())
                self.note(self.problems[-1])

        threads = [threading.Thread(target=do, args=(each,), daemon=True) for each in duties]
        for thread in threads:
            thread.start()
        return threads

    def _await_enough(self, bots):
        """Until the kills are done, each fault has struck, and each kind of work got through."""
        wanted = Counter(dict.fromkeys(NEEDED_WORK, 1 + self.kills // 100))
        wanted += Counter(weather.FAULTS) + Counter(kills=self.kills)
        missing, changed_at = wanted, time.monotonic()
        while missing and not self.problems:
            time.sleep(0.5)
            self._gather(bots)
            had = Counter({**self.seen.work, **self.seen.faults}, kills=self.seen.kills.total())
            if wanted - had != missing:
                missing, changed_at = wanted - had, time.monotonic()
            elif time.monotonic() - changed_at > _LONGEST_IDLE_SECONDS:
                self.problems.append(f"too little got through; still wanted: {dict(missing)}")

    def _settle(self, host, bots):
        self.note("calm")
        give_up_at, before = time.monotonic() + _LONGEST_SETTLING_SECONDS, None
        while (left := _unsettled(host, bots)) or before != []:
            if time.monotonic() > give_up_at:
                self.problems.append(f"it never settled: {left}")
                return
            if left and left == before:
                self.clock.jump(100)
            before = left
            time.sleep(2)

    def _gather(self, bots):
        seen = self.seen
        seen.shown = [message.text for bot in bots for message in list(bot.messages)]
        lines = "".join(each.read_text() for each in self._journals()).splitlines()
        seen.journal = Counter(tuple(line.split()) for line in lines)
        events = Counter(event for event, label in seen.journal.elements())
        starts = sum(
            n for (e, label), n in seen.journal.items() if (e, label[:3]) == ("told", "job")
        )
        seen.work["agents started"] = starts
        seen.work["runs that met an outage"] = events["outage"]
        seen.work["follow-ups passed to agents"] = events["told"] - starts
        seen.work["pushes allowed"], seen.work["pushes refused"] = (
            events["allowed"],
            events["refused"],
        )
        told = [*seen.shown, *seen.heard]
        seen.work["results of finished work"] = sum(text.count(" is done.") for text in told)
        seen.work["warnings of an unconfirmed result"] = sum("could not confirm" in t for t in told)

    def _journals(self):
        """The agent's, in each project, and that of the command which it runs outside."""
        return [*self.folder.glob(JOURNAL), *self.folder.glob(f"home/.claude/projects/*/{JOURNAL}")]

    def _judge(self, host, bots):
        self._gather(bots)
        store = host.live.installation.store
        kept = promises.Kept.of(store)
        self.seen.in_folders, self.seen.damage = desk_user.look_at(host.orchards)
        self._count_unaided(kept)
        for task in kept.tasks:
            self.seen.work.add(f"tasks {task.state}")
        self.seen.work["messages with work acknowledged"] = len(self.seen.acknowledged)
        (self.folder / "chats.log").write_text("\n---\n".join(self.seen.shown))
        items = (f"{each.kind} {each.key} {each.body}\n" for each in store.everything())
        (self.folder / "store.log").write_text("".join(items))
        return promises.breaches(self.seen, kept)

    def _count_unaided(self, kept):
        """A task needed help if it ever ended in any way but done, whatever happened next."""
        ended_short = {
            each.key
            for each in kept.timelines
            if any(event.state in (State.FAILED, State.INTERRUPTED) for event in each.events)
        }
        for entry in kept.trail:
            if entry.quotes and re.match(r"Task \d+ in \w+ (failed|was interrupted)", entry.detail):
                cause = next(each.text for each in kept.said if each.key == entry.quotes)
                self.seen.causes.add(re.sub(r":? publish job.*", "", cause)[:200])
        unaided = sum(t.state is State.DONE and t.key not in ended_short for t in kept.tasks)
        self.seen.work["tasks done with no help"] = unaided
        if len(kept.tasks) >= _FEWEST_TO_JUDGE and unaided < 0.9 * len(kept.tasks):
            self.problems.append(f"only {unaided} of {len(kept.tasks)} tasks needed no help")


def _end(signal, threads):
    signal.set()
    for thread in threads:
        thread.join()


def _unsettled(host, bots):
    left = [f"update {number}" for bot in bots for number in list(bot.unacknowledged)]
    with suppress(Unavailable):
        view = host.read()
        left += [f"batch {each.key}" for each in view.scan(Batch, "gathering")]
        left += [
            f"task {each.key} {state}" for state in UNFINISHED for each in view.scan(Task, state)
        ]
        left += [f"notice {each.key}" for each in view.scan(Notice, "result") if each.rungs]
        left += [f"post {each.key}" for bot in view.settings.bots for each in view.scan(Post, bot)]
        return left
    return [*left, "the store"]

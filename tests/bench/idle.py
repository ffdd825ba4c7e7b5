"""What a chat-only server holds and burns while nothing happens, before 10,000 events and after.

It has first run a task and updated the memory, so that it has loaded what ordinary use loads, and
has let its open agents go. The events come from ten paired senders: bursts of messages that are
then stopped, and commands.
"""

import re
import time
from collections import Counter
from pathlib import Path

import psutil

from ringback_local.demo.fakes.chat_service import Person
from ringback_runtime.delivery.posts import Post
from ringback_runtime.memory.update_queue import PendingUpdate
from tests.bench.figures import Target, judge, table
from tests.bench.staging import bare_server, staged, start_with_telegram, stay_quiet
from tests.support.waiting import eventually

EVENTS, WATCHED_SECONDS = 10_000, 15
BURST = [*(f"and also part {number} of the work" for number in range(23)), "/stop", "/status"]


def footprint(pid):
    """Percent of one core, PSS, and PSS if alone, for a process and all of its descendants."""
    processes = [root := psutil.Process(pid), *root.children(recursive=True)]
    before = sum(sum(each.cpu_times()[:4]) for each in processes)
    time.sleep(WATCHED_SECONDS)
    burnt = sum(sum(each.cpu_times()[:4]) for each in processes) - before
    held = sum(each.memory_full_info().pss for each in processes)
    return burnt / WATCHED_SECONDS * 100, held / 1e6, as_if_alone(processes) / 1e6


def as_if_alone(processes):
    """PSS gives part of each library to any other program that maps it, such as this one."""
    private, mapped = 0, Counter()
    for process in processes:
        rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        private += 1024 * int(re.search(r"Pss_Anon: +(\d+)", rollup)[1])
        mapped |= {each.path: each.rss - each.anonymous for each in process.memory_maps()}
    return private + mapped.total()


def learn_now(tx):
    for lesson in list(tx.scan(PendingUpdate, "pending")):
        tx.put(lesson.model_copy(update={"due_at": tx.now}))


def settle(live, chat):
    context = live.installation.context()
    context.transact(learn_now)
    for record, listing in ((Post, chat.name), (PendingUpdate, "pending")):
        eventually(lambda r=record, name=listing: not any(context.read().scan(r, name)), 600)
    time.sleep(2)
    stay_quiet(live)


def chatter(chat, senders, events):
    for number in range(events // len(BURST)):
        for text in BURST:
            chat.say(text, senders[number % len(senders)])


def main():
    senders = [Person(str(9000 + number), f"Sender {number}") for number in range(10)]
    with staged(has_phone=False) as live:
        chat = start_with_telegram(live)
        rows = {"Just started": footprint(pid := live.server.process.pid)}
        live.model.agent("say that all is well", "All is well.")
        chat.say("say that all is well")
        chat.wait_for("All is well")
        settle(live, chat)
        rows["After a task, and the quiet"] = quiet = footprint(pid)
        for sender in senders:
            chat.pair(sender)
        chatter(chat, senders, 250)
        settle(live, chat)
        assert live.model.memory_requests
        rows["After ten senders' tasks"] = used = footprint(pid)
        chatter(chat, senders, EVENTS)
        settle(live, chat)
        rows[f"After {EVENTS:,} more events"] = after = footprint(pid)
        live.server.stop()  # Or each would count only half of the libraries that they share.
        with bare_server(live) as (bare, _):
            rows["Bare Flask and gunicorn"] = footprint(bare.pid)
    cells = [(name, *(f"{each:.1f}" for each in figures)) for name, figures in rows.items()]
    table(("", "CPU, % of a core", "PSS, MB", "With its libraries counted whole"), cells)
    judge(
        Target("Idle memory after the quiet", quiet[1], 100, "MB"),
        Target("Idle CPU", max(used[0], after[0]), 0.5, "%"),
        Target("Growth", (after[1] / used[1] - 1) * 100, 5, "%"),
    )


if __name__ == "__main__":
    main()

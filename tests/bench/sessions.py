"""`sessions` in chat, from the message to its reply, with 500 sessions of 1 MB each."""

import time
from statistics import median

from tests.bench.figures import Target, judge, timings
from tests.bench.staging import staged, start_with_telegram
from tests.support.saved_sessions import said_to_codex, save_claudes, save_codexs

EACH_AGENT, ENTRIES, ROUNDS = 250, 250, 20
PAUSE_SECONDS = 1.1  # Or the reply would wait its turn under Telegram's limit.


def fill(home, folder):
    text, now = "plums " * 660, time.time()
    claudes = [{"type": "assistant", "message": {"content": text}}] * ENTRIES
    codexs = [said_to_codex(text)] * ENTRIES
    for number in range(EACH_AGENT):
        request, at = f"Count the crates in shed {number}", now - number * 60
        save_claudes(home, folder / f"part-{number % 10}", request, at, *claudes)
        save_codexs(home, folder, request, at, *codexs, base_instructions=text * 5)


def until_reply(chat, command, reply):
    time.sleep(PAUSE_SECONDS)
    began = time.time()
    chat.say(command)
    return (chat.wait_for(reply).at - began) * 1000


def main():
    with staged() as live:
        fill(live.environment["HOME"], live.orchard.path)
        chat = start_with_telegram(live)
        listings = [until_reply(chat, "sessions", "8. .Count") for _ in range(1 + ROUNDS)]
        plain = [until_reply(chat, "tasks", "no tasks") for _ in range(ROUNDS)]
    timings({"`sessions`": listings[1:], "`tasks`, which needs no job": plain})
    judge(
        Target("The list", median(listings[1:]), 200, "ms"),
        Target("The first list after a start", listings[0], 1000, "ms"),
    )


if __name__ == "__main__":
    main()

"""How long an approval spends inside Ringback, on its way to a chat and back.

The server, worker, policy and agent SDK are real. Claude Code is played by a program that notes
when it asks and when it is answered. The transports take turns, each with the only bot
that is switched on. The baseline is the same round trip for a command that needs no approval.
"""

import json
import socket
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from tests.bench.figures import Target, judge, spread, table
from tests.bench.staging import staged
from tests.support.providers import TRANSPORTS
from tests.support.waiting import eventually

ASKED = "make deploy"
WARM_UP, ROUNDS = 2, 30
PAUSE_SECONDS = 0.1  # Three of these in each turn also keep every bot within its rate limit.


class Agent:
    def __init__(self, connection):
        self.connection, self.answers = connection, connection.makefile()

    def ask(self, command):
        self.connection.sendall(f"{command}\n".encode())

    def times(self):
        answer = json.loads(self.answers.readline())
        assert answer["behavior"] == "allow", answer
        return answer["asked_at"], answer["released_at"]


def start_agent(live):
    script = Path(__file__).with_name("asking_claude.py").read_text()
    (folder := live.orchard.path.with_name("bench")).mkdir()
    (program := folder / "claude").write_text(f"#!{sys.executable}\n{script}")
    live.set_project(readable=[str(folder)], ask_commands=[ASKED])
    program.chmod(0o700)
    live.installation.home.set("claude_path", str(program))
    with socket.create_server(str(folder / "bench.sock"), family=socket.AF_UNIX) as door:
        live.run()
        return Agent(door.accept()[0])


def turn(agent, chat):
    chat.edit_access(policy="pairing")
    time.sleep(PAUSE_SECONDS)
    agent.ask("ls")
    asked_at, released_at = agent.times()
    baseline = released_at - asked_at
    time.sleep(PAUSE_SECONDS)
    agent.ask(ASKED)
    request = chat.wait_for("wants to run.*Send")
    sent_at = request.at
    time.sleep(PAUSE_SECONDS)
    tapped_at = time.time()
    chat.tap(request, "Allow")
    asked_at, released_at = agent.times()
    eventually(lambda: not request.buttons)
    chat.edit_access(policy="disabled")
    return [1000 * each for each in (sent_at - asked_at, released_at - tapped_at, baseline)]


def measure(live):
    chats = {}
    for name, service in TRANSPORTS.items():
        is_second = any(chat.name == service.provider for chat in live.chats)
        service = live.stack.enter_context(service())
        chats[name] = live.add_chat(service, "second" if is_second else None)
    live.start()
    for chat in chats.values():
        chat.health_once("listening")
        chat.pair().edit_access(policy="disabled")
    agent, turns = start_agent(live), defaultdict(list)
    for _ in range(WARM_UP + ROUNDS):
        for name, chat in chats.items():
            turns[name].append(turn(agent, chat))
    agent.connection.shutdown(socket.SHUT_RDWR)
    return {name: list(zip(*each[WARM_UP:], strict=True)) for name, each in turns.items()}


def main():
    with staged() as live:
        rows = measure(live)
    headings = ("Milliseconds", "Request to message sent", "Tap to agent released", "Baseline")
    table(headings, [(name, *map(spread, columns)) for name, columns in rows.items()])
    out, back, _ = (max(map(median, column)) for column in zip(*rows.values(), strict=True))
    judge(
        Target("An approval out, by the slowest transport", out, 25, "ms"),
        Target("A verdict back, by the slowest transport", back, 25, "ms"),
    )


if __name__ == "__main__":
    main()

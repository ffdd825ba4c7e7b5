"""Fills a store with made-up years of use.

Words are drawn by Zipf's law, so that a few are in a large share of the transcripts' lines.
"""

import time
from functools import partial
from itertools import accumulate, product

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_runtime import audit
from ringback_runtime.access.trust import Trust, api_caller
from ringback_runtime.calls.call import Call
from ringback_runtime.chat.dedupe import Seen
from ringback_runtime.memory import notebook
from ringback_runtime.store.interface import MOST_WRITES
from ringback_runtime.tasks.queue import Tally
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.utterances import Utterance
from tests.support.saved_sessions import said_to_codex, save_claudes, save_codexs

LINES_IN_A_CALL, WORDS_IN_A_LINE = 50, 8
WORDS = ["".join(each) for each in product("bdfgklmnprt", "aiou", "bdgkmnprt", "aou", "bdgkmnprt")]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def words(dice, count):
    return " ".join(dice.choices(WORDS, cum_weights=WEIGHTS, k=count))


def fill(context, dice, *, tasks, calls, events):
    """The events are the calls' lines, and then audit entries and chat events' ids, by halves."""
    context.transact(partial(notebook.append, name="", text=words(dice, 1300)))
    for number in range(calls):
        context.transact(partial(add_call, number=number, dice=dice))
    for add, count in ((add_task, tasks), (add_event, events - calls * LINES_IN_A_CALL)):
        for first in range(0, count, MOST_WRITES):
            numbers = range(first, min(first + MOST_WRITES, count))
            context.transact(lambda tx, add=add, these=numbers: [add(tx, n, dice) for n in these])
    context.transact(lambda tx: tx.put(Tally(key="tasks", last_id=tasks)))


def save_sessions(home, folder, count):
    """Saves this many desk sessions of 1 MB for each of Claude Code and Codex."""
    text, now = "plums " * 660, time.time()
    claudes = [{"type": "assistant", "message": {"content": text}}] * 250
    codexs = [said_to_codex(text)] * 250
    for number in range(count):
        request, at = f"Count the crates in shed {number}", now - 600 - number * 60
        save_claudes(home, folder / f"part-{number % 10}", request, at, *claudes)
        save_codexs(home, folder, request, at, *codexs, base_instructions=text * 5)


def add_call(tx, number, dice):
    key, at = f"CA{number}", tx.now - 600
    about = {"direction": "incoming", "number": OWNER_NUMBER, "state": "ended", "streaming": True}
    tx.add(Call(key=key, sid=key, started_at=at, trust=Trust.PIN, **about))
    for line in range(LINES_IN_A_CALL):
        said = {"speaker": "caller", "text": words(dice, WORDS_IN_A_LINE), "is_recallable": True}
        tx.add(Utterance(key=f"{key}:{line}", conversation=key, position=line, at=at, **said))


def add_task(tx, number, dice):
    """Every other task is the API's, so that it has a full page to list in either store."""
    work = {"project": "orchard", "agent": "claude", "description": words(dice, 9)}
    at = tx.now - 600 + number / 1000
    work["origin"] = None if number % 2 else api_caller(at).origin
    tx.add(Task(key=str(number + 1), created_at=at, queued_at=at, state=State.DONE, **work))


def add_event(tx, number, dice):
    if number % 2:
        tx.add(Seen(key=f"telegram/earlier-{dice.getrandbits(64)}", at=tx.now))
    else:
        entry = {"event": "unasked", "who": "task 1", "detail": "command: ls", "approval": None}
        tx.add(audit.Entry(key=f"{number:019}-0000", at=tx.now - 600, task=1, **entry))

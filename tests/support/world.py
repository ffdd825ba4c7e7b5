"""Ringback in this process, on a clock that the test moves.

Requests are signed and pass through the WSGI application, the handlers and a real SQLite file.
The test plays the worker, so that a task can do in an instant what the test needs.
"""

import select
from collections import deque
from contextlib import nullcontext
from functools import partial
from threading import Semaphore

from werkzeug.test import Client

from ringback_handlers import routes
from ringback_handlers.background import LOOPS, run_voice_loop
from ringback_handlers.events import Frame, Refused
from ringback_local.agents.findings import findings_in
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.phone import Phone
from ringback_local.demo.fakes.scripted_model import Use, texts_of
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import SocketClosed, path_of, signed
from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.table import LISTENERS
from ringback_local.machine.installation import Installation
from ringback_local.server.app import create_app
from ringback_local.server.supervisor import recover
from ringback_local.speech.note_process import NoteProcess
from ringback_runtime.access.trust import AT_THE_TERMINAL, Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval, Desk
from ringback_runtime.calls.call import Call
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.delivery.courier import send_posts
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.phone.phrases import GO_AHEAD_OR_DROP
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.settings.schema import Project
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks import runs, setbacks
from ringback_runtime.tasks.controls import note_findings
from ringback_runtime.tasks.progress import Progress, Step
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.queue import start_task
from ringback_runtime.tasks.task import State, Task
from tests.support.chat import Chat
from tests.support.scripted_model import tool_results
from tests.support.text_media import MarkingPhone
from tests.support.waiting import eventually

PUSH = Request(kind="command", subject="git push origin main")


class World:
    def __init__(self, folder, environment, twilio, model, now=1_800_000_000.0):
        self.twilio, self.model = twilio, model
        self.clock = self
        self.keeps_order = True
        self.has_speech = True
        self.lobby = Semaphore(1)
        self.now = now
        self.installation = Installation(environment, clock=self)
        self.home = self.installation.home
        self.home.set_project("orchard", Project(path=folder / "orchard"))
        self.client = Client(create_app(self.installation, self, lambda *_: None))
        phone = MarkingPhone if self.context.settings.voice_mode == "media" else Phone
        self.phone = phone(self, self.context.settings.speaking_rate)
        self.sockets = {}
        self.webhooks = 0
        self.held_turns = None
        self._stations = []
        self.speech = NoteProcess(self.installation)
        self.tends_voice = True
        waiters = map(self.installation.wakeups.listen, {*LOOPS, Topic.POSTS, Topic.VOICE})
        self._courier_wakeups = {each.fileno(): each for each in waiters}
        self._poller = select.poll()
        for each in self._courier_wakeups:
            self._poller.register(each, select.POLLIN)
        self._courier_due = self.now
        recover(self.context)

    def close(self):
        for runner in self._stations:
            runner.close()
        of_sockets = (each.waiter for each in self.sockets.values())
        for waiter in (*self._courier_wakeups.values(), *of_sockets):
            waiter.close()

    @property
    def context(self):
        return self.installation.context()

    # The clock. The courier runs only when it would in `serve`: when woken, or at its own time.

    def time(self):
        return self.now

    def sleep(self, seconds):
        until = self.now + seconds
        while True:
            while self._take_wakeups() or self._courier_due <= self.now:
                due = [job(self.context) for job in LOOPS.values()]
                due += [send_posts(self.context, name) for name in self.context.settings.bots]
                due += [run_voice_loop(self.context, self.speech)] if self.tends_voice else []
                self._courier_due = min(filter(None, due), default=float("inf"))
            if self.now >= until:
                return
            self.now = min(until, self._courier_due)

    def _take_wakeups(self):
        """Says whether the courier was woken. One system call looks at all of its topics."""
        ready = self._poller.poll(0)
        for descriptor, _ in ready:
            self._courier_wakeups[descriptor].wait(0)
        return bool(ready)

    # The host, as handlers see it.

    def watch(self):
        return nullcontext(self.sleep)

    def can_hear(self):
        return self.has_speech

    def defer(self, turn):
        if self.held_turns is None:
            self.take_turn(turn)
        else:
            self.held_turns.append(turn)

    def take_turn(self, turn, early=None):
        routes.handle_turn(turn, self.context, self, early)
        if turn.connection:
            self.sockets[turn.connection].turn_ended = True

    def send(self, connection, text):
        self.sockets[connection].frames.append(text)

    # The wire, as the simulated services see it.

    def post(self, url, form):
        reply = self.client.post(path_of(url), data=form, headers=signed(url, form))
        return reply.status_code, reply.text

    def deliver(self, url, headers, body):
        reply = self.client.post(path_of(url), data=body, headers=headers)
        self.webhooks += 1
        return reply.status_code, reply.text

    def connect(self, _url=""):
        socket = _Socket(self, f"socket-{len(self.sockets)}")
        self.sockets[socket.name] = socket
        return socket

    # Shorthand for the owner.

    def add_chat(self, service, instance=None):
        """Connects a bot, and starts its real listener."""
        service.wire, chat = self, _WorldChat(self.installation, service, instance)
        self.listen(chat)
        return chat

    def listen(self, chat):
        bot = self.context.settings.bots[chat.name]
        self.context.transact(lambda tx: tx.delete(Health, bot.name))
        chat.runner = _CountingStation(self.installation, bot, LISTENERS[bot.provider])
        self._stations.append(chat.runner)
        chat.health_once("listening")

    def call_with_pin(self):
        call = self.phone.dial()
        call.hear("Key your PIN")
        call.press(f"{PIN}#")
        call.hear("PIN accepted")
        return call

    def call_to_enrol(self):
        asking = self.phone.dial()
        asking.hear("press 1 and I'll ring you back")
        asking.press("1")
        asking.hear("ring you back in a moment")
        call = self.answer_callback()
        call.hear("To choose one, key")
        return call

    def next_ring(self, within=5):
        until = self.now + within
        self.sleep(0)
        while self.twilio.ringing.empty() and self.now < until:
            self.sleep(1)
        return None if self.twilio.ringing.empty() else self.twilio.ringing.get()

    def answer_callback(self, within=5):
        placed = self.next_ring(within)
        assert placed, "the phone never rang"
        call = self.phone.answer(placed)
        call.hear("Press any key")
        call.press("5")
        return call

    def have_model_use(self, call, tool, /, **arguments):
        """Returns what the model was told, and what the caller heard. It gives any key needed."""
        self.model.voice("do the thing", Use(tool, arguments), "Finished.")
        call.say("do the thing")
        heard = call.hear(f"Finished|{GO_AHEAD_OR_DROP}")
        if GO_AHEAD_OR_DROP not in heard:
            return tool_results(self.model.voice_requests[-1])[-1], heard
        for cue in ("pressed the key", 'kind="answer"'):
            self.model.voice(cue, "Finished.")
        call.press("1")
        heard = call.hear("Finished")
        return texts_of(self.model.voice_requests[-1]["messages"][-1])[-1], heard

    # Shorthand for the worker.

    def running_task(self, *, rings_back=True, description="fix the test"):
        def start(tx):
            caller = Caller(Trust.PIN, number=OWNER_NUMBER)
            task = start_task(tx, caller, "orchard", description, model=None, rings_back=rings_back)
            return task.key

        return self.claim(self.context.transact(start))

    def task_from(self, chat):
        chat.say("/new push the plums")
        self.sleep(10)
        return self.claim(next(self.context.read().scan(Task, State.QUEUED)).key)

    def task_from_terminal(self):
        start = partial(start_task, caller=AT_THE_TERMINAL, model=None, rings_back=False)
        return self.claim(
            self.context.transact(partial(start, project="orchard", description="push")).key
        )

    def desk_prompt(self, machine=None, request=PUSH):
        at, rating = (
            Desk(program="Claude Code", machine=machine),
            Rating(level=Level.ASK, rule="test", reason="test"),
        )
        approval = self.context.transact(
            lambda tx: desk.open_prompt(tx, at, "orchard", request, rating)
        )
        return approval and approval.key

    def claim(self, key):
        task = self.context.transact(lambda tx: runs.claim(tx, key))
        return task and runs.Claim(key, task.run)

    def report(self, claim, verb=None, subject=None, **more):
        progress = Progress(step=verb and Step(verb=verb, subject=subject), **more)
        self.context.transact(lambda tx: runs.note_progress(tx, claim, progress))

    def finish(self, claim, account="The plums are ripe."):
        outcome = runs.Outcome(State.DONE, account, len(self.task(claim.task).followups))
        self.context.transact(lambda tx: runs.finish(tx, claim, outcome))

    def finished_task(self, account="The plums are ripe.", *, rings_back=True):
        self.finish(self.running_task(rings_back=rings_back), account)

    def note_changes(self, key=1, standing="applied"):
        self.context.transact(lambda tx: runs.note_changes(tx, str(key), standing))

    def finished_review(self, account, key=None):
        """Ends the review that is task `key`, or else one of task 1 from the terminal."""
        if key is None:
            ask = partial(perform, caller=AT_THE_TERMINAL, name="review_task")
            key = self.context.transact(partial(ask, arguments={"task_id": 1})).data["task_id"]
        claim = self.claim(str(key))
        self.context.transact(lambda tx: note_findings(tx, claim, findings_in(account), 0))
        self.finish(claim, account)

    def limited_task(self, claim=None):
        claim = claim or self.running_task()
        limit = runs.Outcome(State.INTERRUPTED, "It met a limit.")
        self.context.transact(lambda tx: runs.save_session(tx, claim, "saved"))
        self.context.transact(lambda tx: runs.finish(tx, claim, limit))

    def set_back(self, claim, setback="cut", account="It crashed.", **more):
        outcome = runs.Outcome(State.INTERRUPTED, account, setback=setback, **more)
        self.context.transact(lambda tx: setbacks.end_run(tx, claim, outcome))

    def note_pull_request(self, key=1):
        opened = PullRequest(
            url="http://github.localhost/me/orchard/pull/7", base="main", pushed=""
        )
        self.context.transact(lambda tx: runs.note_pushed(tx, str(key), opened))

    def waiting_task(self, request=PUSH, level=Level.ASK):
        return self.ask(self.running_task(), request, level)

    def ask(self, claim, request=PUSH, level=Level.ASK, following=()):
        rating = Rating(level=level, rule="test", reason="test")
        self.context.transact(
            lambda tx: runs.wait_for_owner(tx, claim, request, rating, (), following)
        )
        return self.task(claim.task).approval

    # Looking at the store.

    def task(self, key=1):
        return self.context.read().get(Task, str(key))

    def approval(self, code):
        return self.context.read().require(Approval, code)

    def result_owed(self, key=1):
        return self.context.read().get(Notice, f"result:{self.task(key).result_subject}")

    def record_of(self, call):
        view = self.context.read()
        every = [*view.scan(Call, "authorised"), *view.scan(Call, "unauthorised")]
        return next(each for each in every if each.sid == call.sid)

    def stored(self, *kinds):
        return stored(self.installation, *kinds)


def stored(installation, *kinds):
    """Every item as it is kept, past the redactor."""
    rows = (
        (each.kind, each.key, each.expected, each.body) for each in installation.store.everything()
    )
    return sorted(row for row in rows if not kinds or row[0] in kinds)


class _CountingStation(ListenerRunner):
    delivered = 0

    def deliver(self, incoming):
        is_admitted = super().deliver(incoming)
        self.delivered += 1
        return is_admitted


class _WorldChat(Chat):
    def cause(self, event):
        """A listener has a thread of its own, so the clock stands still until it has the event."""
        world = self.service.wire
        before = world.webhooks, self.runner.delivered
        result = event()
        eventually(lambda: (world.webhooks, self.runner.delivered) != before, 20)
        world.sleep(0)
        return result


class _Socket:
    """Ticks the handler exactly when the local host would."""

    def __init__(self, world, name):
        self.world, self.name = world, name
        self.frames = deque()
        self.waiter = world.installation.wakeups.listen(Topic.CALLS)
        self.turn_ended = False
        self.tick_at = float("inf")
        self.is_open = True

    def send(self, text):
        try:
            self.tick_at = routes.handle_frame(
                Frame(self.name, text), self.world.context, self.world
            )
        except Refused:
            self.is_open = False

    def receive(self, seconds):
        until = self.world.now + seconds
        while not self.frames:
            if not self.is_open:
                raise SocketClosed
            if self.waiter.wait(0) or self.turn_ended or self.tick_at <= self.world.now:
                self.turn_ended = False
                self.send(None)
            elif self.world.now >= until:
                return None
            else:
                self.world.sleep(min(until, self.tick_at) - self.world.now)
        return self.frames.popleft()

    def close(self):
        self.is_open = False
        routes.handle_close(self.name, self.world.context)

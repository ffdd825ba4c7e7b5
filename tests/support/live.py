"""The real `serve`, with its worker and the real Claude Code, on the real clock."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from ringback_local.demo.environment import PIN, Server
from ringback_local.demo.fakes.phone import Phone
from ringback_local.demo.fakes.wire import path_of
from ringback_local.machine.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import Task
from tests.support.chat import Chat
from tests.support.forks import ForkedServer
from tests.support.scripted_model import tool_results
from tests.support.waiting import PATIENCE_SECONDS, eventually

SPEAKING_RATE = 200
COMMIT_AND_PUSH = "git commit --quiet --allow-empty --message=Plums; git push origin main"
"""A push that would change nothing is not asked about."""
FAKE_CLAUDE = Path(__file__).with_name("fake_claude.py")


def as_variables(settings):
    return {f"RINGBACK_{name.upper()}": str(value) for name, value in settings.items()}


class Live:
    def __init__(self, environment, twilio, model, orchard):
        self.twilio, self.model, self.orchard = twilio, model, orchard
        self.environment = environment | {
            "RINGBACK_SPEAKING_RATE": str(SPEAKING_RATE),
            "RINGBACK_KEY_PAUSE_SECONDS": "0.5",
            "RINGBACK_LOG_LEVEL": "debug",
            "RINGBACK_KEEP_READY_MINUTES": "0",  # Or two agents would start after every run.
        }
        self.installation = Installation(self.environment)
        self.set_project()
        self.server = None
        self.forks = False
        """Whether to start `serve` as a fork, which is quicker. The fixtures do; see `forks.py`."""
        self.chats = []

    def add_chat(self, service, instance=None):
        self.chats.append(Chat(self.installation, service, instance))
        return self.chats[-1]

    def set_project(self, **settings):
        self.installation.home.set_project("orchard", Project(path=self.orchard.path, **settings))

    def shorten(self, module, constant, seconds):
        """Gives a constant of a module another value in the forks that are started from now on."""
        assert seconds < getattr(module, constant)
        changed = json.loads(self.environment.get("TESTS_CONSTANTS", "{}"))
        changed[f"{module.__name__}.{constant}"] = seconds
        self.environment["TESTS_CONSTANTS"] = json.dumps(changed)

    def approvals(self):
        """All that there have been."""
        records = self.installation.store.everything()
        return [Approval.model_validate_json(r.body) for r in records if r.kind == Approval.kind]

    def sleepers(self, seconds):
        """The commands `sleep SECONDS` that are running under the server."""
        found = []
        for process in psutil.Process(self.server.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if process.cmdline()[:2] == ["sleep", str(seconds)] else []
        return found

    def kill_everything(self):
        """Kills the server and all that it started at one stroke, as a power cut would."""
        server = psutil.Process(self.server.process.pid)
        family = [server, *server.children(recursive=True)]
        for stop in (psutil.Process.suspend, psutil.Process.kill):
            for process in family:
                with suppress(psutil.Error):
                    stop(process)
        self.server.process.communicate()

    def use_fake_claude(self):
        program = self.orchard.path.with_name("claude")
        program.write_text(f"#!{sys.executable} -P\n{FAKE_CLAUDE.read_text()}")
        program.chmod(0o700)
        (gates := program.with_name("gates")).mkdir(exist_ok=True)
        self.environment["PATH"] += f":{gates}"  # Which shows it to the program.
        self.environment["RINGBACK_CLAUDE_PATH"] = str(program)

    def release(self, prompt):
        """Lets the fake Claude Code finish a prompt that told it to hold."""
        (self.orchard.path.with_name("gates") / prompt).touch()

    def call_with_pin(self):
        call = self.phone.dial()
        call.press(f"{PIN}#")
        call.hear("PIN accepted")
        return call

    def start(self, **settings):
        server = ForkedServer if self.forks else Server
        self.server = server(self.environment | as_variables(settings))
        for chat in self.chats:
            chat.service.wire = self.server.wire
        self.server.start()
        self.phone = Phone(self.server.wire, SPEAKING_RATE, patience_seconds=PATIENCE_SECONDS)

    def browse(self, url):
        """Returns the page, and its headers."""
        reply = requests.get(f"http://{self.server.wire.address}{path_of(url)}")
        return reply.text, reply.headers

    def await_listener(self, chat):
        chat.health_once("listening")

    def replace_web_processes(self):
        """Returns whether that drops open sockets."""

        def serving():
            for each in psutil.Process(self.server.process.pid).children():
                with suppress(psutil.Error):
                    if self.server.port in (one.laddr.port for one in each.net_connections("tcp")):
                        yield each

        workers = int(self.server.environment.get("RINGBACK_WEB_WORKERS", 1))
        eventually(lambda: len([*serving()]) == workers)
        for each in (replaced := [*serving()]):
            each.kill()
        psutil.wait_procs(replaced)
        return True

    def everything_kept(self):
        files = self.installation.data_dir.glob("ringback.db*")
        return self.server.log.read_text() + "".join(path.read_text("latin-1") for path in files)

    def close(self):
        if self.server:
            if self.server.process.returncode is None:
                self.server.stop()
            print(log := self.server.log.read_text())
            assert "Traceback" not in log

    def call_to_enrol(self):
        asking = self.phone.dial()
        asking.press("1#")
        asking.hear("ring you back in a moment")
        return self.answer_callback()

    def answer_callback(self):
        call = self.phone.answer(self.twilio.ringing.get(timeout=90))
        call.hear("Press any key")
        call.press("5")
        return call

    def perform(self, action, **arguments):
        context = self.installation.context()
        return context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, action, arguments)).data

    def run(self, *replies, cue="do the work"):
        """Starts a task whose model gives these replies."""
        self.model.agent(cue, *replies)
        return self.perform("dispatch_task", description=cue, project="orchard")["task_id"]

    def task(self, key=1):
        return self.installation.context().read().require(Task, str(key))

    def task_once(self, *states, key=1):
        eventually(lambda: self.task(key).state in states or not self.task(key).is_unfinished)
        task = self.task(key)
        assert task.state in states, task.summary
        return task

    def held_up(self, key=1):
        """Waits until a task has had a setback, and returns it as it waits in the queue."""
        eventually(lambda: self.task(key).summary)
        task = self.task(key)
        assert task.state == "queued", task.summary
        return task

    def pending(self, key=1):
        def look():
            view, task = self.installation.context().read(), self.task(key)
            assert task.is_unfinished, task.summary
            return next((a for a in view.scan(Approval, "pending") if a.task == key), None)

        return eventually(look)

    def decide(self, approval, *, allow=True, choice=None, chosen=(), **more):
        chosen = chosen if choice is None else (choice,)
        verdict = Verdict(
            approval.key, approval.request.fingerprint, allow, Trust.PIN, chosen, by="test", **more
        )
        effect = self.installation.context().transact(lambda tx: give_verdict(tx, verdict))
        assert effect is Effect.SETTLED

    def tool_results(self):
        return tool_results(self.model.agent_requests[-1])

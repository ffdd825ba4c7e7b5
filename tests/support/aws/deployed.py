"""`Live`, on AWS: the real `deploy`, the zip's functions, and the real `worker`."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ringback_local.demo.fakes.phone import Phone
from ringback_local.machine.installation import Installation
from ringback_runtime.settings.home import Home
from ringback_runtime.store.timers import Timer
from ringback_runtime.tasks.machines import online
from tests.support.aws.account import OWNER
from tests.support.aws.functions import Functions
from tests.support.aws.gateway import Gateway
from tests.support.forks import fork_ringback, start_ringback
from tests.support.live import SPEAKING_RATE, Live, as_variables
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE_SECONDS, eventually


class Deployed(Live):
    def __init__(self, environment, twilio, model, orchard, account, code):
        # The proxy keeps doctor's request to the public address on loopback, where it is refused.
        environment |= {"HTTPS_PROXY": account.url, "NO_PROXY": "127.0.0.1"}
        environment |= account.environment_for(OWNER)
        super().__init__(environment, twilio, model, orchard)
        self.account, self.code = account, code
        self.log = Path(environment["HOME"]) / "aws.log"
        self.log.touch()
        self.functions = Functions(account, code, self.log)
        self.gateway = Gateway(account, self.functions)
        self.phone = Phone(self.gateway, SPEAKING_RATE, patience_seconds=PATIENCE_SECONDS)
        self.workers = {}
        self.expects_errors = False

    def start(self, **settings):
        self.deploy(**settings)
        self.start_worker()

    def deploy(self, **settings):
        self.environment |= as_variables(settings)
        for chat in self.chats:
            chat.service.wire = self.gateway
        said = Terminal(self.environment).output("deploy", "--bundle", self.code.zip)
        self.installation = Installation(self.environment)
        for chat in self.chats:
            chat.installation = self.installation
        return said

    def start_worker(self, name="desk", environment=None):
        """It has only the workers' policy, no PIN, and no provider's secret that it can spare."""
        if environment is None and any(
            b.holds_connection for b in self.view().settings.bots.values()
        ):
            environment = self.environment
        environment = environment or self.another_machine(
            name, **Home(self.environment).settings().projects
        )
        given = environment | self.account.environment_for("WorkerPolicy")
        with self.log.open("ab") as log, Path(os.devnull).open() as nothing:
            self.workers[name] = (fork_ringback if self.forks else start_ringback)(
                ["worker"],
                given | {"RINGBACK_MACHINE_NAME": name, "RINGBACK_PIN": ""},
                stdin=nothing,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: name in online(self.view()) or self.workers[name].poll() is not None)
        assert self.workers[name].poll() is None, self.log.read_text()

    def another_machine(self, name, **projects):
        """The environment of one that has nothing but these projects and the model's key."""
        (home := Path(self.environment["HOME"]).with_name(name)).mkdir(exist_ok=True)
        kept = (
            "PATH",
            "LANG",
            "CLAUDE_CODE",
            "RINGBACK_CLAUDE",
            "RINGBACK_ANTHROPIC",
            "RINGBACK_LOG",
            "RINGBACK_KEEP_READY",
            "RINGBACK_PROJECTS_FOLDER",
        )
        environment = {k: v for k, v in self.environment.items() if k.startswith(kept)}
        environment |= self.account.environment_for("WorkerPolicy") | {"HOME": str(home)}
        environment |= {
            "RINGBACK_HOME": str(home / "config"),
            "RINGBACK_DATA_DIR": str(home / "data"),
        }
        for project_name, project in projects.items():
            Home(environment).set_project(project_name, project)
        return environment

    def stop_worker(self, name="desk"):
        (worker := self.workers.pop(name)).terminate()
        try:
            return worker.wait(PATIENCE_SECONDS)
        finally:
            worker.kill()

    def let_time_pass(self, seconds):
        """Brings every timer that much nearer, and has the schedule fire."""

        def hasten(tx):
            for timer in tx.scan(Timer, "pending"):
                tx.put(timer.model_copy(update={"at": timer.at - seconds}))

        replace(self.installation.context(), wake=len).transact(hasten)
        self.functions.sweep()

    def view(self):
        return self.installation.context().read()

    def browse(self, url):
        reply = self.gateway.request("GET", url, {}, b"")
        return reply["body"], reply["headers"]

    def await_listener(self, chat):
        if self.view().settings.bots[chat.name].holds_connection:
            chat.health_once("listening")

    def replace_web_processes(self):
        self.functions.replace_all()
        return False

    def everything_kept(self):
        return self.log.read_text() + str(list(self.installation.store.everything()))

    def close(self):
        with ExitStack() as stack:  # Anything left running would take the next test's messages.
            stack.callback(self.functions.close)
            for name in self.workers:
                stack.callback(self.stop_worker, name)
        print(log := self.log.read_text())
        assert (self.functions.failures, "Traceback" in log) == ([], self.expects_errors)

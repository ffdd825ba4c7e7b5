"""Each host as a fault run needs it: started, started again as a service manager would, stopped."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ringback_local.demo.environment import demo_environment
from ringback_local.demo.sample_project import Orchard
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import Project
from tests.chaos import desk_user
from tests.chaos.agent import JOURNAL
from tests.support.live import Live
from tests.support.waiting import eventually

PROJECTS = {"orchard": {}, "meadow": {"worktrees": True}, "copse": {"check": "true"}}
SETTINGS = {
    "log_level": "info",
    "web_workers": 2,
    "chat_batch_seconds": 0.2,
    "keep_ready_minutes": 5,
    "other_chats_delay_seconds": 8,
    "daily_task_cap": 1000,
    "max_calls_per_hour": 60,
    "max_phone_sessions": 8,
    "pin_failure_limit": 3,
    "pin_lockout_minutes": 0.02,
    "pin_failure_window_hours": 10_000,
}
_POLICY = """
[[rule]]
level = "ask"
command = "publish *"
reason = "it publishes"
matches = ["publish plums"]
not_matches = ["polish plums"]
"""
_A_RUN = ("driver", "agent", "command", "helper")


class Aim(NamedTuple):
    weight: int
    moment: str | None
    """None: whenever a task has a process."""
    roles: tuple[str, ...]
    most: int = 1


class Host:
    def __init__(self, trial, twilio, model, bots):
        self.trial = trial
        folder, disk = trial.folder, trial.disk
        (disk / "tmp").mkdir()
        environment = demo_environment(
            folder, os.environ["PATH"], twilio_url=twilio.url, model_url=model.url
        )
        environment |= trial.clock.variables | {
            "RINGBACK_DATA_DIR": str(disk / "data"),
            "RINGBACK_CLAUDE_PATH": str(_agent_program(folder)),
            "TMPDIR": str(disk / "tmp"),
            "PATH": f"{_publisher_in(folder)}:{os.environ['PATH']}",
        }
        self.orchards = orchards = {name: Orchard(folder, environment, name) for name in PROJECTS}
        self.live = self._staged(environment, twilio, model, orchards["orchard"])
        for name, options in PROJECTS.items():
            desk_user.set_up(orchards[name])
            self.live.installation.home.set_project(
                name, Project(path=orchards[name].path, **options)
            )
        replace_file(self.live.installation.home.policy_file, _POLICY)
        for bot, instance in zip(bots, (None, "second"), strict=True):
            self.live.add_chat(bot, instance)

    def start(self, voice_mode):
        self.live.start(voice_mode=voice_mode, **SETTINGS)
        for chat in self.live.chats:
            self.live.await_listener(chat)
            chat.pair()

    def read(self):
        return self.live.installation.context().read()

    def keep_up(self):
        while not self.trial.is_over.wait(0.2):
            if (status := self.service.poll()) is not None:
                if status >= 0:
                    self.trial.seen.faults.add("the service exited by itself")
                with suppress(RingbackError, AssertionError):  # It was killed again.
                    self._start_again()

    @property
    def duties(self):
        return [self.keep_up]

    def functions(self):
        """For the id of each function's process, its role and whether it has an event."""
        return {}


class Local(Host):
    service_role = "supervisor"
    aims = (
        Aim(7, "a webhook", ("web worker",), 2),
        Aim(3, "a PIN", ("web worker",), 2),
        Aim(2, "a model turn", ("web worker",), 2),
        Aim(1, "a send", ("supervisor",)),
        Aim(1, "a polled update", ("supervisor",)),
        Aim(5, None, _A_RUN, 2),
        Aim(1, None, ("supervisor", "web worker", "driver"), 9),
    )

    def _staged(self, *parts):
        return Live(*parts)

    @property
    def service(self):
        return self.live.server.process

    @property
    def wire(self):
        return self.live.server.wire

    @property
    def log(self):
        return self.live.server.log

    def _start_again(self):
        self.service.stdin.close()
        self.live.server.start()

    def stop(self):
        self.service.terminate()
        eventually(lambda: self.service.poll() is not None)


class Aws(Host):
    service_role = "worker"
    aims = (
        Aim(3, "a webhook", ("Web function",)),
        Aim(4, "a commit", ("Web function", "Turns function")),
        Aim(2, "a PIN", ("Web function",)),
        Aim(3, "a model turn", ("Turns function",)),
        # Few, since a dead courier's chats wait for the clock to pass its time limit.
        Aim(1, "a commit", ("Courier function",)),
        Aim(1, "a send", ("Courier function",)),
        Aim(3, "a result on a call", ("Web function", "Turns function", "Courier function"), 9),
        Aim(1, "a polled update", ("worker",)),
        Aim(4, None, _A_RUN, 2),
        Aim(1, None, ("worker", "driver"), 9),
    )

    def _staged(self, *parts):
        # moto is slow to import.
        from tests.chaos.functions import MortalFunctions, ShiftedGateway
        from tests.support.aws.account import OWNER, Account
        from tests.support.aws.code import Code
        from tests.support.aws.deployed import Deployed

        account, code = Account().__enter__(), Code(self.trial.bundle)
        os.environ.update(account.environment_for(OWNER))
        deployed = Deployed(*parts, account, code)
        deployed.functions.close()
        deployed.functions = MortalFunctions(account, code, deployed.log, self.trial.clock)
        deployed.gateway = ShiftedGateway(account, deployed.functions, self.trial.moments)
        return deployed

    @property
    def service(self):
        return self.live.workers["desk"]

    @property
    def wire(self):
        return self.live.gateway

    @property
    def log(self):
        return self.live.log

    @property
    def duties(self):
        return [self.keep_up, self._sweep, self._trouble_the_account]

    def functions(self):
        slots = [(name, slot, slot.instance) for name, slot in self.live.functions.instances]
        return {
            instance.process.pid: (f"{name} function", slot.is_busy)
            for name, slot, instance in slots
            if instance
        }

    def _sweep(self):
        """More often than each minute, since the clock runs ahead."""
        while not self.trial.is_over.wait(8):
            self.live.functions.in_background(self.live.functions.sweep)

    def _trouble_the_account(self):
        trial, functions, random = self.trial, self.live.functions, self.trial.random("account")

        def is_throttled(who, action):
            if action == "dynamodb:PutItem" and who.endswith("Role"):
                trial.moments.hold("a commit")
            return who != "Owner" and trial.befalls(random, "AWS throttled", 0.003)

        self.live.account.is_throttled = is_throttled
        while not trial.is_calm.wait(2):
            is_unruly = trial.befalls(random, "queue repeated and reordered", 0.15)
            functions.copies, functions.longest_delay = (2, 1) if is_unruly else (1, 0)
        functions.copies, functions.longest_delay = 1, 0

    def _start_again(self):
        self.live.start_worker()

    def stop(self):
        self.service.terminate()
        eventually(lambda: self.service.poll() is not None)
        self.live.functions.close()


HOSTS = {"local": Local, "aws": Aws}


def _agent_program(folder):
    """Its sandbox has the program itself, and none of the tests."""
    source = Path(__file__).with_name("agent.py").read_text()
    (program := folder / "chaos-agent").write_text(f"#!{sys.executable} -IS\n{source}")
    program.chmod(0o700)
    return program


def _publisher_in(folder):
    """Returns a folder with the command that agents ask to run outside the sandbox."""
    (programs := folder / "bin").mkdir()
    noting = f'echo "published $1" >> {folder / JOURNAL}'
    (programs / "publish").write_text(f"#!/bin/sh\n{noting}\nsleep 0.1\n")
    (programs / "publish").chmod(0o700)
    return programs

"""What the benchmarks measure: a real `serve` among stand-ins, and a bare web server."""

import http.client
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from ringback_local.agents.table import agent_named
from ringback_local.demo.environment import demo_environment
from ringback_local.demo.fakes.loopback import free_port
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.demo.fakes.wire import path_of
from ringback_local.demo.sample_project import Orchard
from ringback_runtime.store.records import Topic
from tests.support.live import Live
from tests.support.scripted_model import ScriptedModel
from tests.support.telegram_api import TelegramApi
from tests.support.twilio_api import TwilioApi
from tests.support.waiting import eventually


@contextmanager
def staged(*, has_phone=True):
    """A `Live` that has yet to be started, with `stack` for whatever should end with it."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        twilio, model = stack.enter_context(TwilioApi()), stack.enter_context(ScriptedModel())
        urls = {"twilio_url": twilio.url, "model_url": model.url}
        environment = demo_environment(folder, os.environ["PATH"], **urls)
        if not has_phone:
            environment = {
                k: v for k, v in environment.items() if not re.search("TWILIO|CALLERS", k)
            }
        live = Live(environment, twilio, model, Orchard(folder, environment))
        del live.environment["RINGBACK_LOG_LEVEL"], live.environment["RINGBACK_KEEP_READY_MINUTES"]
        live.stack = stack
        try:
            yield live
        finally:
            if live.server and live.server.process.returncode is None:
                live.server.stop()


def start_with_telegram(live, **settings):
    """Returns the owner's paired chat. Its `service.wire` times each webhook."""
    chat = live.add_chat(live.stack.enter_context(TelegramApi()))
    live.start(**settings)
    chat.service.wire = TimedWire(live.server.port)
    live.await_listener(chat)
    return chat.pair()


def stay_quiet(live):
    """Has Ringback let go of all that it keeps ready, as it does after `keep_ready_minutes`."""
    installation, server = live.installation, psutil.Process(live.server.process.pid)
    installation.home.set("keep_ready_minutes", "0")
    installation.wakeups.wake(Topic.WORKER)
    eventually(lambda: len(server.children()) == 1, 300)  # Its web server.
    installation.home.set("keep_ready_minutes", "")


def await_rest(live):
    """Waits until all that `serve` has started, such as the agents that it keeps ready, is idle."""

    def used():
        for each in psutil.Process(live.server.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                yield sum(each.cpu_times()[:2])

    before = None
    while before is None or abs(sum(used()) - before) > 0.02:
        before = sum(used())
        time.sleep(0.2)


def claude_directly(live):
    """Gives a function that runs `claude --print` in the project, without Ringback."""
    adapter, setup = agent_named(live.installation, "claude")
    [program, *_] = adapter.terminal_command(setup, "")
    environment = {name: live.environment[name] for name in ("HOME", "PATH", "LANG")} | {
        "ANTHROPIC_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": live.model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    given = {"cwd": live.orchard.path, "env": environment, "stdin": subprocess.DEVNULL}
    return lambda *words: subprocess.run(
        [program, "--print", *words], capture_output=True, check=True, **given
    )


class TimedWire:
    """A client that adds little of its own, and opens a new connection for each request."""

    clock = time

    def __init__(self, port):
        self.port = port

    def deliver(self, url, headers, body):
        self.last_delivery = headers, body
        return self.request("POST", path_of(url), headers, body)

    def request(self, method, path, headers=None, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            began = time.perf_counter()
            connection.request(method, path, body, headers or {})
            reply = connection.getresponse()
            text = reply.read().decode()
            self.took = (time.perf_counter() - began) * 1000
        self.headers = reply.headers
        return reply.status, text

    def is_healthy(self):
        with suppress(OSError):
            return self.request("GET", "/health")[0] == 200


@contextmanager
def answering(command, environment, port):
    """Gives the process and a wire to it, once it answers."""
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            eventually((wire := TimedWire(port)).is_healthy)
            yield process, wire
        finally:
            process.terminate()


def bare_server(live):
    port = free_port()
    options = ["--worker-class=gthread", "--threads=50", "--no-control-socket"]
    where = [f"--bind=127.0.0.1:{port}", f"--pythonpath={Path(__file__).parent}"]
    command = [sys.executable, "-m", "gunicorn", *options, *where, "bare_route:app"]
    return answering(command, {"HOME": live.environment["HOME"]}, port)

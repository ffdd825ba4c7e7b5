"""Stands in for Lambda: the built zip, under the real runtime client, frozen between events."""

import json
import queue
import random
import secrets
import signal
import subprocess
import sys
import threading
import time

from ringback_local.demo.fakes.loopback import LoopbackServer
from tests.support.aws.permissions import REGION
from tests.support.forks import fork_function

MOST_INSTANCES = 2  # Of one function. There are few cores, and a cold start takes all of one.


def start_function(code, handler, environment, log):
    """Starts it cold, and without site-packages, so that all it can import is in the zip."""
    return subprocess.Popen(
        [sys.executable, "-S", "-B", "-m", "awslambdaric", handler],
        cwd=code.task,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
    )


class Instance(LoopbackServer):
    """One process, and the runtime API that it asks for events."""

    def __init__(self, code, properties, environment, log, start=start_function):
        super().__init__()
        self.seconds = properties["Timeout"]
        self.events, self.results = queue.Queue(), queue.Queue()
        self.__enter__()
        variables = properties["Environment"]["Variables"] | {
            "PYTHONPATH": str(code.runtime),
            "AWS_REGION": REGION,
            "AWS_LAMBDA_RUNTIME_API": self.url.removeprefix("http://"),
        }
        self.process = start(code, properties["Handler"], environment | variables, log)

    def invoke(self, event):
        # A frozen process gets SIGHUP when the shell that started the tests exits.
        assert self.process.poll() is None, f"the instance ended with {self.process.returncode}"
        self.process.send_signal(signal.SIGCONT)
        self.events.put(event)
        path, result = self.results.get(timeout=self.seconds + 30)
        self.process.send_signal(signal.SIGSTOP)
        assert path.endswith("/response"), result
        return result

    def answer(self, exchange):
        if exchange.command == "POST":
            exchange.reply(202, {})
            self.results.put((exchange.path, json.loads(exchange.body)))
        elif (event := self.events.get()) is not None:
            headers = {
                "Lambda-Runtime-Aws-Request-Id": secrets.token_hex(8),
                "Lambda-Runtime-Deadline-Ms": str(int((time.time() + self.seconds) * 1000)),
                "Lambda-Runtime-Invoked-Function-Arn": "function",
            }
            exchange.reply(200, event, headers)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.events.put(None)
        self.results.put(("killed", None))
        self.__exit__()


class Functions:
    def __init__(self, account, code, log):
        self.account, self.code, self.log = account, code, log
        self.copies = 1
        """How many times each queued message is delivered."""
        self.longest_delay = 0
        """Each is held back for up to this many seconds, so that others overtake it."""
        self.forks = False
        """Whether to start each instance as a fork, which is quicker than a cold start."""
        self.failures = []
        self.instances = []
        self._idle = {}
        self._is_closed = False
        self._lock = threading.Lock()
        threading.Thread(target=self._follow_queues, daemon=True).start()

    def invoke(self, name, event):
        with self._lock:
            idle = self._idle.setdefault(name, queue.LifoQueue())
            if idle.empty() and sum(each == name for each, _ in self.instances) < MOST_INSTANCES:
                idle.put(self._start(name))
        instance = idle.get()
        try:
            return instance.invoke(event)
        finally:
            idle.put(instance)

    def in_background(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except Exception as error:
                self.failures += [] if self._is_closed else [error]

        threading.Thread(target=run, daemon=True).start()

    def sweep(self):
        [rule] = self.account.template.of_type("Events::Rule").values()
        return self.invoke(rule["Targets"][0]["Arn"], {"source": "aws.events"})

    def replace_all(self):
        """Those that are busy finish first. The next event finds nothing remembered."""
        with self._lock:
            for name, _ in self.instances:
                self._idle[name].get().close()
            self.instances = []

    def close(self):
        with self._lock:
            self._is_closed = True
            for _, instance in self.instances:
                instance.close()

    def _start(self, name):
        assert not self._is_closed
        properties = self.account.template.resources[name]["Properties"]
        environment = self.account.environment_for(properties["Role"])
        start = fork_function if self.forks else start_function
        with self.log.open("ab") as log:
            self.instances.append((name, Instance(self.code, properties, environment, log, start)))
        return self.instances[-1][1]

    def _follow_queues(self):
        while not self._is_closed:
            template = self.account.template
            for each in template.of_type("Lambda::EventSourceMapping").values() if template else ():
                name = each["EventSourceArn"].rpartition(":")[2]
                while not self._is_closed and (message := self.account.take_message(name)):
                    for _ in range(self.copies):
                        self.in_background(self._deliver, each["FunctionName"], name, message)
            time.sleep(0.02)

    def _deliver(self, function, name, message):
        time.sleep(random.uniform(0, self.longest_delay))
        event = {"Records": [{"messageId": message.id, "body": message.body}]}
        if not self.invoke(function, event)["batchItemFailures"] and not self._is_closed:
            self.account.delete_message(name, message)
